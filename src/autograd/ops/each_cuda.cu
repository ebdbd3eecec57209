#include "autograd/ops/pointwise_kernels.h"
#include "autograd/ops/rearrange_kernels.h"
#include "autograd/ops/reduce_kernels.h"

DC_DEFINE_EACH(dc_pointwise, dc_pointwise_attrs);
DC_DEFINE_EACH(dc_rearrange, dc_rearrange_attrs);
DC_DEFINE_EACH(dc_reduce, dc_reduce_attrs);
