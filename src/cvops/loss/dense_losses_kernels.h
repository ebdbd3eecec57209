/* The values of all levels are numbered through, padding included, and each has a term. */
#ifndef DC_CVOPS_LOSS_DENSE_LOSSES_KERNELS_H
#define DC_CVOPS_LOSS_DENSE_LOSSES_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/assign/sample_kernels.h"
#include "cvops/loss/losses.h"

/* The GPU sums in at most this many parts, and then those. */
enum { DC_DENSE_LOSS_PARTS = 1024 };

typedef struct {
    dc_anchor_grid grid;
    bool of_boxes;
    dc_focal_options focal;
    dc_box_loss_options box;
    dc_box_coder coder;
    int width; /* predictions for an anchor */
    float weight;
    int images, channels, truth_capacity;
    int first_value[DC_MAX_LEVELS + 1];
} dc_dense_loss_attrs;

/* A launch by name. */
typedef struct {
    dc_dense_loss_attrs attrs;
    dc_dtype dtype;
    const void *maps[DC_MAX_LEVELS];
    const int *match, *positives, *truth_label;
    const dc_box *truth;
    const float *dy;            /* for the gradient, */
    void *grads[DC_MAX_LEVELS]; /* as are these */
} dc_dense_loss;

DC_BEGIN_C
dc_dense_loss dc_dense_loss_of(const dc_launch *k);
DC_END_C

/* The weight over the normaliser. */
DC_HOST_DEVICE float dc_dense_loss_scale(const dc_dense_loss *loss) {
    int positives = 0;
    for (int n = 0; n < loss->attrs.images; n++) positives += DC_MAX(loss->positives[n], 1);
    return loss->attrs.weight / (float)positives;
}

DC_HOST_DEVICE int dc_dense_loss_level(const dc_dense_loss *loss, int value) {
    int level = 0;
    while (value >= loss->attrs.first_value[level + 1]) level++;
    return level;
}

/* Of delta j of the four that start at `first` in the level's map. */
DC_HOST_DEVICE dc_loss_term dc_dense_box_term(const dc_dense_loss *loss, int level, int first,
                                              int j, int anchor, dc_box target) {
    const dc_dense_loss_attrs *a = &loss->attrs;
    float deltas[4];
    for (int i = 0; i < 4; i++)
        deltas[i] = dc_load_float(loss->maps[level], loss->dtype, first + i);
    dc_loss_sample s;
    s.x = deltas;
    s.box = dc_anchor_box(&a->grid, dc_anchor_locate(&a->grid, anchor));
    s.target = target;
    s.coder = &a->coder;
    s.beta = a->box.beta;
    return a->box.kind == DC_LOSS_L1 ? dc_l1_term(&s, j) : dc_giou_term(&s, j);
}

/* Of the value that lies `at` in the level's map, before dc_dense_loss_scale. */
DC_HOST_DEVICE dc_loss_term dc_dense_loss_term(const dc_dense_loss *loss, int level, int at) {
    const dc_dense_loss_attrs *a = &loss->attrs;
    const dc_anchor_grid *grid = &a->grid;
    const dc_loss_term none = {0, 0};
    int cells = grid->rows[level] * grid->columns[level], channel = at % a->channels;
    int image = at / a->channels / cells, cell = at / a->channels % cells;
    int shape = channel / a->width, j = channel % a->width;
    if (shape >= grid->shapes) return none;
    int anchor = grid->first[level] + cell * grid->shapes + shape;
    int match = loss->match[image * grid->first[grid->levels] + anchor];
    if (match == DC_UNUSED || (a->of_boxes && match == DC_NEGATIVE)) return none;
    int truth = image * a->truth_capacity + match;
    if (a->of_boxes) return dc_dense_box_term(loss, level, at - j, j, anchor, loss->truth[truth]);
    return dc_focal_term(dc_load_float(loss->maps[level], loss->dtype, at),
                         match >= 0 && loss->truth_label[truth] == j, a->focal.alpha,
                         a->focal.gamma);
}

DC_DECLARE_KERNELS(dc_dense_loss);
DC_DECLARE_KERNELS(dc_dense_loss_grad);

#endif
