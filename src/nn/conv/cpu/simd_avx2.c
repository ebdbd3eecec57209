#include "nn/conv/cpu/simd.h"

#ifdef DC_SIMD_X86
#define INSTRUCTIONS "avx2,fma"
#include "nn/conv/cpu/simd_x86.h"

typedef __m256 vector;
enum { LANES = 8, VECTORS = 2 };
#define LOAD _mm256_loadu_ps
#define STORE _mm256_storeu_ps
#define SPLAT _mm256_set1_ps
#define ADD _mm256_add_ps
#define MULTIPLY_ADD _mm256_fmadd_ps
#define RELU(x) _mm256_max_ps(SPLAT(0), x)

#include "nn/conv/cpu/simd_loops.h"

const dc_simd dc_simd_avx2 = SIMD_LOOPS("avx2");
#endif
