#include "nn/conv/cpu/simd.h"

#ifdef DC_SIMD_X86
#include <emmintrin.h>

#define TARGET
typedef __m128 vector;
enum { LANES = 4, VECTORS = 2, SQUARE = 4 };
#define LOAD _mm_loadu_ps
#define STORE _mm_storeu_ps
#define SPLAT _mm_set1_ps
#define ADD _mm_add_ps
#define MULTIPLY_ADD(a, b, c) ADD(_mm_mul_ps(a, b), c)
#define RELU(x) _mm_max_ps(SPLAT(0), x)

static inline void transpose(const float *from, int64_t pitch, float *to, int to_pitch) {
    vector rows[SQUARE];
    for (int i = 0; i < SQUARE; i++) rows[i] = LOAD(from + i * pitch);
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    for (int i = 0; i < SQUARE; i++) STORE(to + i * to_pitch, rows[i]);
}

#include "nn/conv/cpu/simd_loops.h"

const dc_simd dc_simd_sse2 = SIMD_LOOPS("sse2");
#endif
