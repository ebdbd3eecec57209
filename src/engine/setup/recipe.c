#include "engine/setup/recipe.h"

#include <stdlib.h>

#include "base/config/config_tree.h"
#include "base/os/system.h"
#include "engine/setup/backbone_file.h"

enum { BATCH_SIZE = 4, WANTED_STEPS = 600, FEWEST_EPOCHS = 12, MOST_EPOCHS = 100 };
enum { VALIDATIONS = 10, LOG_LINES = 50, USUAL_DETECTIONS = 100 };

#define BASE DC_SHIPPED_PREFIX "faster_rcnn_r50_fpn_1x_voc"

/* The base's. */
static const dc_view usual = {.transform = {.long_side = 1000, .short_side = 600},
                              .strides = {4, 8, 16, 32, 64},
                              .stride_count = 5,
                              .scales = {8},
                              .scale_count = 1,
                              .ratios = {0.5F, 1, 2},
                              .ratio_count = 3,
                              .least_iou = 0.3};

/* No image is enlarged to more than twice its size, if all are small. */
static dc_transform transform_for(const dc_dataset *set) {
    enum { SMALLEST = 128, STEP = 32 };
    int long_side = SMALLEST / 2, short_side = SMALLEST / 2;
    for (int i = 0; i < set->image_count; i++) {
        long_side = DC_MAX(long_side, DC_MAX(set->images[i].width, set->images[i].height));
        short_side = DC_MAX(short_side, DC_MIN(set->images[i].width, set->images[i].height));
    }
    return (dc_transform){
        .long_side = DC_MIN(DC_ROUND_UP(2 * long_side, STEP), usual.transform.long_side),
        .short_side = DC_MIN(DC_ROUND_UP(2 * short_side, STEP), usual.transform.short_side)};
}

/* Each change slows training, so it must make a twentieth of the boxes fit. */
static void adopt_if_better(dc_ctx *ctx, const dc_dataset *set, dc_view *view, dc_view other) {
    dc_survey before = dc_survey_boxes(ctx, set, view, NULL);
    int gain = before.unfit - dc_survey_boxes(ctx, set, &other, NULL).unfit;
    if (gain > before.targets / 20) *view = other;
}

dc_view dc_recipe_view(dc_ctx *ctx, const dc_dataset *train) {
    dc_view view = usual;
    if (!train || !train->image_count) return view;
    view.transform = transform_for(train);

    dc_view other = view;
    other.transform = (dc_transform){.long_side = 1333, .short_side = 800};
    if (view.transform.short_side == usual.transform.short_side)
        adopt_if_better(ctx, train, &view, other);

    other = view;
    other.scales[0] = 4;
    other.scales[other.scale_count++] = 8;
    adopt_if_better(ctx, train, &view, other);

    other = view;
    other.ratio_count = 5;
    for (int i = 0; i < other.ratio_count; i++)
        other.ratios[i] = (const float[]){0.125F, 0.5F, 1, 2, 8}[i];
    adopt_if_better(ctx, train, &view, other);
    return view;
}

dc_recipe_length dc_recipe_length_for(int train_images) {
    int batch_size = DC_MAX(DC_MIN(BATCH_SIZE, train_images), 1);
    int steps = DC_MAX(DC_CEIL_DIV(train_images, batch_size), 1);
    int epochs = DC_MAX(DC_MIN(DC_CEIL_DIV(WANTED_STEPS, steps), MOST_EPOCHS), FEWEST_EPOCHS);
    int period = epochs / VALIDATIONS; /* the last epoch must have one */
    return (dc_recipe_length){batch_size, DC_ROUND_UP(epochs, period), steps, period};
}

static void put_string(FILE *out, const char *before, const char *text) {
    fputs(before, out);
    dc_id_write(out, (dc_id){.text = text});
}

static void put_floats(FILE *out, const char *before, const float *values, int count) {
    fputs(before, out);
    for (int i = 0; i < count; i++) fprintf(out, "%s%g", i ? ", " : "[", values[i]);
    fputc(']', out);
}

/* The least of 255, 1023, 4095, ... that no 16-bit sample passes; 0 if there are none. */
static int white_level_of(const dc_splits *splits) {
    int peak = 0, level = UINT8_MAX;
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (splits->split[role].set) peak = DC_MAX(peak, splits->split[role].set->peak);
    while (level < peak) level = 4 * level + 3;
    return peak ? level : 0;
}

