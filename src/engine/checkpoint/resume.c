#include "engine/checkpoint/resume.h"

#include <stdlib.h>

#include "base/advice.h"
#include "base/memo.h"
#include "engine/checkpoint/follow.h"
#include "engine/setup/weights.h"
#include "nn/state/state.h"

static uint64_t mix(uint64_t hash, const void *bytes, size_t size) {
    return dc_hash((uint64_t[]){hash, dc_hash(bytes, size)}, sizeof(uint64_t[2]));
}

int64_t dc_resume_hash_labels(const dc_dataset *val, bool by_masks) {
    if (!val) return 0;
    uint64_t hash = 0;
    for (const dc_dataset_image *m = val->images; m < val->images + val->image_count; m++) {
        const char *name = dc_base_name(m->file_name); /* the data may move */
        hash = mix(mix(hash, name, strlen(name)), (int[]){m->width, m->height}, sizeof(int[2]));
        for (int i = 0; i < m->object_count; i++) {
            const dc_object *o = &val->objects[m->first_object + i];
            const double facts[] = {o->x,    o->y,     o->w,     o->h,
                                    o->area, o->label, o->crowd, o->difficult};
            hash = mix(hash, facts, sizeof facts);
            const dc_segmentation *mask = by_masks && o->mask ? &val->masks[o->mask - 1] : NULL;
            if (mask) hash = mix(hash, mask->words, mask->word_count * sizeof(uint32_t));
        }
    }
    return (int64_t)(hash >> 1 | 1);
}

bool dc_resume_went_by_masks(const dc_checkpoint_meta *meta) {
    cJSON *config = cJSON_Parse(meta->config);
    const char *metric = cJSON_GetStringValue(dc_json_at(config, "val_metric"));
    const bool by_masks = metric && strcmp(metric, "segm") == 0;
    cJSON_Delete(config);
    return by_masks;
}

static void read_all(dc_ctx *ctx, dc_weight_file *file) {
    float *values = NULL;
    size_t capacity = 0;
    for (dc_weight_group group = DC_WEIGHTS_MODEL; group <= DC_WEIGHTS_OPTIMIZER; group++) {
        for (int i = 0; i < dc_weight_file_count(file, group); i++) {
            const dc_weight *w = dc_weight_file_at(file, group, i);
            if (!dc_grow(ctx, &values, &capacity, w->count, sizeof *values) ||
                dc_weight_file_read(file, w, values) != DC_OK)
                break;
        }
    }
    free(values);
}

/* A run may replace and remove its own checkpoints, so they do not become inputs. */
static dc_status open_own(dc_ctx *ctx, dc_weight_file **file, const char *path) {
    dc_guard *guard = dc_ctx_set_guard(ctx, NULL);
    dc_status status = dc_weight_file_open(ctx, file, path);
    dc_ctx_set_guard(ctx, guard);
    return status;
}

/* NULL, with an error, unless every checksum holds. */
static dc_weight_file *open_whole(dc_ctx *ctx, const char *path) {
    dc_weight_file *file;
    if (open_own(ctx, &file, path) == DC_OK) read_all(ctx, file);
    if (dc_ok(ctx)) return file;
    dc_weight_file_free(file);
    return NULL;
}

static void pass_over_damage(dc_ctx *ctx) {
    if (dc_ctx_status(ctx) != DC_ERR_DATA) return;
    dc_note(ctx, "passing over %s", dc_error(ctx));
    dc_clear_error(ctx);
}

static void check_fit(dc_ctx *ctx, const char *path, const dc_checkpoint_meta *then,
                      const dc_checkpoint_meta *now) {
    if (!then->steps_per_epoch)
        dc_fail(ctx, DC_ERR_CONFIG,
                "%s is not from a run of detc, so it cannot be resumed; " DC_ADVICE_WORK_DIR, path);
    if (then->steps_per_epoch != now->steps_per_epoch || then->total_batch != now->total_batch)
        dc_fail(
            ctx, DC_ERR_CONFIG,
            "%s is from epochs of %lld steps of %lld images, but they are now %lld steps of "
            "%lld; resume with the same data, and the same data.batch_size x grad_accum x ranks",
            path, (long long)then->steps_per_epoch, (long long)then->total_batch,
            (long long)now->steps_per_epoch, (long long)now->total_batch);
    if (!then->class_count) return; /* they were not UTF-8; loading checks their number */
    if (then->class_count != now->class_count)
        dc_fail(ctx, DC_ERR_CONFIG, "%s has %d classes, but the data now has %d", path,
                then->class_count, now->class_count);
    for (int i = 0; i < now->class_count && dc_ok(ctx); i++)
        if (strcmp(then->class_names[i], now->class_names[i]) != 0)
            dc_fail(ctx, DC_ERR_CONFIG, "%s has the class \"%s\" where the data now has \"%s\"",
                    path, then->class_names[i], now->class_names[i]);
}

