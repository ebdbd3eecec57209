#include "engine/setup/settings.h"

#include <limits.h>

#include "base/os/file.h"
#include "engine/setup/transform_settings.h"

#include "export/precision.h"
#include "nn/conv/quantized/quantized.h"

enum { MOST_IMAGES = 1024, MOST_WORKERS = 256, MOST_EPOCHS = 1000000 };

static void read_renames(dc_settings *s, dc_config *data) {
    dc_config *map = dc_config_section(data, "rename_classes");
    const char *const *excluded = NULL;
    int excluded_count = dc_config_has(data, "exclude_classes")
                             ? dc_config_strings(data, "exclude_classes", &excluded)
                             : 0;
    if (dc_config_key(map, DC_MAX_RENAMES - DC_MIN(excluded_count, DC_MAX_RENAMES))) {
        dc_config_fail(data, "rename_classes", "more than %d classes are renamed or excluded",
                       DC_MAX_RENAMES);
        return;
    }
    for (const char *from; (from = dc_config_key(map, s->rename_count));)
        s->renames[s->rename_count++] = (dc_class_rename){from, dc_config_string(map, from)};
    for (int i = 0; i < excluded_count && s->rename_count < DC_MAX_RENAMES; i++)
        s->renames[s->rename_count++] = (dc_class_rename){excluded[i], NULL};
    if (excluded_count > DC_MAX_RENAMES)
        dc_config_fail(data, "exclude_classes", "there are more than %d", DC_MAX_RENAMES);
}

/* Reads a string into *first, or a list into it and *rest. Returns how many there are. */
static int read_names(dc_config *c, const char *key, const char **first, const char *const **rest) {
    if (!dc_config_depth(c, key)) {
        *first = dc_config_string(c, key);
        return 1;
    }
    const char *const *names;
    int count = dc_config_strings(c, key, &names);
    *first = count ? names[0] : "";
    *rest = count ? names + 1 : NULL;
    return DC_MAX(count, 1);
}

static void read_training_sources(dc_split_settings *s, dc_config *c) {
    int count = read_names(c, "train_ann", &s->labels, &s->more.labels);
    s->more.count = count - 1;
    if (!dc_config_has(c, "train_imgs")) return;
    int folders = read_names(c, "train_imgs", &s->images, &s->more.images);
    if (s->more.images && folders != count)
        dc_config_fail(c, "train_imgs", "there are %d, but train_ann lists %d; give one for each",
                       folders, count);
}

static void read_tiling(dc_tiling *t, dc_config *c) {
    if (dc_config_has(c, "tile_size"))
        dc_config_ints(c, "tile_size", t->size, 2, 2, DC_LEAST_TILE_SIDE, DC_MOST_TILE_SIDE);
    t->overlap =
        dc_config_number_or(c, "tile_overlap", 0, DC_MOST_TILE_OVERLAP, DC_USUAL_TILE_OVERLAP);
    t->whole_image = dc_config_bool_or(c, "tile_whole_image", true);
    t->cache_mib = dc_config_int_or(c, "tile_cache_mib", 0, INT_MAX, 4096);
}

static void read_data(dc_settings *s, dc_config *c) {
    read_training_sources(&s->train, c);
    s->test.labels = dc_config_string(c, "test_ann");
    s->test.images = dc_config_string_or(c, "test_imgs", NULL);
    s->train.workers = dc_config_int_or(c, "train_workers", 0, MOST_WORKERS, 4);
    s->test.workers = dc_config_int_or(c, "test_workers", 0, MOST_WORKERS, 4);
    s->train.batch_size = dc_config_int_or(c, "batch_size", 1, MOST_IMAGES, 1);
    s->test.batch_size = dc_config_int_or(c, "test_batch_size", 1, MOST_IMAGES, 1);
    dc_read_transforms(&s->train, dc_config_section(c, "train_transforms"), true);
    dc_read_transforms(&s->test, dc_config_section(c, "test_transforms"), false);
    s->train.normalisation.bgr = s->test.normalisation.bgr =
        dc_config_choice(c, "channel_order", (const char *[]){"rgb", "bgr", NULL}, 0);
    s->val = s->test;
    s->val.labels = dc_config_string_or(c, "val_ann", s->test.labels);
    s->val.images = dc_config_string_or(c, "val_imgs", s->test.images);
    if (dc_config_has(c, "classes"))
        s->class_count = dc_config_strings(c, "classes", &s->class_names);
    read_renames(s, c);
    read_tiling(&s->tiling, c);
    s->sorted_batches = dc_config_int_or(c, "sorted_batches", 1, INT_MAX, 1);
    s->keep_empty = dc_config_bool_or(c, "keep_empty", false);
    s->skip_bad_images = dc_config_bool_or(c, "skip_bad_images", false);
    s->decoding.ignore_exif = dc_config_bool_or(c, "ignore_exif", false);
    dc_levels *levels = &s->decoding.levels;
    levels->white = dc_config_int_or(c, "white_level", 1, UINT16_MAX, UINT16_MAX);
    levels->black = dc_config_int_or(c, "black_level", 0, levels->white - 1, 0);
}

