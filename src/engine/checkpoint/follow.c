#include "engine/checkpoint/follow.h"

#include <stdio.h>
#include <string.h>

#include "base/text/text.h"
#include "io/zoo/zoo.h"

enum { MOST_TAKEN = 8, SETTING_SIZE = 256 };

typedef struct {
    const dc_setup *setup;
    const char *path;
    dc_checkpoint_use use;
    char taken[MOST_TAKEN][SETTING_SIZE]; /* "dotted.key=value" */
    int count;
} follower;

static int each_change(follower *f, const dc_checkpoint_meta *meta, const cJSON *then,
                       dc_checkpoint_use use, dc_change_fn *found) {
    cJSON *now = cJSON_Parse(dc_config_text(f->setup->config));
    int count =
        dc_config_changes((dc_config_pair){then, now, meta->python_config != NULL, use}, found, f);
    cJSON_Delete(now);
    return count;
}

static void take(void *user, const char *key, const char *was, const char *is) {
    (void)is;
    follower *f = user;
    if (f->count < MOST_TAKEN - 1 && !dc_json_at(f->setup->overrides, key) &&
        strcmp(was, "absent") != 0)
        snprintf(f->taken[f->count++], SETTING_SIZE, "%s=%s", key, was);
}

/* A checkpoint of ours states its input by giving one of these keys. With neither, a config may
 * differ from it on purpose, as by normalising with a new data set's own mean. */
static bool states_input(const dc_checkpoint_meta *meta, const cJSON *then) {
    return meta->python_config != NULL || dc_json_at(then, "data.channel_order") ||
           dc_json_at(then, "model.backbone.style");
}

static void take_input(follower *f, const dc_checkpoint_meta *meta, const cJSON *then) {
    const dc_setup *setup = f->setup;
    if (states_input(meta, then)) each_change(f, meta, then, DC_FOR_STARTING, take);
    if (!f->count) return;
    char list[MOST_TAKEN * SETTING_SIZE] = "";
    const char *settings[MOST_TAKEN + 1];
    /* So that the checkpoints of this run state their input in turn. */
    settings[0] = setup->settings.test.normalisation.bgr ? "data.channel_order=bgr"
                                                         : "data.channel_order=rgb";
    for (int i = 0; i < f->count; i++) {
        settings[i + 1] = f->taken[i];
        dc_append(list, sizeof list, "%s%s", i ? ", " : "", f->taken[i]);
    }
    dc_note(setup->ctx, "running %s as it was trained, rather than as the config says: %s", f->path,
            list);
    dc_setup_amend(setup, settings, f->count + 1);
}

/* The scales belong to the weights, whichever config describes the model. */
static void take_quantization(const dc_setup *setup, const cJSON *then) {
    const cJSON *section = dc_json_at(then, "quantization");
    if (!section || setup->settings.quantization.format ||
        cJSON_HasObjectItem(setup->overrides, "quantization"))
        return;
    dc_pool pool = {0};
    char *text = cJSON_PrintUnformatted(section);
    if (!text) dc_fail(setup->ctx, DC_ERR_MEMORY, "out of memory");
    const char *setting = text ? dc_pool_format(setup->ctx, &pool, "quantization=%s", text) : NULL;
    if (dc_ok(setup->ctx)) dc_setup_amend(setup, &setting, 1);
    cJSON_free(text);
    dc_pool_release(&pool);
}

/* Whoever overrides a threshold knows that it changes the detections. */
static void note_change(void *user, const char *key, const char *was, const char *is) {
    const follower *f = user;
    if (f->use == DC_FOR_DETECTING && strstr(key, ".test_opts.") &&
        dc_json_at(f->setup->overrides, key))
        return;
    dc_note(f->setup->ctx,
            "%s is %.200s, but was %.200s for %s, so the result may not be that of its run", key,
            is, was, f->path);
}

dc_status dc_follow_file(const dc_setup *setup, const dc_checkpoint_meta *meta, const char *path,
                         dc_checkpoint_use use) {
    follower f = {.setup = setup, .path = path, .use = use};
    cJSON *then = dc_ok(setup->ctx) ? dc_trained_as(setup->ctx, meta, path) : NULL;
    take_input(&f, meta, then);
    if (use == DC_FOR_DETECTING) take_quantization(setup, then);
    if (dc_ok(setup->ctx)) each_change(&f, meta, then, use, note_change);
    cJSON_Delete(then);
    return dc_ctx_status(setup->ctx);
}

/* Loading opens the file again, and gives its notes and its errors. */
dc_status dc_follow_start(const dc_setup *setup) {
    const char *path =
        setup->settings.load_from ? setup->settings.load_from : setup->model->facts.pretrained;
    char located[DC_PATH_SIZE];
    dc_ctx *quiet = path && dc_zoo_locate(setup->ctx, located, path) == DC_OK ? dc_ctx_new() : NULL;
    dc_weight_file *file = NULL;
    if (quiet && dc_weight_file_open(quiet, &file, path) == DC_OK)
        dc_follow_file(setup, dc_weight_file_meta(file), path, DC_FOR_STARTING);
    dc_weight_file_free(file);
    dc_ctx_free(quiet);
    return dc_ctx_status(setup->ctx);
}

bool dc_detects_otherwise(const dc_setup *setup, const dc_checkpoint_meta *meta, const char *path) {
    cJSON *then = dc_trained_as(setup->ctx, meta, path);
    int count = each_change(&(follower){.setup = setup}, meta, then, DC_FOR_DETECTING, NULL);
    cJSON_Delete(then);
    return count > 0;
}
