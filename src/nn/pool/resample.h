/* Ops that pick cells of a map [N,H,W,C]. dc_max_pool2d is one too; the two here are for maps whose
 * channels are padded to the device's multiple. */
#ifndef DC_NN_POOL_RESAMPLE_H
#define DC_NN_POOL_RESAMPLE_H

#include "autograd/core/op.h"

/* Bounds a window, its stride and its padding, so that no size overflows. */
enum { DC_MAX_WINDOW = 1 << 12 };

/* Every stride-th row and column, starting with the first. Its attributes are a dc_window. */
dc_tensor *dc_subsample(dc_tape *t, dc_tensor *x, int stride);
extern const dc_op dc_subsample_op;
/* fine + coarse, the latter enlarged to the former's size by nearest neighbour. */
dc_tensor *dc_add_upsampled(dc_tape *t, dc_tensor *fine, dc_tensor *coarse);
/* For a `lower`. If such a sum is all that reads a node's result, the node takes its place: the
 * coarse map becomes that input of the node, which must be free, and its size is stored. */
void dc_take_upsampled_sum(dc_lowering *l, int at, int addend, int *height, int *width);

/* What pooling x gives. If x cannot be pooled so, it fails the context and returns false. */
bool dc_expect_pooling(dc_tape *t, const dc_op *op, const dc_tensor *x, int size, int stride,
                       int pad, dc_spec *result);
/* For emitters: the node's output is this map, with the channels of its first input. */
void dc_export_resampled(dc_exporter *e, const dc_node *node, const char *map);

#endif
