/* Kernels for any number of channels. A thread takes V neighbouring ones: 8 where that divides
 * them, so that it moves 16 bytes at a time, and otherwise 1. */
#ifndef DC_NN_VECTOR_CUH
#define DC_NN_VECTOR_CUH

#include "autograd/core/kernel.cuh"

/* Runs the statement with `T` as the float type, and `V` as the width for so many channels. */
#define DC_WITH_VECTORS(dtype, channels, T, V, ...)                                                \
    DC_WITH_TYPE(                                                                                  \
        dtype, T,                                                                                  \
        if ((channels) % 8 == 0) {                                                                 \
            constexpr int V = 8;                                                                   \
            __VA_ARGS__;                                                                           \
        } else {                                                                                   \
            constexpr int V = 1;                                                                   \
            __VA_ARGS__;                                                                           \
        })

/* A loop that is unrolled, so that the arrays which it indexes stay in registers. */
#define DC_UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

/* Only the first V values of the vector count. */
template <int V, typename T> static __device__ __forceinline__ dc_vec8 dc_load_vector(const T *p) {
    if constexpr (V == 8)
        return dc_load8(p);
    else
        return {{(float)*p}};
}

template <int V, typename T>
static __device__ __forceinline__ void dc_store_vector(T *p, const dc_vec8 &x) {
    if constexpr (V == 8)
        dc_store8(p, x);
    else
        *p = (T)x.v[0];
}

/* The threads that lie side by side along so many vectors: a power of two, up to a warp. */
static inline int dc_threads_across(int vectors) {
    int across = 1;
    while (across < DC_MIN(vectors, DC_WARP)) across *= 2;
    return across;
}

#endif
