#include "cvops/loss/losses.h"

#include "cvops/boxes/expect_boxes.h"
#include "cvops/loss/dense_losses_kernels.h"
#include "cvops/pyramid.h"

/* After the maps. Only the gradient has the last. */
enum { MATCH = DC_MAX_LEVELS, POSITIVES, TRUTH, TRUTH_LABEL, DY };

dc_dense_loss dc_dense_loss_of(const dc_launch *k) {
    dc_dense_loss loss = {.attrs = DC_ATTRS_AS(dc_dense_loss_attrs, k),
                          .dtype = k->in_spec[0].dtype,
                          .match = k->in[MATCH],
                          .positives = k->in[POSITIVES],
                          .truth = k->in[TRUTH],
                          .truth_label = k->in[TRUTH_LABEL],
                          .dy = k->in[DY]};
    memcpy(loss.maps, k->in, sizeof loss.maps);
    memcpy(loss.grads, k->out, sizeof loss.grads);
    return loss;
}

/* The gradient does not wait for the loss. */
static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "dense_loss_grad", DC_KERNELS(dc_dense_loss_grad)};
    const dc_dense_loss_attrs *a = node->attrs;
    dc_tensors in = {.count = DY + 1};
    memcpy(in.items, node->in, sizeof in.items);
    in.items[DY] = dy;
    dc_specs out = {.count = a->grid.levels};
    for (int i = 0; i < out.count; i++) out.items[i] = node->in[i]->spec;
    const dc_node *grad = dc_record_many(t, &op, out, in, DC_ATTRS(*a));
    for (int i = 0; i < out.count; i++) dc_add_grad(t, node->in[i], grad->out[i]);
}

static size_t prepare(dc_launch *k) {
    (void)k;
    return DC_DENSE_LOSS_PARTS * sizeof(float);
}

static const dc_op op = {
    .name = "dense_loss", DC_KERNELS(dc_dense_loss), .prepare = prepare, .backward = backward};

static dc_tensor *record(dc_tape *t, dc_pyramid maps, dc_matches m, dc_dense_loss_attrs a) {
    const dc_anchor_grid *grid = &a.grid;
    a.images = m.match->spec.dim[0];
    a.truth_capacity = m.truth.xyxy->spec.dim[1];
    if (!dc_expect_anchor_maps(t, &op, maps, grid, a.images, a.width) ||
        !dc_expect(t, &op, m.truth.label, "the true boxes have no labels"))
        return dc_placeholder(t);
    dc_expect_spec(t, &op, m.match, DC_SPEC(DC_I32, a.images, grid->first[grid->levels]));
    a.channels = maps.level[0]->spec.dim[3];
    int64_t values = 0;
    for (int level = 0; level < grid->levels; level++) {
        values += dc_spec_count(maps.level[level]->spec);
        a.first_value[level + 1] = (int)DC_MIN(values, INT32_MAX);
    }
    dc_expect(t, &op, values <= INT32_MAX,
              "%lld predictions are too many for one step; lower the batch size",
              (long long)values);
    dc_tensors others = DC_INPUTS(m.match, m.positives, m.truth.xyxy, m.truth.label);
    return dc_record(t, &op, DC_SPEC(DC_F32, 1), dc_pyramid_inputs(maps, grid->levels, others),
                     DC_ATTRS(a));
}

dc_tensor *dc_dense_focal_loss(dc_tape *t, dc_pyramid logits, const dc_anchor_grid *grid,
                               dc_matches matches, const dc_focal_options *options) {
    dc_expect(t, &op, options->classes > 0, "there must be at least one class");
    dc_dense_loss_attrs a = {
        .grid = *grid, .focal = *options, .width = options->classes, .weight = options->weight};
    return record(t, logits, matches, a);
}

dc_tensor *dc_dense_box_loss(dc_tape *t, dc_pyramid deltas, const dc_anchor_grid *grid,
                             dc_matches matches, const dc_box_coder *coder,
                             const dc_box_loss_options *options) {
    dc_dense_loss_attrs a = {.grid = *grid,
                             .of_boxes = true,
                             .box = *options,
                             .coder = *coder,
                             .width = 4,
                             .weight = options->weight};
    return record(t, deltas, matches, a);
}

enum { PARTS = 64 }; /* fixed, so that the sum does not depend on the threads */

void dc_dense_loss_cpu(const dc_launch *k) {
    dc_dense_loss loss = dc_dense_loss_of(k);
    const int *first = loss.attrs.first_value;
    int64_t count = first[loss.attrs.grid.levels];
    double parts[PARTS], total = 0;
#pragma omp parallel for
    for (int part = 0; part < PARTS; part++) {
        double sum = 0;
        for (int i = (int)(count * part / PARTS); i < count * (part + 1) / PARTS; i++) {
            int level = dc_dense_loss_level(&loss, i);
            sum += dc_dense_loss_term(&loss, level, i - first[level]).value;
        }
        parts[part] = sum;
    }
    for (int part = 0; part < PARTS; part++) total += parts[part];
    *(float *)k->out[0] = (float)total * dc_dense_loss_scale(&loss);
}

void dc_dense_loss_grad_cpu(const dc_launch *k) {
    dc_dense_loss loss = dc_dense_loss_of(k);
    float scale = *loss.dy * dc_dense_loss_scale(&loss);
    for (int level = 0; level < loss.attrs.grid.levels; level++) {
        float *grad = loss.grads[level];
        int count = (int)dc_spec_count(k->out_spec[level]);
#pragma omp parallel for
        for (int at = 0; at < count; at++)
            grad[at] = scale * dc_dense_loss_term(&loss, level, at).slope;
    }
}
