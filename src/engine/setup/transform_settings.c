#include "engine/setup/transform_settings.h"

#include <limits.h>

enum { LONGEST_SIDE = 1 << 14 };

static void read_range(dc_config *c, const char *key, float range[2], double min, double max) {
    dc_config_floats(c, key, range, 2, 2, min, max);
    if (range[0] > range[1]) dc_config_fail(c, key, "the lower end must come first");
}

static void read_scales(dc_transform *t, dc_config *c, bool training) {
    dc_multiscale *m = &t->multiscale;
    int count = 1;
    if (training && dc_config_depth(c, "img_scale") == 2) {
        count = dc_config_int_pairs(c, "img_scale", m->limits, DC_MAX_SCALES, 1, LONGEST_SIDE);
    } else {
        dc_config_ints(c, "img_scale", m->limits[0], 2, 2, 1, LONGEST_SIDE);
    }
    const bool stretches = !dc_config_bool_or(c, "keep_ratio", true);
    bool wide = false, tall = false;
    for (int i = 0; i < count; i++) {
        wide |= m->limits[i][0] > m->limits[i][1];
        tall |= m->limits[i][0] < m->limits[i][1];
        int *pair = m->limits[i], longer = DC_MAX(pair[0], pair[1]);
        pair[1] = DC_MIN(pair[0], pair[1]);
        pair[0] = longer;
        t->long_side = DC_MAX(t->long_side, pair[0]);
        t->short_side = DC_MAX(t->short_side, pair[1]);
    }
    m->count = count > 1 ? count : 0;
    if (stretches) t->stretch = tall ? DC_STRETCH_TALL : DC_STRETCH_WIDE;
    if (stretches && wide && tall)
        dc_config_fail(c, "img_scale",
                       "without keep_ratio, each pair is a width and a height, and wide pairs "
                       "cannot be mixed with tall ones");
}

static void read_multiscale(dc_transform *t, dc_config *c) {
    dc_multiscale *m = &t->multiscale;
    bool ranges = dc_config_choice(c, "multiscale_mode", (const char *[]){"value", "range", NULL},
                                   m->count <= 2);
    m->between = ranges && m->count;
    if (ranges && m->count > 2)
        dc_config_fail(c, "multiscale_mode",
                       "a range has two ends, but img_scale lists %d; use \"value\"", m->count);
    m->per_batch = dc_config_bool_or(c, "scale_per_batch", false);
    if (!dc_config_has(c, "ratio_range")) return;
    read_range(c, "ratio_range", m->ratios, 1e-3, (double)LONGEST_SIDE / t->long_side);
    if (m->count) dc_config_fail(c, "ratio_range", "it needs a single img_scale, not a list");
}

/* As in mmdetection, "relative_range" alone gives the height first. */
static void read_crop(dc_crop *crop, dc_config *c) {
    enum { ABSOLUTE, ABSOLUTE_RANGE, RELATIVE, RELATIVE_RANGE };
    static const char *const types[] = {"absolute", "absolute_range", "relative", "relative_range",
                                        NULL};
    int type = dc_config_choice(c, "crop_type", types, ABSOLUTE), pixels[2];
    float size[2];
    crop->relative = type >= RELATIVE;
    crop->may_miss = dc_config_bool_or(c, "allow_negative_crop", false);
    if (crop->relative) {
        dc_config_floats(c, "crop_size", size, 2, 2, 0.01, 1);
    } else {
        dc_config_ints(c, "crop_size", pixels, 2, 2, 1, LONGEST_SIDE);
        for (int i = 0; i < 2; i++) size[i] = (float)pixels[i];
    }
    if (type == ABSOLUTE_RANGE) read_range(c, "crop_size", size, 1, LONGEST_SIDE);
    for (int i = 0; i < 2; i++) {
        crop->least[i] = size[type == ABSOLUTE_RANGE ? 0 : type == RELATIVE_RANGE ? 1 - i : i];
        crop->most[i] = type == RELATIVE_RANGE ? 1 : size[type == ABSOLUTE_RANGE ? 1 : i];
    }
}

static void read_jitter(dc_colour_jitter *j, dc_config *c) {
    *j = (dc_colour_jitter){.on = true, .contrast = {0.5f, 1.5f}, .saturation = {0.5f, 1.5f}};
    j->brightness = (float)dc_config_number_or(c, "brightness_delta", 0, 255, 32);
    if (dc_config_has(c, "contrast_range")) read_range(c, "contrast_range", j->contrast, 0, 10);
    if (dc_config_has(c, "saturation_range"))
        read_range(c, "saturation_range", j->saturation, 0, 10);
    j->hue = (float)dc_config_number_or(c, "hue_delta", 0, 180, 18);
    j->swaps = dc_config_bool_or(c, "swap_channels", true);
}

static void read_mosaic(dc_mosaic *m, dc_config *c) {
    *m = (dc_mosaic){.scales = {0.5f, 1.5f}, .centres = {0.25f, 0.75f}};
    m->chance = dc_config_number_or(c, "prob", 0, 1, 1);
    if (dc_config_has(c, "scale_range")) read_range(c, "scale_range", m->scales, 0.1, 4);
    if (dc_config_has(c, "center_range")) read_range(c, "center_range", m->centres, 0, 1);
    m->least_side = (float)dc_config_number_or(c, "min_bbox_size", 0, LONGEST_SIDE, 2);
    m->least_share = (float)dc_config_number_or(c, "min_area_ratio", 0, 1, 0.1);
    m->off_epochs = dc_config_int_or(c, "off_last_epochs", 0, INT_MAX, 0);
}

static void read_zoom(dc_zoom *z, dc_config *c) {
    z->chance = dc_config_number(c, "prob", 0, 1);
    z->count = dc_config_floats(c, "min_sizes", z->least, 1, DC_MAX_SCALES, 0.1, 1);
}

void dc_read_transforms(dc_split_settings *s, dc_config *c, bool training) {
    dc_transform *t = &s->transform;
    read_scales(t, c, training);
    double flip_ratio = dc_config_number_or(c, "flip_ratio", 0, 1, 0);
    t->pad_divisor = dc_config_int_or(c, "pad_divisor", 1, 1024, 1);
    dc_config_floats(c, "img_mean", s->normalisation.mean, 3, 3, -1e4, 1e4);
    dc_config_floats(c, "img_std", s->normalisation.std, 3, 3, 1e-4, 1e4);
    s->normalisation.unrounded =
        dc_config_choice(c, "interpolation", (const char *[]){"opencv", "torch", NULL}, 0);
    if (!training) return;
    t->flip_ratio = flip_ratio;
    t->vertical_flip_ratio = dc_config_number_or(c, "vertical_flip_ratio", 0, 1, 0);
    t->turn_ratio = dc_config_number_or(c, "quarter_turn_ratio", 0, 1, 0);
    read_multiscale(t, c);
    if (dc_config_has(c, "mosaic")) read_mosaic(&t->mosaic, dc_config_section(c, "mosaic"));
    if (dc_config_has(c, "zoom")) read_zoom(&t->zoom, dc_config_section(c, "zoom"));
    if (dc_config_has(c, "random_crop")) read_crop(&t->crop, dc_config_section(c, "random_crop"));
    if (dc_config_has(c, "color_jitter"))
        read_jitter(&s->jitter, dc_config_section(c, "color_jitter"));
}