static void read_groups(dc_settings *s, dc_config *optimizer) {
    dc_config *all = dc_config_section(optimizer, "groups");
    if (dc_config_key(all, DC_MAX_GROUPS)) {
        dc_config_fail(optimizer, "groups", "there are more than %d", DC_MAX_GROUPS);
        return;
    }
    for (const char *pattern; (pattern = dc_config_key(all, s->group_count));) {
        dc_config *c = dc_config_section(all, pattern);
        dc_group_settings *group = &s->groups[s->group_count++];
        group->pattern = pattern;
        group->rate_factor = dc_config_number_or(c, "lr_mult", 0, 1e3, 1);
        group->decay_factor = dc_config_number_or(c, "decay_mult", 0, 1e3, 1);
    }
}

static void read_optimizer(dc_settings *s, dc_config *c) {
    dc_update_rule *rule = &s->rule;
    rule->kind = dc_config_choice(c, "type", (const char *[]){"SGD", "AdamW", NULL}, DC_SGD);
    s->schedule.rate = dc_config_number(c, "lr", 0, 1e6);
    int meant_for = dc_config_int_or(c, "lr_batch_size", 1, INT_MAX, 0);
    if (meant_for) s->schedule.rate *= (double)s->train.batch_size * s->step_batches / meant_for;
    s->backbone_rate_factor = (float)dc_config_number_or(c, "backbone_lr_mult", 0, 1e3, 1);
    s->layer_decay = (float)dc_config_number_or(c, "layer_decay", 0, 1, 1);
    read_groups(s, c);
    s->clip_norm = (float)dc_config_number_or(c, "clip_norm", 1e-12, 1e12, 0);
    s->weight_decay = (float)dc_config_number(c, "weight_decay", 0, 1e3);
    s->norm_weight_decay =
        (float)dc_config_number_or(c, "norm_weight_decay", 0, 1e3, s->weight_decay);
    rule->momentum = (float)dc_config_number_or(c, "momentum", 0, 0.99999, 0.9);
    if (rule->kind != DC_ADAMW) return;
    rule->beta2 = (float)dc_config_number_or(c, "beta2", 0, 0.999999, 0.999);
    rule->eps = (float)dc_config_number_or(c, "eps", 1e-20, 1, 1e-8);
}

static void read_schedule(dc_schedule_options *s, dc_config *c) {
    s->policy =
        dc_config_choice(c, "policy", (const char *[]){"step", "cosine", NULL}, DC_STEP_POLICY);
    if (s->policy == DC_COSINE_POLICY)
        s->least = dc_config_number_or(c, "min_lr_ratio", 0, 1, 0);
    else if (dc_config_has(c, "min_lr_ratio"))
        dc_config_fail(c, "min_lr_ratio", "it is where a cosine ends, so set policy to \"cosine\"");
    if (dc_config_has(c, "decay_epochs") || s->policy == DC_STEP_POLICY) /* a base may give them */
        s->decay_count =
            dc_config_ints(c, "decay_epochs", s->decay_epochs, 0, DC_MAX_DECAYS, 1, MOST_EPOCHS);
    s->warmup_steps = dc_config_int(c, "warmup_steps", 0, INT_MAX);
    s->warmup_start = dc_config_number(c, "warmup_start", 0, 1);
}

static void read_average(dc_average_rule *rule, dc_config *c) {
    rule->momentum = dc_config_number_or(c, "momentum", 1e-6, 1, 0.0002);
    rule->gamma = dc_config_number_or(c, "gamma", 0, INT_MAX, 2000);
    rule->interval = dc_config_int_or(c, "interval", 1, INT_MAX, 1);
}

