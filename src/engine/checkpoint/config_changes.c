#include "engine/checkpoint/config_changes.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text/text.h"

/* Lists of patterns end with NULL. */

static const char *const no_part_of_a_run[] = {
    "total_epochs",        "save_ckpt_*",          "max_keep_ckpts",
    "log_period",          "val_period",           "early_stop",
    "data.*_workers",      "data.test_batch_size", "load_from",
    "*.pretrained",        "gpu.memory_limit_mib", "gpu.graph_limit_mib",
    "data.tile_cache_mib", "val_metric",           NULL,
};

static const char *const part_of_detecting[] = {
    "model.*",
    "data.test_transforms.*",
    "data.channel_order",
    "data.black_level",
    "data.white_level",
    "data.ignore_exif",
    "data.tile_size",
    "data.tile_overlap",
    "data.tile_whole_image",
    NULL,
};

/* These are for training alone, or follow from the tensors' shapes, which loading checks. */
static const char *const no_part_of_detecting[] = {
    "*.train_opts.*",  "*.loss_*",     "*.flip_ratio",         "*.pretrained",
    "*.frozen_stages", "*.rescale",    "*_channels",           "*.roi_feat_size",
    "*.groups",        "*.base_width", "*.reg_class_agnostic", "*.drop_path_rate",
    "*.dropout",       NULL,
};

static const char *const part_of_the_weights[] = {
    "model.backbone.style",
    "data.channel_order",
    "data.*_transforms.img_mean",
    "data.*_transforms.img_std",
    NULL,
};

/* Sections that turn something on by being there. */
static const char *const switches[] = {"ema", "*.color_jitter", "*.mosaic", "*.soft_nms", NULL};

/* A key that spells out its default has not changed. */
static const char *const defaults[][2] = {
    {"data.channel_order", "\"rgb\""},
    {"data.black_level", "0"},
    {"data.white_level", "65535"},
    {"data.ignore_exif", "false"},
    {"data.tile_overlap", "0.2"},
    {"data.tile_whole_image", "true"},
    {"*.pad_divisor", "1"},
    {"*.keep_ratio", "true"},
    {"*.interpolation", "\"opencv\""},
    {"*.vertical_flip_ratio", "0"},
    {"*.quarter_turn_ratio", "0"},
    {"*.mosaic.prob", "1"},
    {"*.mosaic.scale_range", "[0.5,1.5]"},
    {"*.mosaic.center_range", "[0.25,0.75]"},
    {"*.mosaic.min_bbox_size", "2"},
    {"*.mosaic.min_area_ratio", "0.1"},
    {"*.mosaic.off_last_epochs", "0"},
    {"model.type", "\"FasterRCNN\""},
    {"model.backbone.style", "\"pytorch\""},
    {"model.backbone.num_windows", "1"},
    {"model.backbone.position_antialias", "false"},
    {"model.neck.type", "\"FPN\""},
    {"model.neck.start_level", "0"},
    {"model.neck.add_extra_convs", "\"none\""},
    {"model.rpn_head.type", "\"RPNHead\""},
    {"model.rcnn_head.type", "\"BoxHead\""},
    {"model.bbox_head.type", "\"RetinaHead\""},
    {"*.mask_head.type", "\"FCNMaskHead\""},
    {"*.anchor_opts.type", "\"AnchorGenerator\""},
    {"*.bbox_coder_opts.type", "\"DeltaXYWHBBoxCoder\""},
    {"*.roi_extractor_opts.type", "\"RoIAlign\""},
    {"*.center_offset", "0"},
    {"*.min_bbox_size", "0"},
    {"*.sampling_ratio", "0"},
    {"*.finest_scale", "56"},
    {"*.soft_nms.method", "\"linear\""},
    {"*.soft_nms.sigma", "0.5"},
    {"*.soft_nms.min_score", "0.001"},
    {"*.mask_thr_binary", "0.5"},
};

typedef struct {
    dc_config_pair pair;
    dc_change_fn *found;
    void *user;
    int count;
} comparison;

static bool is_among(const char *key, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (dc_wildcard_matches(*patterns, key)) return true;
    return false;
}

static const cJSON *member(const cJSON *object, const char *key) {
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(value) ? NULL : value;
}

