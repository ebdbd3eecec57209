/* The loops in plain C, and the choice among all of them. */
#include "nn/conv/cpu/simd.h"

#include <stdlib.h>

#define TARGET
typedef float vector;
enum { LANES = 1, VECTORS = 4, SQUARE = 1 };
#define LOAD(at) (*(at))
#define STORE(at, x) (*(at) = (x))
#define SPLAT(x) (x)
#define ADD(a, b) ((a) + (b))
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define RELU(x) ((x) < 0 ? 0 : (x))
#define transpose(from, pitch, to, to_pitch) (*(to) = *(from))

#include "nn/conv/cpu/simd_loops.h"

static const dc_simd plain = SIMD_LOOPS("plain");

#if defined(DC_SIMD_X86) && defined(__GNUC__)
#define HAS_AVX512 __builtin_cpu_supports("avx512f")
#define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#elif defined(DC_SIMD_X86)
#include <isa_availability.h>
extern int __isa_available; /* MSVC's runtime sets it */
#define HAS_AVX512 (__isa_available >= __ISA_AVAILABLE_AVX512)
#define HAS_AVX2 (__isa_available >= __ISA_AVAILABLE_AVX2)
#endif

const dc_simd *dc_simd_available(int index) {
#if defined(DC_SIMD_X86)
    if (HAS_AVX512 && index-- == 0) return &dc_simd_avx512;
    if (HAS_AVX2 && index-- == 0) return &dc_simd_avx2;
    if (index-- == 0) return &dc_simd_sse2;
#elif defined(DC_SIMD_NEON)
    if (index-- == 0) return &dc_simd_neon;
#endif
    return index == 0 ? &plain : NULL;
}

const dc_simd *dc_simd_choose(dc_ctx *ctx) {
    const char *wanted = getenv("DETC_SIMD");
    const dc_simd *simd;
    for (int i = 0; (simd = dc_simd_available(i)); i++)
        if (!wanted || !*wanted || strcmp(wanted, simd->name) == 0) return simd;
    dc_fail(ctx, DC_ERR_USAGE,
            "DETC_SIMD names no instruction set of this processor; unset it to use %s",
            dc_simd_available(0)->name);
    return &plain;
}
