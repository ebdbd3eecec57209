#include "engine/infer/calibration.h"

#include <math.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "data/dataset/tiles.h"
#include "engine/infer/histogram_kernels.h"
#include "engine/run/runner.h"
#include "export/precision.h"
#include "nn/conv/quantized/quantized.h"
#include "nn/matmul/matmul_kernels.h"
#include "nn/pool/resample.h"

/* Of the size of a layer's input. fp8's error is about 0.027, whatever the values are. */
static const double most_error = 0.04;

typedef struct {
    const dc_model *model;
    dc_histogram **inputs; /* on the device, by the place of a layer's weight; or NULL */
} calibration;

void dc_count_magnitudes_cpu(const dc_launch *k) {
    dc_histogram *h = *(dc_histogram *const *)k->attrs;
    for (int64_t i = dc_spec_count(k->in_spec[0]) - 1; i >= 0; i--)
        h->counts[dc_bin_of(dc_load_float(k->in[0], k->in_spec[0].dtype, i))]++;
}

/* A strided 1x1 layer is measured on the whole map, so that it can share the bytes of the others
 * that read it. */
static dc_tensor *input_of(const dc_node *conv) {
    dc_tensor *x = conv->in[DC_PRODUCT_FIRST];
    return x->maker && x->maker->op == &dc_subsample_op ? x->maker->in[0] : x;
}

/* A layer that serves several levels has one histogram for all. */
static dc_boxes record(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rate) {
    static const dc_op op = {.name = "observe", DC_KERNELS(dc_count_magnitudes)};
    calibration *c = user;
    (void)rate;
    dc_enable_grad(t, false);
    dc_model_detect(c->model, t, scene);
    const dc_node *node;
    for (int i = 0; dc_tape_ok(t) && (node = dc_tape_node(t, i)); i++) {
        const dc_parameter *weight = dc_quantized_weight(c->model, t, node, scene->images);
        if (!weight) continue;
        dc_histogram **h = &c->inputs[weight - c->model->parameters.items];
        if (!*h && (*h = dc_device_alloc(dc_tape_device(t), sizeof **h)))
            dc_device_fill(dc_tape_device(t), *h, 0, sizeof **h);
        dc_keep(dc_record(t, &op, DC_SPEC(DC_F32, 1), DC_INPUTS(input_of(node)),
                          (dc_attrs){h, sizeof(dc_histogram *)}));
    }
    return (dc_boxes){0};
}

static void observe_set(const dc_setup *setup, const dc_dataset *set, int most, calibration *c) {
    dc_ctx *ctx = setup->ctx;
    const dc_split_settings *test = &setup->settings.test;
    const int count = DC_MIN(most, set->image_count);
    if (!count) dc_fail(ctx, DC_ERR_DATA, "%s has no images to measure on", set->source);
    int *indices = dc_alloc(ctx, DC_MAX(count, 1), sizeof *indices);
    for (int i = 0; indices && i < count; i++)
        indices[i] = (int)((int64_t)i * set->image_count / count);
    const dc_loader_options loading = {.indices = indices,
                                       .count = count,
                                       .batch_size = 1,
                                       .transform = test->transform,
                                       .skip_masks = true};
    dc_runner *runner = dc_runner_new(setup->device, &(dc_runner_options){
                                                         .batch_size = 1,
                                                         .image_bytes = dc_largest_image(set),
                                                         .normalisation = test->normalisation,
                                                         .record = record,
                                                         .user = c,
                                                     });
    dc_loader *loader = NULL;
    dc_batch batch;
    if (runner && dc_loader_new(ctx, &loader, set, &loading) == DC_OK)
        while (dc_ok(ctx) && dc_loader_next(ctx, loader, &batch)) dc_runner_step(runner, batch, 0);
    dc_loader_free(loader);
    dc_runner_free(runner);
    free(indices);
}

static void observe_tiles(const dc_setup *setup, const dc_dataset *set, int most, calibration *c) {
    const dc_settings *s = &setup->settings;
    dc_selection chosen = {0};
    dc_dataset *tiles = dc_dataset_select_training(setup->ctx, set, s->keep_empty, &chosen) == DC_OK
                            ? dc_tiles_new(setup->ctx, set, &chosen, &s->tiling, s->keep_empty)
                            : NULL;
    if (tiles) observe_set(setup, tiles, most, c);
    dc_tiles_free(tiles);
    free(chosen.indices);
}

static double bin_start(int bin) {
    return dc_float_of_bits((uint32_t)bin << DC_BIN_SHIFT);
}

/* The error that int8 makes, over the size of the values, if it reaches up to the end of a bin.
 * Larger values are cut, and the smallest become 0. */
