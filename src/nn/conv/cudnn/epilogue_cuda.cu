#include "autograd/kernel.cuh"
#include "nn/conv/conv_kernels.h"

template <typename T>
static __global__ void epilogue(T *y, const T *bias, const T *residual, bool relu, int channels,
                                int count) {
    DC_GRID_FOR (i, count / 8) {
        dc_vec8 sum = dc_load8(y + 8 * i);
        dc_accumulate8(sum, dc_load8(bias + 8 * i % channels));
        if (residual) dc_accumulate8(sum, dc_load8(residual + 8 * i));
        for (float &value : sum.v) value = relu && value < 0 ? 0 : value;
        dc_store8(y + 8 * i, sum);
    }
}

void dc_conv_epilogue_cuda(const dc_launch *k) {
    const dc_conv_problem &p = DC_ATTRS_AS(dc_conv_problem, k);
    DC_WITH_TYPE(p.result_dtype, T,
                 epilogue<<<dc_grid(k->count / 8), DC_BLOCK, 0, dc_stream(k)>>>(
                     (T *)k->out[0], (const T *)k->in[DC_PRODUCT_BIAS],
                     (const T *)k->in[DC_PRODUCT_ADDEND], p.relu, p.out, k->count));
}
