/* DINOv2 and the simple feature pyramid, against what tools/oracles/dinov2.py recorded. */
#include "autograd/oracle.h"
#include "engine/tiny.h"

#include <math.h>

#include "autograd/ops/ops.h"
#include "base/text/text.h"
#include "engine/setup/weights.h"

enum { BATCH = 2, STRIDE = 23, BLOCKS = 3 };

#define WEIGHTS ORACLE_FOLDER "dinov2_weights.safetensors"
#define KEYS(...) ((const char *[]){__VA_ARGS__, NULL})

static const char config_text[] =
    "{\"backbone\": {\"type\": \"dinov2_small\", \"pretrained\": \"" WEIGHTS "\", "
    "\"embed_dims\": 32, \"num_layers\": 3, \"num_heads\": 2, \"position_grid\": 5}}";

typedef struct {
    dc_config *config;
    dc_model model;
    dc_backbone backbone;
    dc_neck neck; /* if the config has one */
    dc_tape *tape;
} trunk;

static void release(void *argument) {
    trunk *m = argument;
    dc_tape_free(m->tape);
    dc_parameters_release(&m->model.parameters);
    dc_config_free(m->config);
}

/* It leaves any error in the context. */
static trunk *build(dc_precision precision, const char *const *keys) {
    dc_device *device = test_device_at(precision);
    trunk *m = test_defer(release, test_alloc(1, sizeof *m));
    int count = 0;
    while (keys[count]) count++;
    ck_assert_int_eq(dc_config_open_text(test_ctx(), &m->config, "tiny", config_text, keys, count),
                     DC_OK);
    m->tape = dc_tape_new(device);
    m->model.parameters = (dc_parameters){device, .of_detector = true};
    m->model.root = dc_module_root(&m->model.parameters);
    const dc_builder b = {m->config, m->model.root, &m->model.facts};
    dc_pyramid_spec spec = {0};
    m->backbone = dc_build_backbone(dc_scope(dc_section(b, "backbone"), "backbone"), &spec);
    if (dc_config_has(m->config, "neck"))
        m->neck = dc_build_neck(dc_scope(dc_section(b, "neck"), "neck"), &spec);
    if (dc_config_finish(m->config) == DC_OK) dc_weights_initialise(&m->model, 0);
    return m;
}

static dc_tensor *pattern(dc_tape *t, dc_spec spec) {
    float *values = test_alloc(dc_spec_count(spec), sizeof *values);
    for (int64_t i = 0; i < dc_spec_count(spec); i++)
        values[i] = (float)((i * i * 31 + i * 7) % 1021 % 257) / 128 - 1;
    return test_input(t, dc_spec_as(spec, DC_F32), values);
}

/* The images come as a detector's do: padded, and in the features' type. */
static dc_pyramid run(const trunk *m, int batch, int height, int width) {
    dc_tape *t = m->tape;
    const dc_device *device = dc_tape_device(t);
    dc_tensor *images = dc_rearrange(t, pattern(t, DC_SPEC(DC_F32, batch, height, width, 3)), NULL,
                                     DC_SPEC(dc_feature_dtype(device), batch, height, width,
                                             DC_ROUND_UP(3, device->channel_multiple)));
    dc_pyramid y = m->backbone.is->forward(m->backbone.self, t, images);
    return m->neck.is ? m->neck.is->forward(m->neck.self, t, y) : y;
}

static void differentiate(dc_tape *t, dc_pyramid y) {
    dc_tensor *loss = dc_constant(t, 0);
    for (int i = 0; i < y.count; i++) {
        dc_tensor *terms = dc_mul(t, y.level[i], pattern(t, y.level[i]->spec));
        loss = dc_add(t, loss, dc_sum(t, terms, DC_ALL_AXES, false));
    }
    dc_backward(t, loss);
}

/* The error's length, as a share of the expected values' or of `least`. */
static void expect_close(const float *values, int stride, test_argument expected, double share,
                         double least, const char *name) {
    double error = 0, length = 0;
    for (int64_t i = 0; i < dc_spec_count(expected.spec); i++) {
        error += pow(values[i * stride] - expected.values[i], 2);
        length += pow(expected.values[i], 2);
    }
    const double found = sqrt(error) / fmax(sqrt(length), least);
    ck_assert_msg(found <= share, "%s is off by %g of its length, more than %g", name, found,
                  share);
}