static void read_gpu(dc_settings *s, dc_config *c) {
    enum { MOST_MIB = 1 << 24 };
    dc_device_options *o = &s->device;
    o->timed_search =
        dc_config_choice(c, "search", (const char *[]){"heuristic", "timed", NULL}, 0);
    o->library_convs = !dc_config_bool_or(c, "own_kernels", true);
    o->memory_limit = (size_t)dc_config_int_or(c, "memory_limit_mib", 1, MOST_MIB, 0) << 20;
    o->workspace_limit = (size_t)dc_config_int_or(c, "workspace_limit_mib", 1, MOST_MIB, 0) << 20;
    o->graph_limit = (size_t)dc_config_int_or(c, "graph_limit_mib", 0, MOST_MIB, 384) << 20;
    s->bucket_size = (size_t)(dc_config_number_or(c, "bucket_mib", 0, MOST_MIB, 25) * (1 << 20));
}

/* A command that reads one split must not overwrite another's labels. */
static void protect_labels(dc_ctx *ctx, const dc_settings *s) {
    const char *const labels[] = {s->train.labels, s->val.labels, s->test.labels};
    for (int i = 0; i < DC_COUNT(labels); i++) dc_protect(ctx, labels[i]);
    for (int i = 0; i < s->train.more.count; i++) dc_protect(ctx, s->train.more.labels[i]);
}

dc_quantization_settings dc_quantization_settings_of(dc_config *root) {
    if (!root || !dc_config_has(root, "quantization")) return (dc_quantization_settings){0};
    dc_config *c = dc_config_section(root, "quantization"),
              *scales = dc_config_section(c, "scales");
    for (int i = 0; dc_config_key(scales, i); i++) dc_read_scale(scales, dc_config_key(scales, i));
    return (dc_quantization_settings){
        DC_FP8 + dc_config_choice(c, "precision", dc_byte_format_names, -1), scales};
}

dc_status dc_settings_read(dc_ctx *ctx, dc_settings *s, dc_config *root, int rank_count) {
    *s = (dc_settings){0};
    read_data(s, dc_config_section(root, "data"));
    protect_labels(ctx, s);
    s->grad_accum = dc_config_int_or(root, "grad_accum", 1, MOST_IMAGES, 1);
    s->step_batches = s->grad_accum * rank_count;
    read_optimizer(s, dc_config_section(root, "optimizer"));
    read_schedule(&s->schedule, dc_config_section(root, "lr_opts"));
    if (dc_config_has(root, "ema")) read_average(&s->average, dc_config_section(root, "ema"));
    read_gpu(s, dc_config_section(root, "gpu"));
    s->device.precision =
        dc_config_choice(root, "precision", dc_precision_names, DC_PRECISION_BF16);
    s->seed = dc_config_int_or(root, "seed", 0, INT_MAX, 0);
    s->load_from = dc_config_string_or(root, "load_from", NULL);
    s->quantization = dc_quantization_settings_of(root);
    s->epochs = dc_config_int(root, "total_epochs", 1, MOST_EPOCHS);
    s->save_period = dc_config_int_or(root, "save_ckpt_period", 1, MOST_EPOCHS, 1);
    s->save_steps = dc_config_int_or(root, "save_ckpt_steps", 0, INT_MAX, 0);
    s->kept_checkpoints = dc_config_int_or(root, "max_keep_ckpts", 0, INT_MAX, 0);
    s->log_period = dc_config_int_or(root, "log_period", 1, INT_MAX, 100);
    s->val_period = dc_config_int_or(root, "val_period", 0, MOST_EPOCHS, 0);
    s->best_by_masks =
        dc_config_choice(root, "val_metric", (const char *[]){"bbox", "segm", NULL}, 0);
    s->early_stop = dc_config_int_or(root, "early_stop", 0, MOST_EPOCHS, 0);
    if (s->early_stop && !s->val_period)
        dc_config_fail(root, "early_stop", "it counts validations, so set val_period too");
    return dc_ctx_status(ctx);
}

dc_dataset_options dc_settings_data_options(const dc_settings *s) {
    return (dc_dataset_options){.class_names = s->class_names,
                                .class_count = s->class_count,
                                .renames = s->renames,
                                .rename_count = s->rename_count,
                                .decoding = s->decoding,
                                .skip_bad_images = s->skip_bad_images};
}
