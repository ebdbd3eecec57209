/* Which convolutions our Hopper kernels take, and how they share them out. */
#ifndef DC_NN_HOPPER_TILING_H
#define DC_NN_HOPPER_TILING_H

#include "nn/hopper/hopper_kernels.h"

/* Whether it beats the libraries, with the passes that it saves. */
bool dc_hopper_is_faster(const dc_hopper_problem *p, int processors);
bool dc_hopper_suits_winograd(const dc_hopper_problem *p, int processors);

dc_hopper_tiling dc_hopper_tiling_for(const dc_hopper_problem *p, bool chained, int processors);
/* It has no blocks if the libraries are faster. */
dc_hopper_tiling dc_hopper_weight_grad_tiling(const dc_conv_shape *s);

#endif
