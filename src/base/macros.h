/* Small macros for C and CUDA sources alike. */
#ifndef DC_BASE_MACROS_H
#define DC_BASE_MACROS_H

#include <detc/api.h>

/* What compilers spell in their own ways. DC_ALIGNED goes between `struct` and its brace. */
#ifdef _MSC_VER
#define DC_ALIGNED(bytes) __declspec(align(bytes))
#define DC_ALWAYS_INLINE __forceinline
#define DC_PREFETCH(address) ((void)(address))
#else
#define DC_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define DC_ALWAYS_INLINE inline __attribute__((always_inline))
#define DC_PREFETCH(address) __builtin_prefetch(address)
#endif

#if defined(__GNUC__) || defined(__clang__)
#define DC_FORMAT(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#else
#define DC_FORMAT(format_at, values_at)
#endif
#define DC_PRINTF(format_at) DC_FORMAT(format_at, (format_at) + 1)

#define DC_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define DC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define DC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define DC_CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define DC_ROUND_UP(a, b) (DC_CEIL_DIV(a, b) * (b))

/* Marks maths that is written once for the CPU and the GPU. */
#ifdef __CUDACC__
#define DC_HOST_DEVICE static inline __host__ __device__
#else
#define DC_HOST_DEVICE static inline
#endif

#endif
