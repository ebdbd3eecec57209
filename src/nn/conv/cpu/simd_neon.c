#include "nn/conv/cpu/simd.h"

#ifdef DC_SIMD_NEON
#include <arm_neon.h>

#define TARGET
typedef float32x4_t vector;
enum { LANES = 4, VECTORS = 4, SQUARE = 4 };
#define LOAD vld1q_f32
#define STORE vst1q_f32
#define SPLAT vdupq_n_f32
#define ADD vaddq_f32
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#define RELU(x) vmaxq_f32(SPLAT(0), x)

static inline void transpose(const float *from, int64_t pitch, float *to, int to_pitch) {
    const float32x4x2_t ac = vzipq_f32(LOAD(from), LOAD(from + 2 * pitch));
    const float32x4x2_t bd = vzipq_f32(LOAD(from + pitch), LOAD(from + 3 * pitch));
    for (int half = 0; half < 2; half++, to += 2 * to_pitch) {
        const float32x4x2_t rows = vzipq_f32(ac.val[half], bd.val[half]);
        STORE(to, rows.val[0]);
        STORE(to + to_pitch, rows.val[1]);
    }
}

#include "nn/conv/cpu/simd_loops.h"

const dc_simd dc_simd_neon = SIMD_LOOPS("neon");
#endif
