/* Winograd's F(4x4, 3x3). A 4x4 tile of the result, from a 6x6 tile d and a kernel g, is
 *   y = A' [(G g G') . (B' d B)] A,   and so   dg = G' [(A dy A') . (B' d B)] G,
 * where ' transposes and . multiplies cell by cell. Over channels and tiles, each of the 36 cells
 * is a matrix product, of what is called a plane here. dx is dy convolved with the mirrored kernel.
 */
#include "nn/conv/cpu/winograd.h"

#include "nn/matmul/multiply_cpu.h"

enum { KERNEL = 3, STEP = 4, SIDE = 6, PLANES = SIDE * SIDE };
enum { BLOCK = 64 };       /* channels that are transformed together */
enum { MOST_TILES = 384 }; /* in the planes at one time */
enum { FEWEST_TILES = 64, FEWEST_CHANNELS = 32 };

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

/* Vectors of channels, `step` floats apart. */
typedef struct {
    float *first;
    int64_t step;
} cells;

/* Inlined and unrolled, so that the matrix's zeros and ones cost nothing. */
#define UNROLLED static DC_ALWAYS_INLINE

/* Multiplies `from` cells by m, or by its transpose, to give `to` cells. */
UNROLLED void apply(const matrix m, bool transpose, int from, int to, cells in, cells out,
                    int channels) {
#pragma omp simd
    for (int c = 0; c < channels; c++) {
#pragma GCC unroll 6
        for (int i = 0; i < to; i++) {
            float sum = -0.f; /* adding to this is free too */
#pragma GCC unroll 6
            for (int j = 0; j < from; j++) {
                float factor = transpose ? m[j][i] : m[i][j];
                if (factor != 0) sum += factor * in.first[j * in.step + c];
            }
            out.first[i * out.step + c] = sum;
        }
    }
}

/* The same along both axes of a square of cells. */
UNROLLED void apply_twice(const matrix m, bool transpose, int from, int to, cells in, cells out,
                          int channels) {
    float half[SIDE][SIDE][BLOCK];
    for (int x = 0; x < from; x++)
        apply(m, transpose, from, to, (cells){in.first + x * in.step, from * in.step},
              (cells){half[0][x], (int64_t)SIDE * BLOCK}, channels);
    for (int y = 0; y < to; y++)
        apply(m, transpose, from, to, (cells){half[y][0], BLOCK},
              (cells){out.first + y * to * out.step, out.step}, channels);
}

/* Takes a map's tiles to the planes, or back. */
typedef struct {
    void (*run)(cells in, cells out, int channels);
    int side;   /* of a tile in the map */
    int border; /* by which it overlaps its neighbours */
} transform;

