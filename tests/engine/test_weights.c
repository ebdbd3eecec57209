/* Between a model and its files. */
#include "tiny.h"

#include <math.h>

#include "base/os/file.h"
#include "engine/setup/weights.h"
#include "nn/state/state.h"

static dc_model *drawn(uint64_t seed, const char *override) {
    dc_model *model = tiny_setup(override)->model;
    dc_weights_initialise(model, seed);
    return model;
}

static const char *save(const dc_model *model) {
    dc_module_save(model->root, NULL, test_path("w.pt"), (dc_checkpoint_meta){.config = "{}"});
    test_expect_ok();
    return test_path("w.pt");
}

static dc_model *loaded(const char *path, const char *override) {
    dc_model *model = tiny_setup(override)->model;
    dc_weight_file *file;
    if (dc_weight_file_open(test_ctx(), &file, path) == DC_OK) dc_weights_load(model, file, path);
    dc_weight_file_free(file);
    return model;
}

static const char *pretrained(const char *path) {
    char *text = test_alloc(DC_PATH_SIZE, 1);
    dc_path(test_ctx(), text, "model.backbone.pretrained=%s", path);
    return text;
}

START_TEST(a_saved_model_loads_bit_for_bit) {
    const dc_model *model = drawn(1, NULL);
    ck_assert(tiny_values_agree(model, loaded(save(model), NULL), ""));
    ck_assert(!tiny_values_agree(model, drawn(2, NULL), ""));
}
END_TEST

START_TEST(a_detector_given_as_the_backbone_gives_only_that) {
    const dc_model *source = drawn(1, NULL), *fresh = drawn(2, NULL);
    const dc_model *model = drawn(2, pretrained(save(source)));
    ck_assert(tiny_values_agree(model, source, "backbone."));
    ck_assert(tiny_values_agree(model, fresh, "neck."));
    ck_assert(tiny_values_agree(model, fresh, "r")); /* both heads */
}
END_TEST

START_TEST(a_file_for_another_model_is_refused) {
    const char *path = save(drawn(1, NULL));
    loaded(path, "model.rcnn_head.num_classes=5");
    test_expect_error("classes");
    loaded(path, "model.neck.out_channels=8");
    test_expect_error("is 16x8x1x1, but the config's model needs 8x8x1x1");
    loaded(path, "model.backbone.type=resnet34");
    test_expect_error("has no backbone.layer1.2.conv1.weight");
    drawn(1, pretrained(save(drawn(1, "model.backbone.type=resnet34"))));
    test_expect_error(
        "holds backbone.layer1.2.conv1.weight, which the config's model does not have");
    loaded("tests/fixtures/weights/resnet_wrapped.pt", NULL);
    test_expect_error("backbone");
}
END_TEST

START_TEST(a_value_that_is_not_finite_is_refused) {
    const dc_model *model = drawn(1, NULL);
    dc_parameter first = model->parameters.items[0];
    first.initialiser = dc_filled(NAN);
    dc_parameter_initialise(&first, 0);
    loaded(save(model), NULL);
    test_expect_error("backbone.conv1.weight holds a value that is not finite");
}
END_TEST

TEST_SUITE(weights, a_saved_model_loads_bit_for_bit,
           a_detector_given_as_the_backbone_gives_only_that, a_file_for_another_model_is_refused,
           a_value_that_is_not_finite_is_refused)