static dc_score_standing standing_of(const dc_setup *setup, const char *path,
                                     const dc_checkpoint_meta *then,
                                     const dc_checkpoint_meta *now) {
    if (!then->val_hash || dc_resume_went_by_masks(then) != setup->settings.best_by_masks)
        return DC_SCORE_IN_DOUBT;
    if (then->val_hash != now->val_hash) return DC_SCORE_OF_OTHER_LABELS;
    return dc_detects_otherwise(setup, then, path) ? DC_SCORE_IN_DOUBT : DC_SCORE_HOLDS;
}

/* If the file is whole and fits, adds what it says to `point`. */
static void examine(const dc_setup *setup, const dc_work_dir *dir, dc_checkpoint_id id,
                    const dc_checkpoint_meta *now, dc_resume_point *point) {
    dc_ctx *ctx = setup->ctx;
    char path[DC_PATH_SIZE];
    dc_weight_file *file =
        dc_work_dir_checkpoint(ctx, path, dir->path, id) ? open_whole(ctx, path) : NULL;
    if (!file) return;
    const dc_checkpoint_meta *then = dc_weight_file_meta(file);
    check_fit(ctx, path, then, now);
    if (dc_ok(ctx) && id.kind == DC_BEST_CHECKPOINT) {
        point->best_epoch = (int)then->epoch;
        point->best_score = then->score;
        point->best_standing = standing_of(setup, path, then, now);
    } else if (dc_ok(ctx)) {
        *point = (dc_resume_point){id, .steps = then->iter};
    }
    dc_weight_file_free(file);
}

/* If every one is damaged, the last error stands: to start afresh would overwrite them. */
dc_resume_point dc_resume_find(const dc_setup *setup, const dc_work_dir *dir,
                               const dc_checkpoint_meta *now, bool resume) {
    dc_ctx *ctx = setup->ctx;
    dc_resume_point point = {0};
    char best[DC_PATH_SIZE];
    int count;
    dc_checkpoint_id *ids = dc_work_dir_list(ctx, dir, &count);
    bool has_best = dc_work_dir_checkpoint(ctx, best, dir->path, DC_BEST_ID) && dc_is_file(best);
    if ((count || has_best) && !resume)
        dc_fail(ctx, DC_ERR_IO,
                "%s holds the checkpoints of an earlier run; " DC_ADVICE_RESUME
                " to go on with it, or " DC_ADVICE_WORK_DIR,
                dir->path);
    for (int i = 0; i < count && dc_ok(ctx) && !point.checkpoint.kind; i++) {
        examine(setup, dir, ids[i], now, &point);
        if (i + 1 < count) pass_over_damage(ctx);
    }
    free(ids);
    if (!has_best || !dc_ok(ctx)) return point;
    examine(setup, dir, DC_BEST_ID, now, &point);
    pass_over_damage(ctx);
    return point;
}

dc_status dc_resume_follow(const dc_setup *setup, const char *path) {
    dc_weight_file *file;
    if (open_own(setup->ctx, &file, path) == DC_OK)
        dc_follow_file(setup, dc_weight_file_meta(file), path, DC_FOR_RESUMING);
    dc_weight_file_free(file);
    return dc_ctx_status(setup->ctx);
}

dc_status dc_resume_load_model(const dc_setup *setup, const char *path) {
    dc_weight_file *file;
    if (open_own(setup->ctx, &file, path) == DC_OK) dc_weights_load(setup->model, file, path);
    dc_weight_file_free(file);
    return dc_ctx_status(setup->ctx);
}

static bool has_moments_of(const dc_weight_file *file, const dc_optimizer *o) {
    int lacking = 0;
    for (dc_slot slot = DC_FIRST_MOMENT; slot <= DC_SECOND_MOMENT; slot++) {
        DC_EACH_PARAMETER(p, o->module) lacking += dc_optimizer_slot(o, p->entry, slot) != NULL;
        for (int i = 0; i < dc_weight_file_count(file, DC_WEIGHTS_OPTIMIZER); i++) {
            const char *suffix =
                strrchr(dc_weight_file_at(file, DC_WEIGHTS_OPTIMIZER, i)->name, '.');
            lacking -= suffix && strcmp(suffix, dc_moment_name(slot)) == 0;
        }
    }
    return lacking == 0;
}

dc_status dc_resume_load(const dc_setup *setup, dc_optimizer *optimizer, const char *path) {
    dc_weight_file *file;
    if (open_own(setup->ctx, &file, path) != DC_OK) return dc_ctx_status(setup->ctx);
    dc_weights_load(setup->model, file, path);
    if (!has_moments_of(file, optimizer))
        dc_fail(setup->ctx, DC_ERR_CONFIG,
                "%s holds the state of another optimizer; resume with the optimizer.type and the "
                "frozen_stages that it had",
                path);
    dc_load_optimizer(&(dc_state_source){setup->model->root, file, .path = path}, optimizer);
    dc_weight_file_free(file);
    return dc_parameters_refresh(&setup->model->parameters);
}
