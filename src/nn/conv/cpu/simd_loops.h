/* The loops of simd.h. A file that includes this first defines:
 *   TARGET                          the attribute of functions that use its instructions
 *   vector, LANES                   a register, and the floats in it
 *   VECTORS                         across a panel, so that a strip's sums fill the registers
 *   LOAD, STORE, SPLAT, ADD         which need no alignment
 *   MULTIPLY_ADD(a, b, c), RELU     RELU keeps a NaN
 *   transpose(), SQUARE             for a square of floats of that side
 * and then makes its dc_simd with SIMD_LOOPS. */
#include <string.h>

#include "base/macros.h"
#include "nn/conv/cpu/simd.h"

#define INLINED static DC_ALWAYS_INLINE TARGET

/* A sanitizer would make the product several times as slow. */
#ifdef __GNUC__
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))
#define PREFETCH(at) __builtin_prefetch(at, 0, 2) /* into the second-level cache */
#else
#define UNSANITIZED
#define PREFETCH DC_PREFETCH
#endif

/* Clang would apply GCC's pragma before it knows the counts. */
#if defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__)
#define UNROLL _Pragma("GCC unroll 6")
#else
#define UNROLL
#endif

enum { ROWS = DC_STRIP_ROWS, WIDTH = VECTORS * LANES, LINE = 16 /* floats in a cache line */ };

static TARGET void pack(dc_rows columns, int depth, float *panels) {
    const float *from = columns.first;
    const int64_t pitch = columns.pitch;
    for (int first = 0; first < DC_ROUND_UP(columns.count, WIDTH); first += SQUARE) {
        const int count = DC_MIN(SQUARE, columns.count - first);
        float *to = panels + (int64_t)(first / WIDTH) * depth * WIDTH + first % WIDTH;
        int k = 0;
        for (; count == SQUARE && k + SQUARE <= depth; k += SQUARE)
            transpose(from + first * pitch + k, pitch, to + k * WIDTH, WIDTH);
        for (; k < depth; k++)
            for (int j = 0; j < SQUARE; j++)
                to[k * WIDTH + j] = j < count ? from[(first + j) * pitch + k] : 0;
    }
}

INLINED UNSANITIZED vector finished(vector sum, dc_epilogue e, int column, int64_t at) {
    if (e.bias) sum = ADD(sum, LOAD(e.bias + column));
    if (e.residual) sum = ADD(sum, LOAD(e.residual + at));
    return e.relu ? RELU(sum) : sum;
}

static inline float finished_one(float sum, dc_epilogue e, int column, int64_t at) {
    if (e.bias) sum += e.bias[column];
    if (e.residual) sum += e.residual[at];
    return e.relu && sum < 0 ? 0 : sum;
}

static TARGET void finish(const float *sums, dc_epilogue e, int count, float *y) {
    int c = 0;
    for (; c + LANES <= count; c += LANES) STORE(y + c, finished(LOAD(sums + c), e, c, c));
    for (; c < count; c++) y[c] = finished_one(sums[c], e, c, c);
}

/* Where a block of c lies, whose sums are in registers together. */
typedef struct {
    int row, rows, column, columns;
} block;

/* For a block that is short of rows or columns. */
static TARGET void store_part(const dc_packed_product *p, block at, float sums[ROWS][WIDTH]) {
    for (int i = 0; i < at.rows; i++) {
        const int64_t row = (at.row + i) * p->c_pitch;
        float *c = p->c + row + at.column;
        for (int j = 0; p->accumulates && j < at.columns; j++) sums[i][j] += c[j];
        finish(sums[i], dc_epilogue_at(p->epilogue, row, at.column), at.columns, c);
    }
}

INLINED UNSANITIZED void fetch(dc_rows rows, int64_t column) {
    for (int i = 0; i < rows.count; i++) PREFETCH(rows.first + i * rows.pitch + column);
}

/* Rows that the block lacks repeat its last. `below` is the next strip of a, or nothing. */
INLINED UNSANITIZED void multiply_block(const dc_packed_product *p, block at, int vectors,
                                        dc_rows below, dc_rows ahead) {
    const int64_t depth = p->depth, pitch = p->c_pitch, corner = at.row * pitch + at.column;
    const float *a[ROWS], *b = p->panels + at.column / WIDTH * depth * WIDTH + at.column % WIDTH;
    const dc_epilogue e = p->epilogue;
    vector sums[ROWS][VECTORS];
    UNROLL for (int i = 0; i < ROWS; i++) {
        a[i] = p->a.first + (at.row + DC_MIN(i, at.rows - 1)) * p->a.pitch;
        UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = SPLAT(0);
    }
    for (int64_t line = 0; line < depth; line += LINE) {
        if (line < at.columns) {
            fetch((dc_rows){p->c + corner, pitch, at.rows}, line);
            if (e.residual) fetch((dc_rows){e.residual + corner, pitch, at.rows}, line);
        }
        fetch(below, line);
        fetch(ahead, line);
        for (int64_t k = line, end = DC_MIN(line + LINE, depth); k < end; k++, b += WIDTH) {
            vector across[VECTORS];
            UNROLL for (int j = 0; j < vectors; j++) across[j] = LOAD(b + j * LANES);
            UNROLL for (int i = 0; i < ROWS; i++) {
                const vector factor = SPLAT(a[i][k]);
                UNROLL for (int j = 0; j < vectors; j++) {
                    sums[i][j] = MULTIPLY_ADD(factor, across[j], sums[i][j]);
                }
            }
        }
    }
    if (at.rows < ROWS || at.columns < vectors * LANES) {
        float part[ROWS][WIDTH];
        UNROLL for (int i = 0; i < ROWS; i++) {
            UNROLL for (int j = 0; j < vectors; j++) STORE(part[i] + j * LANES, sums[i][j]);
        }
        store_part(p, at, part);
        return;
    }
    float *const c = p->c;
    const bool accumulates = p->accumulates;
    UNROLL for (int i = 0; i < ROWS; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            const int64_t to = corner + i * pitch + j * LANES;
            const vector sum = accumulates ? ADD(sums[i][j], LOAD(c + to)) : sums[i][j];
            STORE(c + to, finished(sum, e, at.column + j * LANES, to));
        }
    }
}

