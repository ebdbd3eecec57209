#include "engine/checkpoint/work_dir.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/advice.h"
#include "base/os/file.h"
#include "base/os/output.h"
#include "base/os/system.h"
#include "base/text/text.h"
#include "io/logs/scalars.h"

static const char *const prefixes[] = {
    [DC_EPOCH_CHECKPOINT] = "epoch_", [DC_STEP_CHECKPOINT] = "step_"};
static const char best_name[] = "best.pt", pointer_name[] = "last_checkpoint",
                  resolved_name[] = "resolved_config.json";

/* A run that has just been killed may take a moment to let go. */
static bool take_lock(int fd) {
    for (int tries = 20; !dc_os_lock(fd, false); tries--) {
        if (errno != EWOULDBLOCK || !tries) return false;
        dc_sleep(0.1);
    }
    return true;
}

/* The file stays: were it removed, two runs could each lock a file of that name. */
int dc_work_dir_lock(dc_ctx *ctx, const char *folder) {
    char path[DC_PATH_SIZE];
    if (dc_make_folder(ctx, folder) != DC_OK || !dc_path(ctx, path, "%s/.lock", folder)) return -1;
    int fd = dc_os_open(path, DC_OPEN_TO_LOCK);
    if (fd < 0) dc_fail(ctx, DC_ERR_IO, "%s: cannot write there: %s", folder, strerror(errno));
    if (fd < 0 || take_lock(fd)) return fd;
    if (errno != EWOULDBLOCK) {
        dc_note(ctx, "%s: its file system has no locks (%s), so see that no other run uses it",
                folder, strerror(errno));
        return fd;
    }
    dc_os_close(fd);
    dc_fail(ctx, DC_ERR_IO, "%s is in use by another run; end that, or " DC_ADVICE_WORK_DIR,
            folder);
    return -1;
}

/* Other commands may be writing their own files to the folder. */
static bool is_our_leftover(const char *name, const char *config_name) {
    const char *const ours[] = {prefixes[DC_EPOCH_CHECKPOINT],
                                prefixes[DC_STEP_CHECKPOINT],
                                best_name,
                                pointer_name,
                                resolved_name,
                                config_name,
                                DC_SCALARS_NAME};
    for (int i = 0; i < DC_COUNT(ours); i++)
        if (dc_starts_with(name, ours[i])) return dc_wildcard_matches("*.[0-9]*.part", name);
    return false;
}

bool dc_work_dir_checkpoint(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *folder,
                            dc_checkpoint_id id) {
    if (id.kind == DC_BEST_CHECKPOINT) return dc_path(ctx, path, "%s/%s", folder, best_name);
    return dc_path(ctx, path, "%s/%s%lld.pt", folder, prefixes[id.kind], (long long)id.number);
}

static dc_checkpoint_id id_of(const char *name) {
    for (int kind = DC_EPOCH_CHECKPOINT; kind <= DC_STEP_CHECKPOINT; kind++) {
        if (!dc_starts_with(name, prefixes[kind])) continue;
        const char *digits = name + strlen(prefixes[kind]);
        char *end;
        long long number = strtoll(digits, &end, 10);
        if (*digits >= '1' && *digits <= '9' && strcmp(end, ".pt") == 0 &&
            (kind == DC_STEP_CHECKPOINT || number < INT_MAX))
            return (dc_checkpoint_id){kind, number};
    }
    return (dc_checkpoint_id){0};
}

static bool is_written_by_a_run(const char *name) {
    return id_of(name).kind || strcmp(name, best_name) == 0 || strcmp(name, pointer_name) == 0 ||
           strcmp(name, DC_SCALARS_NAME) == 0;
}

static void clear_the_way(dc_ctx *ctx, const char *folder, const char *config_name) {
    char path[DC_PATH_SIZE];
    dc_folder *entries = dc_folder_open(folder);
    for (dc_folder_entry entry; dc_folder_next(entries, &entry);) {
        if (!dc_path(ctx, path, "%s/%s", folder, entry.name)) break;
        if (is_our_leftover(entry.name, config_name))
            dc_file_remove(ctx, path);
        else if (is_written_by_a_run(entry.name))
            dc_output_check(ctx, path, "a run in this work directory");
    }
    dc_folder_close(entries);
}