const cJSON *dc_json_at(const cJSON *tree, const char *key) {
    for (int length; tree && *key; key += length + (key[length] == '.')) {
        char name[128];
        length = (int)strcspn(key, ".");
        snprintf(name, sizeof name, "%.*s", length, key);
        tree = member(tree, name);
    }
    return tree;
}

/* A cosine is stretched over the whole run, and mosaics stop some epochs before its end. */
static bool depends_on_length(const cJSON *config) {
    const char *policy = cJSON_GetStringValue(dc_json_at(config, "lr_opts.policy"));
    const cJSON *off = dc_json_at(config, "data.train_transforms.mosaic.off_last_epochs");
    return (policy && strcmp(policy, "cosine") == 0) || cJSON_GetNumberValue(off) > 0;
}

static bool matters(const dc_config_pair *pair, const char *key) {
    if (pair->use == DC_FOR_STARTING) return is_among(key, part_of_the_weights);
    if (pair->use == DC_FOR_DETECTING)
        return is_among(key, part_of_detecting) && !is_among(key, no_part_of_detecting);
    return !is_among(key, no_part_of_a_run) ||
           (strcmp(key, "total_epochs") == 0 && depends_on_length(pair->now));
}

static cJSON *default_of(const char *key) {
    for (int i = 0; i < DC_COUNT(defaults); i++)
        if (dc_wildcard_matches(defaults[i][0], key)) return cJSON_Parse(defaults[i][1]);
    return NULL;
}

/* Numbers in a list are used as floats. */
static bool is_same(const cJSON *a, const cJSON *b) {
    if (!a || !b || !cJSON_IsArray(a) || !cJSON_IsArray(b))
        return a == b || cJSON_Compare(a, b, true);
    for (a = a->child, b = b->child; a && b; a = a->next, b = b->next) {
        double x = cJSON_GetNumberValue(a), y = cJSON_GetNumberValue(b); /* or NaN */
        if (!(fabs(x - y) <= 1e-7 * fabs(x)) && !is_same(a, b)) return false;
    }
    return !a && !b;
}

/* An image's two limits may come in either order. */
static bool is_same_size(const char *key, const cJSON *a, const cJSON *b) {
    return dc_wildcard_matches("*.img_scale", key) && cJSON_GetArraySize(a) == 2 &&
           cJSON_GetArraySize(b) == 2 && cJSON_IsNumber(cJSON_GetArrayItem(a, 0)) &&
           is_same(cJSON_GetArrayItem(a, 0), cJSON_GetArrayItem(b, 1)) &&
           is_same(cJSON_GetArrayItem(a, 1), cJSON_GetArrayItem(b, 0));
}

static void compare_values(comparison *c, const char *key, const cJSON *then, const cJSON *now) {
    if (!matters(&c->pair, key) || (!then && c->pair.partial)) return;
    cJSON *usual = default_of(key);
    if (!then) then = usual;
    if (!now) now = usual;
    if (!is_same(then, now) && !is_same_size(key, then, now)) {
        char *was = cJSON_PrintUnformatted(then), *is = cJSON_PrintUnformatted(now);
        if (c->found) c->found(c->user, key, was ? was : "absent", is ? is : "absent");
        c->count++;
        cJSON_free(was);
        cJSON_free(is);
    }
    cJSON_Delete(usual);
}

/* Either value may be NULL. */
static void compare(comparison *c, const char *scope, const char *name, const cJSON *then,
                    const cJSON *now) {
    char key[256];
    snprintf(key, sizeof key, "%s%s%s", scope, *scope ? "." : "", name);
    if ((then && !cJSON_IsObject(then)) || (now && !cJSON_IsObject(now)) ||
        (!then != !now && is_among(key, switches))) {
        compare_values(c, key, then, now);
        return;
    }
    const cJSON *item;
    cJSON_ArrayForEach (item, now)
        compare(c, key, item->string, member(then, item->string), member(now, item->string));
    cJSON_ArrayForEach (item, then)
        if (!cJSON_GetObjectItemCaseSensitive(now, item->string))
            compare(c, key, item->string, member(then, item->string), NULL);
}

int dc_config_changes(dc_config_pair pair, dc_change_fn *found, void *user) {
    comparison c = {pair, found, user, 0};
    if (cJSON_IsObject(pair.then) && pair.now) compare(&c, "", "", pair.then, pair.now);
    return c.count;
}