static void put_data(FILE *out, const dc_recipe *r, const dc_view *view, int batch_size) {
    fputs("  \"data\": {", out);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        fprintf(out, "\n    \"%s_ann\": ", dc_split_names[role]);
        put_string(out, "", r->labels[role]);
        fprintf(out, ",\n    \"%s_imgs\": ", dc_split_names[role]);
        put_string(out, "", r->images[role]);
        fputc(',', out);
    }
    fputs("\n    \"classes\": ", out);
    for (int k = 0; k < r->splits->class_count; k++)
        put_string(out, k == 0 ? "[" : k % 6 ? ", " : ",\n      ", r->splits->classes[k].name);
    fputs("],\n", out);
    int white_level = white_level_of(r->splits);
    if (white_level) fprintf(out, "    \"white_level\": %d,\n", white_level);
    if (r->splits->split[DC_TRAIN_SPLIT].set->skip_bad_images)
        fputs("    \"skip_bad_images\": true,\n", out);
    fprintf(out, "    \"batch_size\": %d", batch_size);
    for (int i = 0; i < 2; i++)
        fprintf(out, ",\n    \"%s_transforms\": {\"img_scale\": [%d, %d]}", i ? "test" : "train",
                view->transform.long_side, view->transform.short_side);
    fputs("\n  },\n", out);
}

/* The file's notes and errors came when its type was found. It may be yet to be fetched. */
static void put_widths(FILE *out, const char *pretrained) {
    dc_ctx *quiet = dc_ctx_new();
    dc_resnet_keys keys = quiet ? dc_resnet_in_file(quiet, pretrained) : (dc_resnet_keys){0};
    dc_ctx_free(quiet);
    if (keys.base_channels) fprintf(out, ", \"base_channels\": %d", keys.base_channels);
    if (keys.groups) fprintf(out, ", \"groups\": %d", keys.groups);
    if (keys.base_width) fprintf(out, ", \"base_width\": %d", keys.base_width);
}

static void put_model(FILE *out, const dc_recipe *r, const dc_view *view, int most_boxes) {
    put_string(out, "  \"model\": {\n    \"backbone\": {\"type\": ", r->backbone);
    if (r->pretrained) put_widths(out, r->pretrained);
    put_string(out, ", \"pretrained\": ", r->pretrained ? r->pretrained : "None");
    fputs(r->pretrained ? "},\n" : ", \"frozen_stages\": 0},\n", out);
    /* The base keeps empty proposals in training, as the published benchmark did. */
    fputs("    \"rpn_head\": {\"train_opts\": {\"min_bbox_size\": 0.001}", out);
    if (view->scale_count != usual.scale_count || view->ratio_count != usual.ratio_count) {
        put_floats(out, ",\n      \"anchor_opts\": {\"anchor_scales\": ", view->scales,
                   view->scale_count);
        put_floats(out, ", \"anchor_ratios\": ", view->ratios, view->ratio_count);
        fputc('}', out);
    }
    fputs("},\n", out);
    fprintf(out, "    \"rcnn_head\": {\"num_classes\": %d", r->splits->class_count);
    if (most_boxes > USUAL_DETECTIONS)
        fprintf(out, ", \"test_opts\": {\"max_per_img\": %d}",
                DC_ROUND_UP(most_boxes, USUAL_DETECTIONS));
    fputs("}\n  },\n", out);
}

/* AdamW's steps do not depend on the scale of the pretrained weights, which varies widely. */
static void put_schedule(FILE *out, dc_recipe_length length) {
    enum { MOST_WARMUP_STEPS = 500, LONGEST_LOG_PERIOD = 100 };
    int epochs = length.epochs;
    int64_t steps = (int64_t)epochs * length.steps_per_epoch;
    fprintf(out,
            "  \"optimizer\": {\"type\": \"AdamW\", \"lr\": 0.0001, \"lr_batch_size\": %d, "
            "\"weight_decay\": 0.05, \"norm_weight_decay\": 0},\n"
            "  \"lr_opts\": {\"decay_epochs\": [%d, %d], \"warmup_steps\": %d},\n"
            "  \"total_epochs\": %d,\n  \"val_period\": %d,\n  \"save_ckpt_period\": %d,\n"
            "  \"log_period\": %d",
            BATCH_SIZE, epochs * 2 / 3 + 1, epochs * 11 / 12 + 1,
            (int)DC_MIN(steps / 10, MOST_WARMUP_STEPS), epochs, length.val_period,
            DC_CEIL_DIV(epochs, 3), (int)DC_MIN(DC_CEIL_DIV(steps, LOG_LINES), LONGEST_LOG_PERIOD));
}

char *dc_recipe_text(dc_ctx *ctx, const dc_recipe *recipe) {
    const dc_dataset *train = recipe->splits->split[DC_TRAIN_SPLIT].set;
    dc_view view = dc_recipe_view(ctx, train);
    dc_recipe_length length = dc_recipe_length_for(recipe->train_images);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out) {
        locale_t previous = dc_c_locale_begin();
        fputs("{\n  \"base\": \"" BASE "\",\n", out);
        put_data(out, recipe, &view, length.batch_size);
        put_model(out, recipe, &view, dc_survey_boxes(ctx, train, &view, NULL).most_in_an_image);
        put_schedule(out, length);
        fprintf(out, ",\n  \"seed\": %d\n}\n", (int)recipe->seed);
        dc_c_locale_end(previous);
    }
    if (!out || fclose(out) != 0)
        dc_fail(ctx, DC_ERR_MEMORY, "out of memory while writing a config");
    if (dc_ok(ctx)) return text;
    free(text);
    return NULL;
}
