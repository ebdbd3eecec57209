#include "support/test.h"

#include "base/text/text.h"
#include "io/weight_fixtures.h"

#define open_names(...) open_list((const char *[]){__VA_ARGS__, NULL})

/* Each tensor holds its index in the list. */
static dc_weight_file *open_list(const char *const *names) {
    enum { MOST = 16 };
    dc_host_tensor tensors[MOST];
    float values[MOST];
    int count = 0;
    for (; names[count]; count++) {
        values[count] = (float)count;
        tensors[count] = (dc_host_tensor){.name = names[count], .values = &values[count]};
    }
    static int files; /* the earlier ones are still open, and Wine cannot replace such a file */
    const char *path = test_path("%d/w.pt", files++);
    dc_checkpoint_write(test_ctx(), path, &(dc_checkpoint){.model = tensors, .model_count = count});
    return weight_path_open(path);
}

/* `expected` is a list of name=index. */
static void expect_tensors(dc_weight_file *file, const char *expected) {
    char found[1024] = "";
    test_expect_ok();
    for (int i = 0; i < dc_weight_file_count(file, DC_WEIGHTS_MODEL); i++) {
        const dc_weight *w = dc_weight_file_at(file, DC_WEIGHTS_MODEL, i);
        float value;
        ck_assert_int_eq(dc_weight_file_read(file, w, &value), DC_OK);
        dc_append(found, sizeof found, "%s%s=%g", i ? " " : "", w->name, value);
    }
    ck_assert_str_eq(found, expected);
}

#define BLOCK "layer1.0.conv1.weight"
#define NECK "neck.fpn_convs.0.conv.bias"

START_TEST(moco_gives_its_query_encoder) {
    expect_tensors(open_names("module.queue", "module.encoder_k.conv1.weight",
                              "module.encoder_k." BLOCK, "module.encoder_q.conv1.weight",
                              "module.encoder_q." BLOCK, "module.encoder_q.fc.0.weight"),
                   "backbone.conv1.weight=3 backbone." BLOCK "=4");
    test_expect_text(test_notes(), "under \"encoder_q.\", of 6; passing over \"encoder_k.\"");
}
END_TEST

START_TEST(a_detector_is_found_beside_its_average) {
    expect_tensors(open_names("model_ema.module.backbone." BLOCK, "model_ema.module." NECK,
                              "criterion.weight", "model._orig_mod.backbone." BLOCK,
                              "model._orig_mod." NECK),
                   "backbone." BLOCK "=3 " NECK "=4");
    expect_tensors(
        open_names("backbone._orig_mod." BLOCK, NECK, "ema.backbone." BLOCK, "ema." NECK),
        "backbone." BLOCK "=0 " NECK "=1");
    expect_tensors(open_names("ema_neck_fpn_convs_0_conv_bias", NECK), NECK "=1");
    test_expect_text(test_notes(), "passing over \"ema_\"");
}
END_TEST

START_TEST(an_average_alone_is_the_model) {
    expect_tensors(open_names("ema.conv1.weight", "ema." BLOCK),
                   "backbone.conv1.weight=0 backbone." BLOCK "=1");
}
END_TEST

START_TEST(a_resnet_is_found_within_other_models) {
    expect_tensors(open_names("net.backbone." BLOCK, "net.head.weight"),
                   "backbone." BLOCK "=0 head.weight=1");
    expect_tensors(open_names("backbone.0.weight", "backbone.4.0.conv1.weight", "head.0.weight"),
                   "backbone.conv1.weight=0 backbone." BLOCK "=1");
    expect_tensors(open_names("model.resnet.embedder.embedder.convolution.weight"),
                   "backbone.conv1.weight=0");
    expect_tensors(open_names("module.layer4.0.conv1.weight", "module.prototypes.weight"),
                   "backbone.layer4.0.conv1.weight=0");
}
END_TEST

START_TEST(a_registered_backbone_may_hold_a_resnet) {
    expect_tensors(open_names("backbone.trunk." BLOCK, NECK),
                   "backbone.trunk." BLOCK "=0 " NECK "=1");
    expect_tensors(open_names("backbone.trunk." BLOCK), "backbone.trunk." BLOCK "=0");
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(two_models_of_equal_standing_are_named) {
    ck_assert_ptr_null(open_names("student." BLOCK, "teacher." BLOCK));
    test_expect_error("2 models, under the prefixes \"student.\", \"teacher.\"");
}
END_TEST

TEST_SUITE(wrappers, moco_gives_its_query_encoder, a_detector_is_found_beside_its_average,
           an_average_alone_is_the_model, a_resnet_is_found_within_other_models,
           a_registered_backbone_may_hold_a_resnet, two_models_of_equal_standing_are_named)
