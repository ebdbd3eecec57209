#include "nn/conv/cpu/simd.h"

#ifdef DC_SIMD_X86
#define INSTRUCTIONS "avx512f"
#include "nn/conv/cpu/simd_x86.h"

typedef __m512 vector;
enum { LANES = 16, VECTORS = 4 };
#define LOAD _mm512_loadu_ps
#define STORE _mm512_storeu_ps
#define SPLAT _mm512_set1_ps
#define ADD _mm512_add_ps
#define MULTIPLY_ADD _mm512_fmadd_ps
#define RELU(x) _mm512_max_ps(SPLAT(0), x)

#include "nn/conv/cpu/simd_loops.h"

const dc_simd dc_simd_avx512 = SIMD_LOOPS("avx512");
#endif
