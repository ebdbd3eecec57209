/* What all losses share: finding each sample's predictions, and the normaliser. */
#ifndef DC_CVOPS_LOSS_LOSSES_KERNELS_H
#define DC_CVOPS_LOSS_LOSSES_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/loss/loss_terms.h"
#include "cvops/loss/losses.h"

typedef struct {
    dc_loss_kind kind;
    dc_loss_options options;
    int width; /* of a group */
    bool positives_only;
    dc_box_coder coder;
    int images, slots, columns; /* N, S, C */
} dc_loss_attrs;

typedef struct {
    dc_loss_attrs attrs;
    const float *predictions;
    const dc_box *boxes, *targets;
    const int *count, *positives, *labels, *index;
} dc_loss;

/* The loss op has only the middle inputs: those of dc_loss, in its order. */
enum { DC_LOSS_IN_GRAD, DC_LOSS_IN_PREDICTIONS, DC_LOSS_IN_DY = DC_LOSS_IN_PREDICTIONS + 7 };

static inline dc_loss dc_loss_of(const dc_launch *k) {
    const void *const *in = k->in + DC_LOSS_IN_PREDICTIONS;
    dc_loss loss = {DC_ATTRS_AS(dc_loss_attrs, k),
                    (const float *)in[0],
                    (const dc_box *)in[1],
                    (const dc_box *)in[2],
                    (const int *)in[3],
                    (const int *)in[4],
                    (const int *)in[5],
                    (const int *)in[6]};
    return loss;
}

/* The weight over the normaliser. */
DC_HOST_DEVICE float dc_loss_scale(const dc_loss *loss) {
    int samples = 0, both_kinds = 0;
    for (int n = 0; n < loss->attrs.images; n++) {
        int count = loss->count[n], positives = loss->positives[n];
        samples += count;
        both_kinds += DC_MAX(positives, 1) + DC_MAX(count - positives, 1);
    }
    const dc_loss_options *o = &loss->attrs.options;
    return o->weight /
           (float)(o->normaliser == DC_NORMALISE_BY_SAMPLES ? DC_MAX(samples, 1) : both_kinds);
}

DC_HOST_DEVICE dc_loss_sample dc_loss_sample_at(const dc_loss *loss, int row) {
    const dc_loss_attrs *a = &loss->attrs;
    const dc_loss_options *o = &a->options;
    int image = row / a->slots, label = loss->labels[row], index = loss->index[row];
    int count = a->positives_only ? loss->positives[image] : loss->count[image];
    int group = o->grouping == DC_GROUP_BY_SHAPE   ? index % o->groups
                : o->grouping == DC_GROUP_BY_LABEL ? label
                                                   : 0;
    bool counts = row % a->slots < count && group >= 0 && group < o->groups;
    dc_loss_sample s;
    s.x = loss->predictions + row * a->columns + (counts ? o->first + group * a->width : 0);
    s.width = counts ? a->width : 0;
    s.truth = label < 0 ? o->classes : o->classes == 1 ? 0 : label;
    s.box = loss->boxes[row];
    s.target = loss->targets[row];
    s.coder = &a->coder;
    s.beta = o->beta;
    s.peak = s.exp_sum = 0;
    if (a->kind == DC_LOSS_CROSS_ENTROPY) dc_prepare_softmax(&s);
    return s;
}

/* Before dc_loss_scale. */
DC_HOST_DEVICE float dc_loss_of_row(const dc_loss *loss, int row) {
    dc_loss_sample s = dc_loss_sample_at(loss, row);
    float sum = 0;
    for (int j = 0; j < s.width; j++) sum += dc_loss_term_at(loss->attrs.kind, &s, j).value;
    return sum;
}

/* Writes a row of the gradient matrix, or adds to it. The caller is one of `parts` that share it.
 */
DC_HOST_DEVICE void dc_loss_grad_row(const dc_loss *loss, int row, float scale, float *grad,
                                     bool adds, int part, int parts) {
    dc_loss_sample s = dc_loss_sample_at(loss, row);
    int columns = loss->attrs.columns, group_start = (int)(s.x - loss->predictions);
    for (int at = row * columns + part; at < (row + 1) * columns; at += parts) {
        int j = at - group_start;
        if (j >= 0 && j < s.width)
            grad[at] =
                (adds ? grad[at] : 0) + scale * dc_loss_term_at(loss->attrs.kind, &s, j).slope;
        else if (!adds)
            grad[at] = 0;
    }
}

DC_DECLARE_KERNELS(dc_loss);
DC_DECLARE_KERNELS(dc_loss_grad);

#endif