static double error_up_to(const dc_histogram *h, int last) {
    const double limit = bin_start(last + 1), step = limit / DC_INT8_MOST;
    double misses = 0, sizes = 0;
    for (int bin = 1; bin < DC_FINITE_BINS - 1; bin++) {
        if (!h->counts[bin]) continue;
        const double x = (bin_start(bin) + bin_start(bin + 1)) / 2;
        const double miss = bin > last ? x - limit : x < step / 2 ? x : step / sqrt(12);
        misses += (double)h->counts[bin] * miss * miss;
        sizes += (double)h->counts[bin] * x * x;
    }
    return sqrt(misses / sizes);
}

typedef struct {
    double scale; /* NaN if a value was not finite */
    double error; /* 0 in fp8 */
} choice;

/* fp8 has range to spare, so it leaves room for values twice as large as any that were seen. A
 * layer that saw only zeros may have any scale. */
static choice best_scale(const dc_histogram *h, dc_byte_format format) {
    choice best = {1, 0};
    for (int bin = 1, tried = 0; bin < DC_BINS; bin++) {
        if (!h->counts[bin]) continue;
        if (bin >= DC_FINITE_BINS - 1) return (choice){NAN, 0};
        const choice c = format == DC_FP8
                             ? (choice){2 * bin_start(bin + 1) / DC_FP8_MOST, 0}
                             : (choice){bin_start(bin + 1) / DC_INT8_MOST, error_up_to(h, bin)};
        if (!tried++ || c.error <= best.error) best = c;
    }
    best.scale = fmin(fmax(best.scale, 1e-20), 1e20);
    return best;
}

static bool is_kept(const char *const *patterns, const char *name) {
    while (patterns && *patterns && !dc_wildcard_matches(*patterns, name)) patterns++;
    return patterns && *patterns;
}

/* Returns false for want of memory. */
static bool add_scales(const dc_setup *setup, const calibration *c, dc_calibration_options o,
                       cJSON *scales) {
    dc_ctx *ctx = setup->ctx;
    dc_histogram *h = dc_alloc(ctx, 1, sizeof *h);
    bool whole = scales && h;
    for (int i = 0; whole && i < c->model->parameters.count; i++) {
        const char *name = c->model->parameters.items[i].name;
        if (!c->inputs[i] || is_kept(o.kept, name)) continue;
        dc_device_copy(setup->device, h, c->inputs[i], sizeof *h);
        dc_device_wait(setup->device);
        const choice best = best_scale(h, o.format);
        if (isnan(best.scale))
            dc_fail(ctx, DC_ERR_DATA, "the input of %s is not finite, so it has no scale", name);
        if (best.error <= most_error)
            whole = cJSON_AddNumberToObject(scales, name, best.scale);
        else
            dc_note(ctx, "%s stays in floats, as int8 would change its input by %.1f%%", name,
                    100 * best.error);
    }
    free(h);
    return whole;
}

static char *config_with_scales(const dc_setup *setup, const calibration *c,
                                dc_calibration_options o) {
    dc_ctx *ctx = setup->ctx;
    const char *text = dc_config_text(setup->config);
    cJSON *root = dc_json_parse(ctx, setup->config_path, text, strlen(text));
    cJSON_DeleteItemFromObjectCaseSensitive(root, "quantization");
    cJSON *section = cJSON_AddObjectToObject(root, "quantization");
    const bool whole =
        cJSON_AddStringToObject(section, "precision", dc_byte_format_names[o.format - DC_FP8]) &&
        add_scales(setup, c, o, cJSON_AddObjectToObject(section, "scales"));
    char *result = whole && dc_ok(ctx) ? cJSON_PrintUnformatted(root) : NULL;
    if (!result) dc_fail(ctx, DC_ERR_MEMORY, "out of memory");
    cJSON_Delete(root);
    return result;
}

char *dc_calibrate(const dc_setup *setup, const dc_dataset *set, dc_calibration_options options) {
    const int count = setup->model->parameters.count;
    for (const char *const *pattern = options.kept; pattern && *pattern; pattern++)
        if (!dc_module_has_match(setup->model->root, *pattern))
            dc_fail(setup->ctx, DC_ERR_USAGE,
                    "no weight's name matches \"%s\"; a * stands for any text, as in \"neck.*\"",
                    *pattern);
    calibration c = {setup->model, dc_alloc(setup->ctx, count, sizeof(dc_histogram *))};
    if (!c.inputs) return NULL;
    if (dc_ok(setup->ctx))
        (dc_has_tiles(&setup->settings.tiling) ? observe_tiles
                                               : observe_set)(setup, set, options.most_images, &c);
    char *text = dc_ok(setup->ctx) ? config_with_scales(setup, &c, options) : NULL;
    for (int i = 0; i < count; i++) dc_device_free(setup->device, c.inputs[i], sizeof **c.inputs);
    free(c.inputs);
    return text;
}
