/* The norms as other ops see them. Their public forms are declared in detc/functional.h. */
#ifndef DC_NN_NORM_NORM_H
#define DC_NN_NORM_NORM_H

#include "autograd/core/op.h"

/* Whether the node is a BatchNorm that its weights alone decide. If so, this records the f32 [C]
 * for which it gives x * scale + shift. */
bool dc_norm_as_affine(dc_tape *t, const dc_node *node, dc_tensor **scale, dc_tensor **shift);

#endif