static TARGET UNSANITIZED void multiply(const dc_packed_product *p) {
    const int rows = p->a.count;
    const int blocks = DC_CEIL_DIV(rows, ROWS) * DC_CEIL_DIV(p->columns, WIDTH);
    for (int row = 0, done = 0; row < rows; row += ROWS) {
        block at = {row, DC_MIN(ROWS, rows - row), 0, 0};
        dc_rows below = {p->a.first, p->a.pitch, DC_MIN(ROWS, rows - row - at.rows)};
        if (below.count) below.first += (row + ROWS) * below.pitch;
        for (; at.column < p->columns; at.column += at.columns, below.count = 0) {
            const dc_rows ahead = dc_rows_part(p->ahead, done++, blocks);
            const int left = p->columns - at.column;
            at.columns = left >= WIDTH ? WIDTH : DC_MIN(LANES, left);
            if (left >= WIDTH)
                multiply_block(p, at, VECTORS, below, ahead);
            else
                multiply_block(p, at, 1, below, ahead);
        }
    }
}

/* Winograd's transforms, which the compiler vectorises. winograd.c says how they are used. */

enum { KERNEL = DC_WINOGRAD_KERNEL, STEP = DC_WINOGRAD_STEP, SIDE = DC_WINOGRAD_SIDE };

/* For the points 0, +-3/4, +-3/2 and infinity, which round half as much as 0, +-1, +-2 do. */
typedef float matrix[SIDE][SIDE];
static const matrix a_transposed = {
    {1, 1, 1, 1, 1, 0},
    {0, 3.f / 4, -3.f / 4, 3.f / 2, -3.f / 2, 0},
    {0, 9.f / 16, 9.f / 16, 9.f / 4, 9.f / 4, 0},
    {0, 27.f / 64, -27.f / 64, 27.f / 8, -27.f / 8, 1},
};
static const matrix b_transposed = {
    {81.f / 64, 0, -45.f / 16, 0, 1, 0},       {0, -27.f / 16, -9.f / 4, 3.f / 4, 1, 0},
    {0, 27.f / 16, -9.f / 4, -3.f / 4, 1, 0},  {0, -27.f / 32, -9.f / 16, 3.f / 2, 1, 0},
    {0, 27.f / 32, -9.f / 16, -3.f / 2, 1, 0}, {0, 81.f / 64, 0, -45.f / 16, 0, 1},
};
static const matrix g_transposed = {
    {64.f / 81, -128.f / 243, -128.f / 243, 32.f / 243, 32.f / 243, 0},
    {0, -32.f / 81, 32.f / 81, 16.f / 81, -16.f / 81, 0},
    {0, -8.f / 27, -8.f / 27, 8.f / 27, 8.f / 27, 1},
};

/* Multiplies a line of `from` cells by m, or by its transpose, to give `to` cells. It is unrolled,
 * so that the matrix's zeros and ones cost nothing. */
INLINED void apply(const matrix m, bool transposed, int from, int to, float *const in[SIDE],
                   float *const out[SIDE], int length) {
#pragma omp simd
    for (int c = 0; c < length; c++) {
        UNROLL for (int i = 0; i < to; i++) {
            float sum = -0.f; /* adding to this is free too */
            UNROLL for (int j = 0; j < from; j++) {
                float factor = transposed ? m[j][i] : m[i][j];
                if (factor != 0) sum += factor * in[j][c];
            }
            out[i][c] = sum;
        }
    }
}

/* The same along both axes of a square of cells. */
INLINED void apply_twice(const matrix m, bool transposed, int from, int to, float *const *in,
                         float *const *out, int length) {
    _Alignas(64) float half[SIDE][SIDE][DC_LONGEST_CELL];
    float *sources[SIDE], *results[SIDE];
    for (int x = 0; x < from; x++) {
        UNROLL for (int y = 0; y < from; y++) sources[y] = in[y * from + x];
        UNROLL for (int y = 0; y < to; y++) results[y] = half[y][x];
        apply(m, transposed, from, to, sources, results, length);
    }
    for (int y = 0; y < to; y++) {
        UNROLL for (int x = 0; x < from; x++) sources[x] = half[y][x];
        UNROLL for (int x = 0; x < to; x++) results[x] = out[y * to + x];
        apply(m, transposed, from, to, sources, results, length);
    }
}

#define TRANSFORM(name, m, transposed, from, to)                                                   \
    static TARGET void name(float *const *in, float *const *out, int length) {                     \
        apply_twice(m, transposed, from, to, in, out, length);                                     \
    }

TRANSFORM(of_input, b_transposed, false, SIDE, SIDE)
TRANSFORM(of_kernel, g_transposed, true, KERNEL, SIDE)
TRANSFORM(of_result, a_transposed, true, STEP, SIDE)
TRANSFORM(to_kernel, g_transposed, false, SIDE, KERNEL)
TRANSFORM(to_result, a_transposed, false, SIDE, STEP)

#define SIMD_LOOPS(name)                                                                           \
    { name, WIDTH, pack, multiply, finish, of_input, of_kernel, of_result, to_kernel, to_result }
