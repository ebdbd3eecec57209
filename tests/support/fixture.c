#include "support/test.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/output.h"
#include "base/pool.h"
#include "base/text/text.h"

typedef struct deferred {
    void (*release)(void *);
    void *object;
    struct deferred *older;
} deferred;

static struct {
    dc_ctx *ctx;
    dc_pool pool;
    deferred *newest;
    char folder[DC_PATH_SIZE], notes[16384];
} current;

static void keep_note(void *user, const char *text) {
    (void)user;
    dc_append(current.notes, sizeof current.notes, "%s\n", text);
}

static void remove_tree(const char *path) {
    if (unlink(path) == 0) return;
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char child[DC_PATH_SIZE];
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            dc_path(current.ctx, child, "%s/%s", path, entry->d_name))
            remove_tree(child);
    }
    closedir(folder);
    rmdir(path);
}

static void tear_down(void) {
    for (const deferred *d = current.newest; d; d = d->older) d->release(d->object);
    if (current.folder[0]) remove_tree(current.folder);
    dc_pool_release(&current.pool);
    dc_ctx_free(current.ctx);
    memset(&current, 0, sizeof current);
}

static void set_up(void) {
    tear_down(); /* Check skips it after a failure */
    current.ctx = dc_ctx_new();
    dc_ctx_on_note(current.ctx, keep_note, NULL);
}

static const TTest skipped;

const TTest *test_only_if(bool holds, const char *condition, const TTest *test) {
    if (!holds) printf("skipped: %s, which needs %s\n", test->name, condition);
    return holds ? test : &skipped;
}

Suite *test_suite(const char *name, const TTest *const *tests) {
    Suite *suite = suite_create(name);
    TCase *all = tcase_create(name);
    tcase_add_checked_fixture(all, set_up, tear_down);
    for (; *tests; tests++)
        if (*tests != &skipped) tcase_add_test(all, *tests);
    suite_add_tcase(suite, all);
    return suite;
}

dc_ctx *test_ctx(void) {
    return current.ctx;
}

const char *test_notes(void) {
    return current.notes;
}

void *test_alloc(size_t count, size_t size) {
    void *memory = dc_pool_alloc(current.ctx, &current.pool, count, size);
    if (!memory) abort();
    return memory;
}

void *test_defer(void (*release)(void *), void *object) {
    deferred *entry = test_alloc(1, sizeof *entry);
    *entry = (deferred){release, object, current.newest};
    current.newest = entry;
    return object;
}

/* The readers of labels look in the folder above, where no other test's files may be. */
const char *test_path(const char *format, ...) {
    if (!current.folder[0]) {
        const char *root = getenv("TMPDIR");
        dc_path(current.ctx, current.folder, "%s/detc-XXXXXX", root ? root : "/tmp");
        ck_assert_ptr_nonnull(mkdtemp(current.folder));
    }
    char *path = test_alloc(DC_PATH_SIZE, 1);
    dc_path(current.ctx, path, "%s/scratch/", current.folder);
    size_t used = strlen(path);
    va_list args;
    va_start(args, format);
    vsnprintf(path + used, DC_PATH_SIZE - used, format, args);
    va_end(args);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    dc_make_folder(current.ctx, path);
    *slash = '/';
    return path;
}

const char *test_write_bytes(const char *name, const void *bytes, size_t size) {
    const char *path = test_path("%s", name);
    dc_file_write(current.ctx, path, bytes, size);
    test_expect_ok();
    return path;
}

const char *test_write(const char *name, const char *text) {
    return test_write_bytes(name, text, strlen(text));
}
