/* Products beyond those of detc/ops.h. */
#ifndef DC_NN_MATMUL_MATMUL_H
#define DC_NN_MATMUL_MATMUL_H

#include "autograd/core/tape.h"

/* dc_linear with a layer for each of G groups: x [G,R,I], weight [G*O,I] and bias [G*O] give
 * [G,R,O]. With `f32_result`, the sums are not rounded. Only one group has an ONNX form. */
dc_tensor *dc_grouped_linear(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                             bool f32_result);

#endif
