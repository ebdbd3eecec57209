#include "io/logs/run_log.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/os/output.h"
#include "base/os/system.h"
#include "io/logs/scalars.h"

typedef struct {
    FILE *stream;
    char path[DC_PATH_SIZE];
} log_file;

struct dc_run_log {
    dc_ctx *ctx;
    log_file scalars, events;
    /* A run may validate again at the very step that it resumes from. TensorBoard forgets only
     * later steps, so it still has that validation. This is that step, or 0. */
    int64_t validated_step;
};

static double wall_time(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* False, with an error, if the file is not open or has lost a write. */
static bool flush(dc_ctx *ctx, const log_file *file) {
    if (file->stream && fflush(file->stream) == 0 && !ferror(file->stream)) return true;
    dc_fail_io(ctx, file->path, "write");
    return false;
}

static bool open_scalars(dc_run_log *log, const char *folder, int epochs, int64_t steps) {
    log_file *file = &log->scalars;
    if (dc_path(log->ctx, file->path, "%s/" DC_SCALARS_NAME, folder) && dc_is_file(file->path) &&
        dc_scalars_rewind(log->ctx, file->path, epochs, steps))
        log->validated_step = steps;
    file->stream = dc_file_append(log->ctx, file->path);
    return file->stream != NULL;
}

/* Each run has a file of its own. TensorBoard reads them in the order of their names, so a run that
 * starts in the same second as the last takes the next. It lets a folder's first start pass, so
 * even a new run marks one. */
static void open_events(dc_ctx *ctx, log_file *file, const char *folder, int64_t steps) {
    char host[256];
    dc_host_name(host, sizeof host);
    double time = wall_time();
    long long second = (long long)time;
    do {
        if (!dc_path(ctx, file->path, "%s/events.out.tfevents.%lld.%s", folder, second++, host))
            return;
        file->stream = dc_os_fopen(file->path, "wx");
    } while (!file->stream && errno == EEXIST);
    if (file->stream) {
        dc_events_put_header(file->stream, time);
        dc_events_put_start(file->stream, time, steps + 1);
    }
    flush(ctx, file);
}

dc_run_log *dc_run_log_open(dc_ctx *ctx, const char *folder, int epochs_done, int64_t steps_done) {
    dc_run_log *log = dc_ok(ctx) ? dc_alloc(ctx, 1, sizeof *log) : NULL;
    if (!log) return NULL;
    log->ctx = ctx;
    if (open_scalars(log, folder, epochs_done, steps_done))
        open_events(ctx, &log->events, folder, steps_done);
    if (dc_ok(ctx)) return log;
    dc_run_log_free(log);
    return NULL;
}

void dc_run_log_free(dc_run_log *log) {
    if (!log) return;
    if (log->scalars.stream) fclose(log->scalars.stream);
    if (log->events.stream) fclose(log->events.stream);
    free(log);
}

/* Every event is at the global step, validation's too: only so does a resume drop stale ones. */
static void put_scalars(dc_run_log *log, int64_t step, const dc_scalar *scalars, int count,
                        const char *last_keys) {
    if (!log || !dc_ok(log->ctx)) return;
    double time = wall_time();
    dc_locale previous = dc_c_locale_begin();
    fputc('{', log->scalars.stream);
    for (const dc_scalar *s = scalars; s < scalars + count; s++) {
        if (!isfinite(s->value)) continue;
        fprintf(log->scalars.stream, "\"%s\": %.9g, ", s->name, s->value);
        if (step != log->validated_step)
            dc_events_put_scalar(log->events.stream, time, step, s->name, (float)s->value);
    }
    fprintf(log->scalars.stream, "%s}\n", last_keys);
    dc_c_locale_end(previous);
    if (flush(log->ctx, &log->scalars)) flush(log->ctx, &log->events);
}

void dc_run_log_training(dc_run_log *log, int epoch, int64_t step, const dc_scalar *scalars,
                         int count) {
    char keys[96];
    snprintf(keys, sizeof keys, "\"epoch\": %d, \"iter\": %" PRId64 ", \"step\": %" PRId64, epoch,
             step, step);
    put_scalars(log, step, scalars, count, keys);
}

void dc_run_log_validation(dc_run_log *log, int epoch, int64_t step, const dc_scalar *scalars,
                           int count) {
    char keys[32];
    snprintf(keys, sizeof keys, "\"step\": %d", epoch);
    put_scalars(log, step, scalars, count, keys);
}
