/* The inner loops of the CPU's convolutions. simd_loops.h has them once, and they are compiled for
 * each instruction set. Those with a fused multiply-add give the same bits, as do those without. */
#ifndef DC_NN_CONV_CPU_SIMD_H
#define DC_NN_CONV_CPU_SIMD_H

#include "nn/conv/conv_kernels.h"

#if defined(__x86_64__) || defined(_M_X64)
#define DC_SIMD_X86
#elif defined(__aarch64__) || defined(_M_ARM64)
#define DC_SIMD_NEON
#endif

enum { DC_STRIP_ROWS = 6, DC_WIDEST_PANEL = 64 };

/* relu(sum + bias + residual). Either pointer may be NULL. */
typedef struct {
    const float *bias, *residual;
    bool relu;
} dc_epilogue;

/* A gradient's addend is in its result already, and is that result's residual. */
static inline dc_epilogue dc_epilogue_of(const dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    if (p->pass != DC_CONV_FORWARD)
        return (dc_epilogue){.residual = p->has_addend ? k->out[0] : NULL};
    return (dc_epilogue){k->in[DC_PRODUCT_BIAS], k->in[DC_PRODUCT_ADDEND], p->relu};
}

/* That of the values from `column` on, in the row that is `row_offset` floats into the result. */
static inline dc_epilogue dc_epilogue_at(dc_epilogue e, int64_t row_offset, int column) {
    if (e.bias) e.bias += column;
    if (e.residual) e.residual += row_offset + column;
    return e;
}

/* Rows of floats, `pitch` apart. */
typedef struct {
    const float *first;
    int64_t pitch;
    int count;
} dc_rows;

/* The i-th of so many nearly equal parts. */
static inline dc_rows dc_rows_part(dc_rows all, int i, int parts) {
    const int each = DC_CEIL_DIV(all.count, parts), count = DC_MIN(each, all.count - i * each);
    return count > 0 ? (dc_rows){all.first + i * each * all.pitch, all.pitch, count} : (dc_rows){0};
}

/* c = a b, a strip of a's rows at a time. The columns of b are packed in panels
 * [depth, panel_width], which are read in order and should fit the second-level cache. */
typedef struct {
    dc_rows a;
    const float *panels;
    int columns, depth;
    float *c;
    int64_t c_pitch; /* and the residual's */
    bool accumulates;
    dc_epilogue epilogue;
    dc_rows ahead; /* of `depth` floats, to be fetched into the cache meanwhile */
} dc_packed_product;

/* Winograd's F(4x4, 3x3) takes squares of cells to other squares. A cell is a run of floats. */
enum { DC_WINOGRAD_KERNEL = 3, DC_WINOGRAD_STEP = 4, DC_WINOGRAD_SIDE = 6, DC_LONGEST_CELL = 128 };
typedef void dc_transform(float *const *from, float *const *to, int length);

typedef struct {
    const char *name;
    int panel_width;
    /* Makes the panels of b, from its transpose. Zeros fill the last one. */
    void (*pack)(dc_rows columns, int depth, float *panels);
    void (*multiply)(const dc_packed_product *product);
    /* y = the epilogue of `sums`, which may be y. */
    void (*finish)(const float *sums, dc_epilogue epilogue, int count, float *y);
    dc_transform *of_input, *of_kernel, *of_result, *to_kernel, *to_result;
} dc_simd;

extern const dc_simd dc_simd_avx512, dc_simd_avx2, dc_simd_sse2, dc_simd_neon;

/* Those that this processor runs, the fastest first. NULL past the last, which is plain C. */
const dc_simd *dc_simd_available(int index);
/* The one that $DETC_SIMD names, or else the fastest. Never NULL, even with an error. */
const dc_simd *dc_simd_choose(dc_ctx *ctx);

#endif