#define TRANSFORM(name, m, transpose, from, to, side, border)                                      \
    static void run_##name(cells in, cells out, int channels) {                                    \
        apply_twice(m, transpose, from, to, in, out, channels);                                    \
    }                                                                                              \
    static const transform name = {run_##name, side, border}

TRANSFORM(of_input, b_transposed, false, SIDE, SIDE, SIDE, 1);
TRANSFORM(of_kernel, g_transposed, true, KERNEL, SIDE, KERNEL, 0);
TRANSFORM(of_result, a_transposed, true, STEP, SIDE, STEP, 0);
TRANSFORM(to_kernel, g_transposed, false, SIDE, KERNEL, KERNEL, 0);
TRANSFORM(to_result, a_transposed, false, SIDE, STEP, STEP, 0);

/* [N,H,W,C]. A weight is one too, with one tile in each of its O images. */
typedef struct {
    float *values;
    int height, width, channels;
} map;

static int tiles_of(int height, int width) {
    return DC_CEIL_DIV(height, STEP) * DC_CEIL_DIV(width, STEP);
}

/* Points to each cell of a tile, row by row; NULL for one outside the map. */
static void locate(const transform *t, map m, int tile, float *at[PLANES]) {
    int across = DC_CEIL_DIV(m.width, STEP), each = tiles_of(m.height, m.width);
    int top = tile % each / across * STEP - t->border, left = tile % across * STEP - t->border;
    float *image = m.values + (int64_t)(tile / each) * m.height * m.width * m.channels;
    for (int y = top; y < top + t->side; y++)
        for (int x = left; x < left + t->side; x++) {
            bool inside = y >= 0 && y < m.height && x >= 0 && x < m.width;
            *at++ = inside ? image + (y * m.width + x) * m.channels : NULL;
        }
}

/* Fills each plane with [count, C], from tile `first` on. */
static void gather(const transform *t, map m, bool mirror, int first, int count, cells planes) {
#pragma omp parallel for
    for (int i = 0; i < count; i++) {
        float *at[PLANES], tile[PLANES][BLOCK];
        int last = t->side * t->side - 1;
        locate(t, m, first + i, at);
        for (int c = 0; c < m.channels; c += BLOCK) {
            int channels = DC_MIN(BLOCK, m.channels - c);
            for (int cell = 0; cell <= last; cell++) {
                const float *from = at[mirror ? last - cell : cell];
                for (int j = 0; j < channels; j++) tile[cell][j] = from ? from[c + j] : 0;
            }
            t->run((cells){tile[0], BLOCK}, (cells){planes.first + i * m.channels + c, planes.step},
                   channels);
        }
    }
}

static void scatter(const transform *t, cells planes, int first, int count, bool adds, map m) {
#pragma omp parallel for
    for (int i = 0; i < count; i++) {
        float *at[PLANES], tile[PLANES][BLOCK];
        locate(t, m, first + i, at);
        for (int c = 0; c < m.channels; c += BLOCK) {
            int channels = DC_MIN(BLOCK, m.channels - c);
            t->run((cells){planes.first + i * m.channels + c, planes.step}, (cells){tile[0], BLOCK},
                   channels);
            for (int cell = 0; cell < t->side * t->side; cell++) {
                float *to = at[cell];
                for (int j = 0; to && j < channels; j++)
                    to[c + j] = adds ? to[c + j] + tile[cell][j] : tile[cell][j];
            }
        }
    }
}

static void multiply_planes(bool transpose_a, bool transpose_b, int rows, int columns, int depth,
                            cells a, cells b, bool accumulate, cells c) {
#pragma omp parallel for
    for (int i = 0; i < PLANES; i++)
        dc_multiply(transpose_a, transpose_b, rows, columns, depth, a.first + i * a.step,
                    b.first + i * b.step, accumulate, c.first + i * c.step);
}

static int tile_count(const dc_conv_problem *p) {
    return p->images * tiles_of(p->height, p->width);
}

/* The tiles are worked on in bands of about one size. */
static int band_tiles(const dc_conv_problem *p) {
    return DC_CEIL_DIV(tile_count(p), DC_CEIL_DIV(tile_count(p), MOST_TILES));
}

/* An odd number of cache lines, so that a tile's 36 cells do not compete for one set of them. */
static int64_t plane_size(int rows, int columns) {
    return DC_ROUND_UP((int64_t)rows * columns, 32) + 16;
}

bool dc_winograd_pays(const dc_conv_problem *p) {
    return p->kernel_height == KERNEL && p->kernel_width == KERNEL && p->stride == 1 &&
           p->pad == 1 && p->dilation == 1 && DC_MIN(p->height, p->width) >= 2 * STEP &&
           tile_count(p) >= FEWEST_TILES && DC_MIN(p->in, p->out) >= FEWEST_CHANNELS;
}

size_t dc_winograd_scratch_size(const dc_conv_problem *p) {
    int band = band_tiles(p);
    return sizeof(float) * PLANES *
           (plane_size(p->out, p->in) + plane_size(band, p->in) + plane_size(band, p->out));
}

/* A launch by name: the three factors, and the planes of each. */
typedef struct {
    const dc_conv_problem *p;
    map weight, x, y;
    cells weight_planes, x_planes, y_planes;
} job;

static job job_of(const dc_launch *k, const float *weight, const float *x, const float *y) {
    const dc_conv_problem *p = k->attrs;
    job j = {.p = p,
             .weight = {(float *)weight, KERNEL, KERNEL, p->in},
             .x = {(float *)x, p->height, p->width, p->in},
             .y = {(float *)y, p->height, p->width, p->out},
             .weight_planes = {k->scratch, plane_size(p->out, p->in)}};
    j.x_planes = (cells){j.weight_planes.first + PLANES * j.weight_planes.step,
                         plane_size(band_tiles(p), p->in)};
    j.y_planes =
        (cells){j.x_planes.first + PLANES * j.x_planes.step, plane_size(band_tiles(p), p->out)};
    return j;
}

/* From x to y, or from dy back to dx. */
static void convolve(job j, bool back) {
    map from = back ? j.y : j.x, to = back ? j.x : j.y;
    cells in = back ? j.y_planes : j.x_planes, out = back ? j.x_planes : j.y_planes;
    gather(&of_kernel, j.weight, back, 0, j.p->out, j.weight_planes);
    for (int first = 0; first < tile_count(j.p); first += band_tiles(j.p)) {
        int count = DC_MIN(band_tiles(j.p), tile_count(j.p) - first);
        gather(&of_input, from, false, first, count, in);
        multiply_planes(false, !back, count, to.channels, from.channels, in, j.weight_planes, false,
                        out);
        scatter(&to_result, out, first, count, back && j.p->has_addend, to);
    }
}

static void weight_grad(job j) {
    for (int first = 0; first < tile_count(j.p); first += band_tiles(j.p)) {
        int count = DC_MIN(band_tiles(j.p), tile_count(j.p) - first);
        gather(&of_input, j.x, false, first, count, j.x_planes);
        gather(&of_result, j.y, false, first, count, j.y_planes);
        multiply_planes(true, false, j.p->out, j.p->in, count, j.y_planes, j.x_planes, first > 0,
                        j.weight_planes);
    }
    scatter(&to_kernel, j.weight_planes, 0, j.p->out, j.p->has_addend, j.weight);
}

void dc_winograd(const dc_launch *k) {
    const float *first = k->in[DC_PRODUCT_FIRST], *second = k->in[DC_PRODUCT_SECOND],
                *result = k->out[0];
    switch (DC_ATTRS_AS(dc_conv_problem, k).pass) {
    case DC_CONV_FORWARD: convolve(job_of(k, second, first, result), false); break;
    case DC_CONV_INPUT_GRAD: convolve(job_of(k, second, result, first), true); break;
    default: weight_grad(job_of(k, result, second, first));
    }
}
