/* What AVX2's loops and AVX-512's share. */
#include <immintrin.h>

#if defined(__GNUC__) || defined(__clang__)
#define TARGET __attribute__((target(INSTRUCTIONS)))
#else
#define TARGET /* MSVC takes any intrinsic anywhere */
#endif

enum { SQUARE = 8 };

/* Four floats of a row, and those of the fourth row below it. No function returns a vector, since
 * MinGW would misalign it. */
#define LOAD_HALVES(at, pitch)                                                                     \
    _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(at)),                                 \
                         _mm_loadu_ps((at) + 4 * (pitch)), 1)

static inline TARGET void transpose(const float *from, int64_t pitch, float *to, int to_pitch) {
    for (int half = 0; half < 2; half++, from += 4, to += 4 * to_pitch) {
        const __m256 a = LOAD_HALVES(from, pitch), b = LOAD_HALVES(from + pitch, pitch);
        const __m256 c = LOAD_HALVES(from + 2 * pitch, pitch);
        const __m256 d = LOAD_HALVES(from + 3 * pitch, pitch);
        const __m256 ab_low = _mm256_unpacklo_ps(a, b), ab_high = _mm256_unpackhi_ps(a, b);
        const __m256 cd_low = _mm256_unpacklo_ps(c, d), cd_high = _mm256_unpackhi_ps(c, d);
        _mm256_storeu_ps(to, _mm256_shuffle_ps(ab_low, cd_low, 0x44));
        _mm256_storeu_ps(to + to_pitch, _mm256_shuffle_ps(ab_low, cd_low, 0xEE));
        _mm256_storeu_ps(to + 2 * to_pitch, _mm256_shuffle_ps(ab_high, cd_high, 0x44));
        _mm256_storeu_ps(to + 3 * to_pitch, _mm256_shuffle_ps(ab_high, cd_high, 0xEE));
    }
}
