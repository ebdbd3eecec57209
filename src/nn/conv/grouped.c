#include "nn/conv/grouped.h"

#include "autograd/op.h"
#include "nn/conv/grouped_kernels.h"

enum { LEAST_MERGED = 32 };

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "merge_groups_grad", DC_KERNELS(dc_merge_groups)};
    dc_group_merge b = DC_ATTRS_AS(dc_group_merge, node);
    b.backward = true;
    dc_add_grad(t, node->in[0], dc_record(t, &op, node->in[0]->spec, DC_INPUTS(dy), DC_ATTRS(b)));
}

static const dc_op op = {.name = "merge_groups", DC_KERNELS(dc_merge_groups), .backward = backward};

/* Where no narrower one divides the channels, all are merged into one. */
static int merged_width(int channels, int width, int multiple) {
    for (int merged = DC_ROUND_UP(LEAST_MERGED, width); merged < channels; merged += width)
        if (merged % multiple == 0 && channels % merged == 0) return merged;
    return channels;
}

dc_tensor *dc_grouped_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, int width,
                           dc_conv_options options) {
    const int *w = weight->spec.dim, multiple = dc_tape_device(t)->channel_multiple;
    if (!dc_expect(t, &op, width > 0 && options.groups > 0, "the groups must not be empty"))
        return dc_placeholder(t);
    int channels = DC_ROUND_UP(options.groups * width, multiple);
    dc_group_merge b = {.groups = options.groups,
                        .width = width,
                        .padded_width = DC_ROUND_UP(width, multiple),
                        .merged = merged_width(channels, width, multiple),
                        .taps = w[1] * w[2]};
    dc_dtype dtype = dc_feature_dtype(dc_tape_device(t));
    dc_expect_spec(t, &op, weight, DC_SPEC(dtype, channels, w[1], w[2], b.padded_width));
    if (b.merged != width)
        weight = dc_record(t, &op, DC_SPEC(dtype, channels, w[1], w[2], b.merged),
                           DC_INPUTS(weight), DC_ATTRS(b));
    options.groups = channels / b.merged;
    return dc_fused_conv(t, x, weight, bias, options);
}
