/* Kernels whose output values are independent of one another. Such an op writes its maths once, as
 *   DC_HOST_DEVICE void NAME_at(const dc_operands *o, const ATTRS *a, int i)
 * for value i of out[0], and DC_DEFINE_EACH(NAME, ATTRS) makes its launcher: a loop in a .c file,
 * and a grid in a .cu file. */
#ifndef DC_AUTOGRAD_CORE_EACH_H
#define DC_AUTOGRAD_CORE_EACH_H

#include "autograd/core/launch.h"

typedef struct {
    const void *in[5];
    void *out[3];
} dc_operands;

static inline dc_operands dc_operands_of(const dc_launch *k) {
    dc_operands o = {{k->in[0], k->in[1], k->in[2], k->in[3], k->in[4]},
                     {k->out[0], k->out[1], k->out[2]}};
    return o;
}

DC_HOST_DEVICE const float *dc_floats_in(const dc_operands *o, int index) {
    return (const float *)o->in[index];
}

DC_HOST_DEVICE float *dc_floats_out(const dc_operands *o, int index) {
    return (float *)o->out[index];
}

#ifdef __CUDACC__
#include "autograd/core/kernel.cuh"

#define DC_DEFINE_EACH(name, attrs_type)                                                           \
    static __global__ void name##_kernel(const __grid_constant__ dc_operands o,                    \
                                         const __grid_constant__ attrs_type a, int count) {        \
        DC_GRID_FOR (i, count) name##_at(&o, &a, (int)i);                                          \
    }                                                                                              \
    void name##_cuda(const dc_launch *k) {                                                         \
        name##_kernel<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(                           \
            dc_operands_of(k), DC_ATTRS_AS(attrs_type, k), (int)k->count);                         \
    }                                                                                              \
    struct dc_kernels_declared
#else
enum { DC_PARALLEL_FROM = 1 << 15 };
#define DC_PARALLEL_EACH                                                                           \
    _Pragma("omp parallel for firstprivate(o, a) if (count > DC_PARALLEL_FROM)")

#define DC_DEFINE_EACH(name, attrs_type)                                                           \
    void name##_cpu(const dc_launch *k) {                                                          \
        const dc_operands o = dc_operands_of(k);                                                   \
        const attrs_type a = DC_ATTRS_AS(attrs_type, k);                                           \
        const int count = (int)k->count;                                                           \
        DC_PARALLEL_EACH for (int i = 0; i < count; i++) name##_at(&o, &a, i);                     \
    }                                                                                              \
    struct dc_kernels_declared
#endif

#endif
