#include "engine/infer/calibration.h"

#include <math.h>
#include <stdlib.h>

#include "data/dataset/tiles.h"
#include "engine/run/runner.h"
#include "export/precision.h"
#include "nn/matmul/matmul_kernels.h"

/* A value's bin is its exponent and the first five bits of its fraction, so one pass serves,
 * whatever the range turns out to be. Infinity and NaN have the bins from FINITE_BINS on. */
enum { BIN_SHIFT = 18, BINS = 1 << (31 - BIN_SHIFT), FINITE_BINS = 0x7F800000 >> BIN_SHIFT };

typedef struct {
    int64_t counts[BINS];
} histogram;

typedef struct {
    const dc_model *model;
    histogram **inputs; /* by the place of a layer's weight among the parameters; or NULL */
    dc_pool pool;
} calibration;

static void observe_cpu(const dc_launch *k) {
    histogram *h = *(histogram *const *)k->attrs;
    const float *x = k->in[0];
    for (int64_t i = dc_spec_count(k->in_spec[0]) - 1; i >= 0; i--)
        h->counts[(dc_float_bits(x[i]) & INT32_MAX) >> BIN_SHIFT]++;
}

/* A layer that serves several levels has one histogram for all. */
static dc_boxes record(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rate) {
    static const dc_op op = {.name = "observe", .cpu = observe_cpu};
    calibration *c = user;
    (void)rate;
    dc_enable_grad(t, false);
    dc_model_detect(c->model, t, scene);
    const dc_node *node;
    for (int i = 0; dc_tape_ok(t) && (node = dc_tape_node(t, i)); i++) {
        const dc_parameter *weight = dc_quantized_weight(c->model, t, node, scene->images);
        if (!weight) continue;
        histogram **h = &c->inputs[weight - c->model->parameters.items];
        if (!*h) *h = dc_pool_alloc(dc_tape_device(t)->ctx, &c->pool, 1, sizeof **h);
        dc_keep(dc_record(t, &op, DC_SPEC(DC_F32, 1), DC_INPUTS(node->in[DC_PRODUCT_FIRST]),
                          (dc_attrs){h, sizeof(histogram *)}));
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
    return dc_float_of_bits((uint32_t)bin << BIN_SHIFT);
}

/* The squared error that int8 makes, if it reaches up to the end of a bin. Larger values are cut,
 * and the smallest become 0. */
static double error_up_to(const histogram *h, int last) {
    const double limit = bin_start(last + 1), step = limit / DC_INT8_MOST;
    double sum = 0;
    for (int bin = 1; bin < FINITE_BINS - 1; bin++) {
        if (!h->counts[bin]) continue;
        const double x = (bin_start(bin) + bin_start(bin + 1)) / 2;
        const double miss = bin > last ? x - limit : x < step / 2 ? x : step / sqrt(12);
        sum += (double)h->counts[bin] * miss * miss;
    }
    return sum;
}

/* NaN if a value was not finite. A layer that saw only zeros may have any scale. */
static double best_scale(const histogram *h) {
    double scale = 1, least = INFINITY;
    for (int bin = 1; bin < BINS; bin++) {
        if (!h->counts[bin]) continue;
        if (bin >= FINITE_BINS - 1) return NAN;
        const double error = error_up_to(h, bin);
        if (error < least) scale = bin_start(bin + 1) / DC_INT8_MOST;
        least = fmin(least, error);
    }
    return fmin(fmax(scale, 1e-20), 1e20);
}

static char *config_with_scales(const dc_setup *setup, const calibration *c) {
    dc_ctx *ctx = setup->ctx;
    const char *text = dc_config_text(setup->config);
    cJSON *root = dc_json_parse(ctx, setup->config_path, text, strlen(text));
    cJSON_DeleteItemFromObjectCaseSensitive(root, "int8_scales");
    cJSON *scales = cJSON_AddObjectToObject(root, "int8_scales");
    bool whole = scales;
    for (int i = 0; whole && i < c->model->parameters.count; i++) {
        if (!c->inputs[i]) continue;
        const char *name = c->model->parameters.items[i].name;
        const double scale = best_scale(c->inputs[i]);
        if (isnan(scale))
            dc_fail(ctx, DC_ERR_DATA, "the input of %s is not finite, so it has no scale", name);
        whole = cJSON_AddNumberToObject(scales, name, scale);
    }
    char *result = whole && dc_ok(ctx) ? cJSON_PrintUnformatted(root) : NULL;
    if (!result) dc_fail(ctx, DC_ERR_MEMORY, "out of memory");
    cJSON_Delete(root);
    return result;
}

char *dc_calibrate(const dc_setup *setup, const dc_dataset *set, int most) {
    calibration c = {.model = setup->model};
    c.inputs = dc_pool_alloc(setup->ctx, &c.pool, c.model->parameters.count, sizeof(histogram *));
    if (c.inputs)
        (dc_has_tiles(&setup->settings.tiling) ? observe_tiles : observe_set)(setup, set, most, &c);
    char *text = c.inputs && dc_ok(setup->ctx) ? config_with_scales(setup, &c) : NULL;
    dc_pool_release(&c.pool);
    return text;
}