/* A run needs no copy of its config, so one that would replace an input is left out. */
static void keep_copy(dc_ctx *ctx, const char *path, const char *config_path, const char *bytes,
                      size_t size) {
    const char *input = dc_protected_as(ctx, path);
    if (!input)
        dc_file_write(ctx, path, bytes, size);
    else if (!dc_is_same_file(path, config_path))
        dc_note(ctx, "the config is not copied to %s, which is an input", path);
}

dc_status dc_work_dir_begin(dc_ctx *ctx, const char *folder, const char *config_path,
                            const char *resolved) {
    char path[DC_PATH_SIZE];
    const char *name = dc_base_name(config_path);
    clear_the_way(ctx, folder, name);
    if (dc_path(ctx, path, "%s/%s", folder, resolved_name) && dc_ok(ctx))
        keep_copy(ctx, path, config_path, resolved, strlen(resolved));
    if (!dc_ok(ctx) || !dc_is_file(config_path) || is_written_by_a_run(name))
        return dc_ctx_status(ctx);
    size_t size;
    char *bytes = dc_file_read(ctx, config_path, INT_MAX, &size);
    if (bytes && dc_path(ctx, path, "%s/%s", folder, name))
        keep_copy(ctx, path, config_path, bytes, size);
    free(bytes);
    return dc_ctx_status(ctx);
}

static int64_t steps_of(const dc_work_dir *dir, dc_checkpoint_id id) {
    return id.kind == DC_EPOCH_CHECKPOINT ? id.number * dir->steps_per_epoch : id.number;
}

dc_checkpoint_id *dc_work_dir_list(dc_ctx *ctx, const dc_work_dir *dir, int *count) {
    dc_checkpoint_id *ids = NULL;
    size_t capacity = 0;
    *count = 0;
    dc_folder *entries = dc_folder_open(dir->path);
    if (!entries) {
        dc_fail(ctx, DC_ERR_IO, "%s: cannot list the folder: %s", dir->path, strerror(errno));
        return NULL;
    }
    for (dc_folder_entry entry; dc_folder_next(entries, &entry);) {
        dc_checkpoint_id id = id_of(entry.name);
        if (!id.kind || !dc_grow(ctx, &ids, &capacity, *count + 1, sizeof id)) continue;
        int at = (*count)++;
        for (; at > 0 && steps_of(dir, ids[at - 1]) < steps_of(dir, id); at--)
            ids[at] = ids[at - 1];
        ids[at] = id;
    }
    dc_folder_close(entries);
    return ids;
}

static void remove_older(dc_ctx *ctx, const dc_work_dir *dir, dc_checkpoint_id newest) {
    char path[DC_PATH_SIZE];
    int count, epochs = newest.kind == DC_EPOCH_CHECKPOINT;
    dc_checkpoint_id *ids = dc_work_dir_list(ctx, dir, &count);
    for (int i = 0; i < count; i++) {
        if (steps_of(dir, ids[i]) >= steps_of(dir, newest)) continue;
        bool kept = ids[i].kind == DC_EPOCH_CHECKPOINT &&
                    (!dir->kept_epochs || ++epochs <= dir->kept_epochs);
        if (!kept && dc_work_dir_checkpoint(ctx, path, dir->path, ids[i]))
            dc_file_remove(ctx, path);
    }
    free(ids);
}

/* The pointer holds a whole path, as mmdetection's does. */
dc_status dc_work_dir_settle(dc_ctx *ctx, const dc_work_dir *dir, dc_checkpoint_id newest) {
    char folder[DC_PATH_SIZE], path[DC_PATH_SIZE], pointer[DC_PATH_SIZE];
    if (dc_work_dir_checkpoint(ctx, path, dc_os_realpath(dir->path, folder) ? folder : dir->path,
                               newest) &&
        dc_path(ctx, pointer, "%s/%s", dir->path, pointer_name))
        dc_file_write(ctx, pointer, path, strlen(path));
    dc_os_sync_names(dir->path); /* or a crash might keep the removals and lose the new name */
    if (dc_ok(ctx)) remove_older(ctx, dir, newest);
    return dc_ctx_status(ctx);
}
