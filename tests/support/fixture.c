#include "support/test.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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
    if (dc_os_unlink(path) || test_remove_empty_folder(path)) return;
    dc_folder *folder = dc_folder_open(path);
    char child[DC_PATH_SIZE];
    for (dc_folder_entry entry; dc_folder_next(folder, &entry);)
        if (dc_path(current.ctx, child, "%s/%s", path, entry.name)) remove_tree(child);
    dc_folder_close(folder);
    test_remove_empty_folder(path);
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

char *test_copy(const char *text) {
    return dc_pool_format(current.ctx, &current.pool, "%s", text);
}

char *test_put(char *to, const char *text) {
    size_t length = strlen(text);
    return (char *)memcpy(to, text, length + 1) + length;
}

/* The readers of labels look in the folder above, where no other test's files may be. */
const char *test_path(const char *format, ...) {
    if (!current.folder[0]) ck_assert(test_make_temporary_folder(current.folder));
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

void test_resize(const char *path, int64_t size) {
    int fd = dc_os_open(path, DC_OPEN_TO_APPEND);
    ck_assert(fd >= 0 && dc_os_ftruncate(fd, size));
    dc_os_close(fd);
}
