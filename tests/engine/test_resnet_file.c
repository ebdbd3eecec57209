#include "support/test.h"

#include "base/text/text.h"
#include "engine/setup/backbone_file.h"
#include "io/weights/checkpoint.h"

enum { MOST_TENSORS = 256, NAME_SIZE = 64 };

/* As torchvision builds one, apart from the tensors that tell nothing. */
typedef struct {
    int blocks[4], base, width, groups; /* no width means basic blocks */
    const char *extra;
} layout;

static dc_host_tensor conv(int stage, int block, int index, int out, int in, int kernel) {
    char *name = test_alloc(NAME_SIZE, 1);
    if (stage) dc_append(name, NAME_SIZE, "layer%d.%d.", stage, block);
    dc_append(name, NAME_SIZE, "conv%d.weight", index);
    return (dc_host_tensor){name,
                            4,
                            {out, in, kernel, kernel},
                            .values =
                                test_alloc((size_t)out * in * kernel * kernel, sizeof(float))};
}

static dc_resnet_keys recognise(layout l) {
    static const float one = 1;
    dc_host_tensor *t = test_alloc(MOST_TENSORS, sizeof *t);
    int count = 0, in = l.base;
    t[count++] = conv(0, 0, 1, l.base, 3, 7);
    t[count++] = (dc_host_tensor){"bn1.running_var", .values = &one};
    if (l.extra) t[count++] = (dc_host_tensor){l.extra, .values = &one};
    for (int s = 0; s < 4; s++) {
        int width = (l.width ? l.width : l.base) << s, out = l.base * (l.width ? 4 : 1) << s;
        for (int b = 0; b < l.blocks[s]; b++, in = out) {
            t[count++] = conv(s + 1, b, 1, width, in, l.width ? 1 : 3);
            t[count++] = conv(s + 1, b, 2, width, width / l.groups, 3);
            if (l.width) t[count++] = conv(s + 1, b, 3, out, width, 1);
        }
    }
    dc_safetensors_write(test_ctx(), test_path("w"),
                         &(dc_checkpoint){.model = t, .model_count = count});
    return dc_resnet_in_file(test_ctx(), test_path("w"));
}

START_TEST(each_type_is_told_from_the_others) {
    const struct {
        layout layout;
        dc_resnet_keys keys;
    } cases[] = {
        {{{2, 2, 2, 2}, 64, 0, 1, "fc.bias"}, {"resnet18", 0, 0, 0}},
        {{{3, 4, 6, 3}, 4, 0, 1, NULL}, {"resnet34", 4, 0, 0}},
        {{{3, 4, 6, 3}, 4, 4, 1, NULL}, {"resnet50", 4, 0, 0}},
        {{{3, 4, 23, 3}, 4, 4, 1, NULL}, {"resnet101", 4, 0, 0}},
        {{{3, 8, 36, 3}, 4, 4, 1, NULL}, {"resnet152", 4, 0, 0}},
        {{{3, 4, 6, 3}, 4, 128, 32, NULL}, {"resnext50", 4, 0, 0}},
        {{{3, 4, 23, 3}, 4, 128, 32, NULL}, {"resnext101", 4, 0, 4}},
        {{{3, 4, 23, 3}, 4, 16, 2, NULL}, {"resnext101", 4, 2, 0}},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        dc_resnet_keys keys = recognise(cases[i].layout);
        test_expect_ok();
        ck_assert_str_eq(keys.type, cases[i].keys.type);
        ck_assert_int_eq(keys.base_channels, cases[i].keys.base_channels);
        ck_assert_int_eq(keys.groups, cases[i].keys.groups);
        ck_assert_int_eq(keys.base_width, cases[i].keys.base_width);
    }
}
END_TEST

START_TEST(what_we_cannot_build_is_refused_with_the_reason) {
    const struct {
        layout layout;
        const char *reason;
    } cases[] = {
        {{{3, 4, 6, 3}, 4, 8, 1, NULL}, "it is a wide ResNet"},
        {{{2, 2, 2, 2}, 4, 4, 1, NULL}, "2, 2, 2 and 2 bottleneck blocks"},
        {{{3, 8, 36, 3}, 4, 8, 2, NULL}, "3, 8, 36 and 3 grouped blocks"},
        {{{3, 4, 6, 3}, 4, 4, 1, "layer1.0.se.fc1.weight"}, "its layer1.0.se.fc1.weight"},
        {{{0}, 4, 4, 1, NULL}, "its tensors have other names"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_ptr_null(recognise(cases[i].layout).type);
        test_expect_error(cases[i].reason);
    }
}
END_TEST

TEST_SUITE(resnet_file, each_type_is_told_from_the_others,
           what_we_cannot_build_is_refused_with_the_reason)
