#include "io/logs/scalars.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "base/text/json.h"

enum { SIZE_LIMIT = 1 << 30 };

typedef struct {
    const char *text;
    const cJSON *object;
    double step;
    bool of_validation;
} line;

/* Calls `visit` for each sound line. */
static void read_lines(dc_ctx *ctx, const char *path, void (*visit)(dc_ctx *, void *, line),
                       void *user) {
    size_t size = 0, skipped = 0;
    char *text = dc_ok(ctx) ? dc_file_read(ctx, path, SIZE_LIMIT, &size) : NULL;
    if (!text) return;
    for (char *start = text; start < text + size && dc_ok(ctx); start += strlen(start) + 1) {
        start[strcspn(start, "\n")] = '\0';
        cJSON *object = cJSON_ParseWithOpts(start, NULL, true);
        double step = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, "step"));
        if (isfinite(step))
            visit(ctx, user, (line){start, object, step, !cJSON_HasObjectItem(object, "iter")});
        else
            skipped += *start != '\0';
        cJSON_Delete(object);
    }
    if (skipped) dc_note(ctx, "%s: skipped the lines that could not be read: %zu", path, skipped);
    free(text);
}

const dc_series *dc_scalars_find(const dc_scalars *scalars, const char *name, bool of_validation) {
    for (const dc_series *s = scalars->series; s < scalars->series + scalars->count; s++)
        if (s->of_validation == of_validation && strcmp(s->name, name) == 0) return s;
    return NULL;
}

static dc_series *series_for(dc_ctx *ctx, dc_scalars *scalars, const char *name,
                             bool of_validation) {
    const dc_series *found = dc_scalars_find(scalars, name, of_validation);
    if (found) return &scalars->series[found - scalars->series];
    if (scalars->count == DC_MAX_SERIES ||
        !(name = dc_pool_format(ctx, &scalars->pool, "%s", name)))
        return NULL;
    scalars->series[scalars->count] = (dc_series){.name = name, .of_validation = of_validation};
    return &scalars->series[scalars->count++];
}

static void add_points(dc_ctx *ctx, void *scalars, line l) {
    for (const cJSON *item = l.object->child; item; item = item->next) {
        double value = cJSON_GetNumberValue(item);
        if (!isfinite(value) || strcmp(item->string, "step") == 0) continue;
        dc_series *s = series_for(ctx, scalars, item->string, l.of_validation);
        if (s && dc_grow(ctx, &s->points, &s->capacity, s->count + 1, sizeof *s->points))
            s->points[s->count++] = (dc_series_point){l.step, value};
    }
}

dc_status dc_scalars_read(dc_ctx *ctx, dc_scalars *scalars, const char *path) {
    read_lines(ctx, path, add_points, scalars);
    return dc_ctx_status(ctx);
}

void dc_scalars_release(dc_scalars *scalars) {
    for (int i = 0; i < scalars->count; i++) free(scalars->series[i].points);
    dc_pool_release(&scalars->pool);
    *scalars = (dc_scalars){0};
}

typedef struct {
    dc_output output;
    int64_t epochs, steps;
    bool had_next;
} rewinding;

static void keep_if_early(dc_ctx *ctx, void *user, line l) {
    rewinding *r = user;
    (void)ctx;
    r->had_next |= l.of_validation && l.step == (double)(r->epochs + 1);
    if (l.step <= (double)(l.of_validation ? r->epochs : r->steps))
        fprintf(r->output.stream, "%s\n", l.text);
}

bool dc_scalars_rewind(dc_ctx *ctx, const char *path, int epochs, int64_t steps) {
    rewinding r = {.epochs = epochs, .steps = steps};
    if (dc_output_open(ctx, &r.output, path) == DC_OK) {
        dc_guard *guard = dc_ctx_set_guard(ctx, NULL); /* the log is the run's own */
        read_lines(ctx, path, keep_if_early, &r);
        dc_ctx_set_guard(ctx, guard);
    }
    dc_output_close(ctx, &r.output);
    return r.had_next;
}
