#include "cvops/loss/losses.h"

#include "autograd/core/op.h"
#include "cvops/loss/losses_kernels.h"

/* The gradient does not wait for the loss, and adds to that of the matrix's other losses. */
static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "loss_grad", DC_KERNELS(dc_loss_grad), .carries = 1};
    const dc_loss_attrs *a = node->attrs;
    dc_tensor *predictions = node->in[DC_LOSS_IN_PREDICTIONS];
    dc_tensors in = {.count = DC_LOSS_IN_DY + 1};
    memcpy(in.items, node->in, sizeof in.items);
    in.items[DC_LOSS_IN_GRAD] = dc_take_grad(predictions);
    in.items[DC_LOSS_IN_DY] = dy;
    dc_add_grad(t, predictions, dc_record(t, &op, predictions->spec, in, DC_ATTRS(*a)));
}

static const dc_op op = {.name = "loss", DC_KERNELS(dc_loss), .backward = backward};

static void expect_samples(dc_tape *t, dc_samples samples, int images, int slots) {
    if (!dc_expect(t, &op, samples.boxes.label, "the samples have no labels")) return;
    dc_expect_spec(t, &op, samples.boxes.xyxy, DC_SPEC(DC_F32, images, slots, 4));
    dc_expect_spec(t, &op, samples.target, DC_SPEC(DC_F32, images, slots, 4));
    dc_expect_spec(t, &op, samples.boxes.count, DC_SPEC(DC_I32, images));
    dc_expect_spec(t, &op, samples.positives, DC_SPEC(DC_I32, images));
    dc_expect_spec(t, &op, samples.boxes.label, DC_SPEC(DC_I32, images, slots));
    dc_expect_spec(t, &op, samples.index, DC_SPEC(DC_I32, images, slots));
}

static dc_tensor *record(dc_tape *t, dc_tensor *predictions, dc_samples samples, dc_loss_attrs a) {
    a.images = samples.index->spec.dim[0];
    a.slots = samples.index->spec.dim[1];
    a.columns = dc_spec_columns(predictions->spec);
    expect_samples(t, samples, a.images, a.slots);
    dc_expect_spec(t, &op, predictions, DC_SPEC(DC_F32, a.images * a.slots, a.columns));
    int first = a.options.first, groups = a.options.groups;
    dc_expect(t, &op, first >= 0 && groups > 0 && first + (int64_t)groups * a.width <= a.columns,
              "%d groups of %d from column %d do not fit in %d columns", groups, a.width, first,
              a.columns);
    dc_tensors in =
        DC_INPUTS(NULL, predictions, samples.boxes.xyxy, samples.target, samples.boxes.count,
                  samples.positives, samples.boxes.label, samples.index);
    return dc_record(t, &op, DC_SPEC(DC_F32, 1), in, DC_ATTRS(a));
}

static dc_loss_attrs class_loss(dc_tape *t, dc_loss_kind kind, const dc_loss_options *options,
                                int width) {
    dc_expect(t, &op, options->classes > 0, "there must be at least one class");
    return (dc_loss_attrs){.kind = kind, .options = *options, .width = width};
}

static dc_loss_attrs box_loss(dc_loss_kind kind, const dc_loss_options *options,
                              const dc_box_coder *coder) {
    return (dc_loss_attrs){
        .kind = kind, .options = *options, .width = 4, .positives_only = true, .coder = *coder};
}

dc_tensor *dc_binary_cross_entropy(dc_tape *t, dc_tensor *predictions, dc_samples samples,
                                   const dc_loss_options *options) {
    return record(t, predictions, samples,
                  class_loss(t, DC_LOSS_BINARY_CROSS_ENTROPY, options, options->classes));
}

dc_tensor *dc_sampled_cross_entropy(dc_tape *t, dc_tensor *predictions, dc_samples samples,
                                    const dc_loss_options *options) {
    return record(t, predictions, samples,
                  class_loss(t, DC_LOSS_CROSS_ENTROPY, options, options->classes + 1));
}

dc_tensor *dc_box_l1_loss(dc_tape *t, dc_tensor *predictions, dc_samples samples,
                          const dc_box_coder *coder, const dc_loss_options *options) {
    return record(t, predictions, samples, box_loss(DC_LOSS_L1, options, coder));
}

dc_tensor *dc_giou_loss(dc_tape *t, dc_tensor *predictions, dc_samples samples,
                        const dc_box_coder *coder, const dc_loss_options *options) {
    return record(t, predictions, samples, box_loss(DC_LOSS_GIOU, options, coder));
}

void dc_loss_cpu(const dc_launch *k) {
    dc_loss loss = dc_loss_of(k);
    double sum = 0;
    for (int row = 0; row < loss.attrs.images * loss.attrs.slots; row++)
        sum += dc_loss_of_row(&loss, row);
    *(float *)k->out[0] = (float)sum * dc_loss_scale(&loss);
}

void dc_loss_grad_cpu(const dc_launch *k) {
    dc_loss loss = dc_loss_of(k);
    float scale = *(const float *)k->in[DC_LOSS_IN_DY] * dc_loss_scale(&loss);
    for (int row = 0; row < loss.attrs.images * loss.attrs.slots; row++)
        dc_loss_grad_row(&loss, row, scale, k->out[0], k->in[DC_LOSS_IN_GRAD] != NULL, 0, 1);
}