static void expect_maps(const trunk *m, dc_weight_file *file, const char *name, dc_pyramid y,
                        double share) {
    test_expect_ok();
    ck_assert_ptr_null(oracle_tensor(file, "%s.%d", name, y.count).values);
    for (int i = 0; i < y.count; i++) {
        test_argument expected = oracle_tensor(file, "%s.%d", name, i);
        dc_dtype features = dc_feature_dtype(dc_tape_device(m->tape));
        ck_assert(dc_spec_equal(y.level[i]->spec, dc_spec_as(expected.spec, features)));
        expect_close(test_read(m->tape, y.level[i]), 1, expected, share, 0, name);
    }
}

/* Returns how many it compared. A key's bias has a gradient of 0, but for rounding. */
static int expect_gradients(const trunk *m, dc_weight_file *file, const char *name, double share) {
    int count = 0;
    DC_EACH_PARAMETER(p, m->model.root) {
        test_argument expected = oracle_tensor(file, "%s.%s", name, p->name);
        if (!expected.values || !dc_entry_trains(p->entry)) continue;
        float *values = test_alloc(dc_spec_count(p->spec), sizeof *values);
        dc_parameter_unpack(p, test_read(m->tape, dc_grad(dc_entry_tensor(m->tape, p->entry))),
                            values);
        expect_close(values, STRIDE, expected, share, 10, p->name);
        count++;
    }
    return count;
}

static void load_neck(trunk *m, dc_weight_file *file) {
    DC_EACH_PARAMETER(p, m->model.root) {
        if (!dc_starts_with(p->name, "neck.")) continue;
        test_argument stored = oracle_tensor(file, "%s", p->name);
        ck_assert_msg(dc_spec_equal(stored.spec, p->spec), "%s has another shape", p->name);
        dc_parameter_write(p, &p->entry->values, stored.values);
    }
    dc_parameters_refresh(&m->model.parameters);
}

/* In each precision, both as it detects and as it trains. */
static void expect_case(const char *name, const char *const *keys, int height, int width,
                        int gradients) {
    static const struct {
        dc_precision precision;
        double maps, gradients;
    } shares[] = {{DC_PRECISION_FP32, 1e-5, 1e-4},
                  {DC_PRECISION_FP16, 5e-3, 0.1},
                  {DC_PRECISION_BF16, 4e-2, 0.3}};
    dc_weight_file *file = oracle_open(ORACLE_FOLDER "dinov2.safetensors");
    for (int i = 0; i < DC_COUNT(shares); i++) {
        trunk *m = build(shares[i].precision, keys);
        test_expect_ok();
        load_neck(m, file);
        dc_enable_grad(m->tape, false);
        expect_maps(m, file, name, run(m, BATCH, height, width), shares[i].maps);
        ck_assert_int_eq(dc_tape_flush(m->tape), DC_OK);
        dc_enable_grad(m->tape, true);
        dc_pyramid y = run(m, BATCH, height, width);
        differentiate(m->tape, y);
        expect_maps(m, file, name, y, shares[i].maps);
        ck_assert_int_eq(expect_gradients(m, file, name, shares[i].gradients), gradients);
    }
}

enum { OF_EMBEDDINGS = 4, OF_BLOCK = 18, OF_NORM = 2, OF_NECK = 32 };
enum { OF_BACKBONE = OF_EMBEDDINGS + BLOCKS * OF_BLOCK + OF_NORM };

START_TEST(features_and_gradients_are_those_of_transformers) {
    expect_case("plain", KEYS("backbone.out_indices=[0,2]"), 42, 98, OF_BACKBONE);
}
END_TEST

START_TEST(windows_are_those_of_rfdetr) {
    expect_case("windows",
                KEYS("backbone.out_indices=[1,2]", "backbone.num_windows=2",
                     "backbone.global_blocks=[1]", "backbone.position_antialias=true"),
                56, 84, OF_BACKBONE);
}
END_TEST

START_TEST(a_pyramid_on_larger_patches_is_that_of_pytorch) {
    expect_case("pyramid",
                KEYS("backbone.out_indices=[1,2]", "backbone.patch_size=16", "neck.type=SimpleFPN",
                     "neck.out_channels=8", "neck.num_outs=5"),
                64, 96, OF_BACKBONE - 1 + OF_NECK);
}
END_TEST

START_TEST(freezing_leaves_the_other_gradients_as_they_are) {
    expect_case("plain", KEYS("backbone.out_indices=[0,2]", "backbone.frozen_stages=2"), 42, 98,
                OF_BLOCK + OF_NORM);
}
END_TEST

/* With all but the last block frozen, an image has four fates: each of two branches is dropped, or
 * doubled. */
START_TEST(drop_path_takes_whole_images_in_training_alone) {
    enum { IMAGES = 48, SIDE = 28, MAP = 2 * 2 * 32 };
    trunk *m = build(DC_PRECISION_FP32, KEYS("backbone.frozen_stages=2", "backbone.num_windows=2",
                                             "backbone.drop_path_rate=0.5"));
    dc_tape *t = m->tape;
    for (int training = 0; training < 2; training++) {
        dc_enable_grad(t, training);
        dc_tensor *images = dc_expand(t, pattern(t, DC_SPEC(DC_F32, 1, SIDE, SIDE, 3)),
                                      DC_SHAPE(IMAGES, SIDE, SIDE, 3));
        const float *maps =
            test_read(t, m->backbone.is->forward(m->backbone.self, t, images).level[0]);
        int fates = 0;
        for (int i = 0; i < IMAGES; i++) {
            bool is_new = true;
            for (int j = 0; j < i; j++) {
                float distance = 0;
                for (int k = 0; k < MAP; k++)
                    distance += fabsf(maps[i * MAP + k] - maps[j * MAP + k]);
                is_new &= distance > 0.01f;
            }
            fates += is_new;
        }
        ck_assert_int_eq(fates, training ? 4 : 1);
    }
}
END_TEST

#define TINY_DINOV2                                                                                \
    "model.backbone={\"type\": \"dinov2_small\", \"base_channels\": null, \"embed_dims\": 32, "    \
    "\"num_layers\": 3, \"num_heads\": 2, \"position_grid\": 5, \"patch_size\": 16}",              \
        "model.neck.type=SimpleFPN"

static void free_optimizer(void *o) {
    dc_optimizer_free(o);
}

START_TEST(the_rate_decays_block_by_block) {
    static const struct {
        const char *name;
        float factor;
    } expected[] = {{"backbone.embeddings.cls_token", 0.0625f},
                    {"backbone.embeddings.patch_embeddings.projection.weight", 0.0625f},
                    {"backbone.encoder.layer.0.attention.attention.key.weight", 0.125f},
                    {"backbone.encoder.layer.1.norm1.weight", 0.25f},
                    {"backbone.encoder.layer.2.layer_scale2.lambda1", 0.5f},
                    {"backbone.layernorm.bias", 0.5f},
                    {"neck.fpn2.0.weight", 1}};
    const dc_setup *setup = tiny_setup(TINY_DINOV2, "optimizer.layer_decay=0.5");
    const dc_optimizer *o = test_defer(free_optimizer, dc_setup_new_optimizer(setup));
    test_expect_ok();
    for (int i = 0; i < DC_COUNT(expected); i++) {
        const dc_parameter *p = dc_parameters_find(&setup->model->parameters, expected[i].name);
        ck_assert_float_eq(o->states[p->entry->index].group.rate_factor, expected[i].factor);
    }
}
END_TEST

START_TEST(what_cannot_work_is_refused) {
    static const char *const cases[][2] = {
        {"backbone.embed_dims=36", "a multiple of 8"},
        {"backbone.num_heads=3", "3 heads cannot share 32 channels"},
        {"backbone.out_indices=[1,1]", "above the one before"},
        {"backbone.out_indices=[3]", "out_indices"},
        {"backbone.global_blocks=[3]", "global_blocks"},
        {"backbone.num_layers=2", "holds backbone.encoder.layer.2."},
        {"backbone.num_layers=4", "has no backbone.encoder.layer.3."},
        {"backbone.embed_dims=16", "is 1x1x32, but the config's model needs 1x1x16"},
        {"neck={\"type\": \"SimpleFPN\", \"out_channels\": 12, \"num_outs\": 4}",
         "a multiple of 8"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        build(DC_PRECISION_FP32, KEYS(cases[i][0]));
        test_expect_error(cases[i][1]);
    }
    run(build(DC_PRECISION_FP32, KEYS("backbone.num_windows=2")), 1, 28, 42);
    test_expect_error("multiples of 28, not 42 and 28");
}
END_TEST

TEST_SUITE(dinov2, features_and_gradients_are_those_of_transformers, windows_are_those_of_rfdetr,
           a_pyramid_on_larger_patches_is_that_of_pytorch,
           freezing_leaves_the_other_gradients_as_they_are,
           drop_path_takes_whole_images_in_training_alone, the_rate_decays_block_by_block,
           what_cannot_work_is_refused)
