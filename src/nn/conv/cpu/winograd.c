/* Winograd's F(4x4, 3x3). A 4x4 tile of the result, from a 6x6 tile d and a kernel g, is
 *   y = A' [(G g G') . (B' d B)] A,   and so   dg = G' [(A dy A') . (B' d B)] G,
 * where ' transposes and . multiplies cell by cell. Over channels and tiles, each of the 36 cells
 * is a matrix product, of what is called a plane here. dx is dy convolved with the mirrored kernel.
 */
#include "nn/conv/cpu/winograd.h"

#include "nn/conv/cpu/simd.h"
#include "nn/matmul/multiply_cpu.h"

enum { KERNEL = DC_WINOGRAD_KERNEL, STEP = DC_WINOGRAD_STEP, SIDE = DC_WINOGRAD_SIDE };
enum { TAPS = KERNEL * KERNEL, PLANES = SIDE * SIDE, BLOCK = DC_LONGEST_CELL };
enum { FEWEST_CHANNELS = 32 };

/* The 36 planes, `step` floats apart. */
typedef struct {
    float *first;
    int64_t step;
} planes;

static void cells_at(planes all, int64_t offset, float *cells[PLANES]) {
    for (int i = 0; i < PLANES; i++) cells[i] = all.first + i * all.step + offset;
}

/* [N,H,W,C]. A weight is one too, with one tile in each of its O images. */
typedef struct {
    float *values;
    int height, width, channels;
} map;

/* The tiles of a map, from `first` on. Those of side 6 overlap their neighbours. */
typedef struct {
    map m;
    int side, first, count;
} tiles;

static int tiles_of(int height, int width) {
    return DC_CEIL_DIV(height, STEP) * DC_CEIL_DIV(width, STEP);
}

/* The offset of each cell of tile i, row by row; -1 for one outside the map. */
static void locate(const tiles *t, int i, int64_t at[PLANES]) {
    const map m = t->m;
    int across = DC_CEIL_DIV(m.width, STEP), each = tiles_of(m.height, m.width);
    int tile = t->first + i, border = t->side == SIDE;
    int top = tile % each / across * STEP - border, left = tile % across * STEP - border;
    for (int y = top; y < top + t->side; y++)
        for (int x = left; x < left + t->side; x++) {
            bool inside = y >= 0 && y < m.height && x >= 0 && x < m.width;
            *at++ =
                inside ? (((int64_t)(tile / each) * m.height + y) * m.width + x) * m.channels : -1;
        }
}

/* Fills each plane with [count, C]. */
static void gather(dc_transform *transform, tiles t, planes to) {
    static const float zeros[BLOCK];
#pragma omp parallel for
    for (int i = 0; i < t.count; i++) {
        int64_t at[PLANES];
        float *in[PLANES], *out[PLANES];
        locate(&t, i, at);
        for (int c = 0; c < t.m.channels; c += BLOCK) {
            for (int cell = 0; cell < t.side * t.side; cell++)
                in[cell] = at[cell] < 0 ? (float *)zeros : t.m.values + at[cell] + c;
            cells_at(to, (int64_t)i * t.m.channels + c, out);
            transform(in, out, DC_MIN(BLOCK, t.m.channels - c));
        }
    }
}

/* The channels that the planes hold, of the weight's or the result's. */
typedef struct {
    int first, count;
} columns;

static void scatter(const dc_simd *simd, dc_transform *transform, planes from, columns part,
                    dc_epilogue epilogue, tiles t) {
#pragma omp parallel for
    for (int i = 0; i < t.count; i++) {
        int64_t at[PLANES];
        _Alignas(64) float tile[STEP * STEP][BLOCK];
        float *in[PLANES], *out[STEP * STEP];
        locate(&t, i, at);
        for (int cell = 0; cell < STEP * STEP; cell++) out[cell] = tile[cell];
        for (int c = 0; c < part.count; c += BLOCK) {
            const int length = DC_MIN(BLOCK, part.count - c), channel = part.first + c;
            cells_at(from, (int64_t)i * part.count + c, in);
            transform(in, out, length);
            for (int cell = 0; cell < t.side * t.side; cell++)
                if (at[cell] >= 0)
                    simd->finish(tile[cell], dc_epilogue_at(epilogue, at[cell], channel), length,
                                 t.m.values + at[cell] + channel);
        }
    }
}

/* An odd number of cache lines, so that a tile's 36 cells do not compete for one set of them. */
static int64_t plane_size(int rows, int width) {
    return DC_ROUND_UP((int64_t)rows * width, 32) + 16;
}

/* A pass takes `in` channels to `out`, and works on so many tiles and columns at a time. Tiles come
 * in bands of about one size. If one band holds them all, the weight's planes are used only once,
 * and are made a few columns at a time so that they stay in the cache. */
typedef struct {
    int in, out, tiles, band, columns;
    int64_t weight_plane, in_plane, out_plane;
} layout;

static int tile_count(const dc_conv_problem *p) {
    return p->images * tiles_of(p->height, p->width);
}

static layout layout_of(const dc_conv_problem *p) {
    enum { BAND_TILES = 96 };
    const bool back = p->pass == DC_CONV_INPUT_GRAD, of_weight = p->pass == DC_CONV_WEIGHT_GRAD;
    layout l = {.in = back ? p->out : p->in, .out = back ? p->in : p->out, .tiles = tile_count(p)};
    const int most = of_weight ? 4 * BAND_TILES : l.tiles <= 2 * BAND_TILES ? l.tiles : BAND_TILES;
    l.band = DC_MIN(l.tiles,
                    DC_ROUND_UP(DC_CEIL_DIV(l.tiles, DC_CEIL_DIV(l.tiles, most)), DC_STRIP_ROWS));
    l.columns = of_weight || l.band < l.tiles ? l.out : DC_MIN(l.out, DC_WIDEST_PANEL);
    l.weight_plane = plane_size(l.in, DC_ROUND_UP(l.columns, DC_WIDEST_PANEL));
    l.in_plane = plane_size(l.band, l.in);
    l.out_plane = plane_size(l.band, l.columns);
    return l;
}

bool dc_winograd_pays(const dc_conv_problem *p) {
    const int fewest_tiles = p->pass == DC_CONV_WEIGHT_GRAD ? 64 : 16;
    return p->kernel_height == KERNEL && p->kernel_width == KERNEL && p->stride == 1 &&
           p->pad == 1 && p->dilation == 1 && DC_MIN(p->height, p->width) >= 2 * STEP &&
           tile_count(p) >= fewest_tiles && DC_MIN(p->in, p->out) >= FEWEST_CHANNELS;
}

size_t dc_winograd_scratch_size(const dc_conv_problem *p) {
    const layout l = layout_of(p);
    return sizeof(float) * PLANES * (l.weight_plane + l.in_plane + l.out_plane);
}

/* A launch by name. */
typedef struct {
    const dc_conv_problem *p;
    const dc_simd *simd;
    layout l;
    planes weight, in, out;
} job;

enum { PACKED_DEPTH = 16 }; /* rows of a panel that are transformed together */

/* Packs one tap's part of a panel: `depth` rows from `row` on. */
static void pack_tap(const job *j, const float *weight, int tap, columns part, int row, int depth,
                     float *to) {
    const int64_t in = j->p->in, width = j->simd->panel_width;
    if (j->p->pass == DC_CONV_FORWARD) {
        const float *first = weight + ((int64_t)part.first * TAPS + tap) * in + row;
        j->simd->pack((dc_rows){first, TAPS * in, part.count}, depth, to);
        return;
    }
    if (part.count < width) memset(to, 0, sizeof(float) * depth * width);
    for (int64_t i = 0; i < depth; i++)
        memcpy(to + i * width, weight + ((row + i) * TAPS + TAPS - 1 - tap) * in + part.first,
               sizeof(float) * part.count);
}

/* Fills each of the weight's planes with the panels of these columns. */
static void transform_weight(const job *j, const float *weight, columns part) {
    const int width = j->simd->panel_width, pieces = DC_CEIL_DIV(j->l.in, PACKED_DEPTH);
#pragma omp parallel for
    for (int i = 0; i < DC_CEIL_DIV(part.count, width) * pieces; i++) {
        const int column = i / pieces * width, row = i % pieces * PACKED_DEPTH;
        const int depth = DC_MIN(PACKED_DEPTH, j->l.in - row);
        const columns panel = {part.first + column, DC_MIN(width, part.count - column)};
        _Alignas(64) float taps[TAPS][PACKED_DEPTH * DC_WIDEST_PANEL];
        float *in[TAPS], *out[PLANES];
        for (int tap = 0; tap < TAPS; tap++) pack_tap(j, weight, tap, panel, row, depth, taps[tap]);
        for (int at = 0; at < depth * width; at += BLOCK) {
            for (int tap = 0; tap < TAPS; tap++) in[tap] = taps[tap] + at;
            cells_at(j->weight, (int64_t)column * j->l.in + row * width + at, out);
            j->simd->of_kernel(in, out, DC_MIN(BLOCK, depth * width - at));
        }
    }
}

static void multiply_planes(const job *j, int rows, int width) {
    const int depth = j->l.in;
#pragma omp parallel for
    for (int i = 0; i < PLANES; i++) {
        const float *panels = j->weight.first + i * j->weight.step;
        j->simd->multiply(&(dc_packed_product){
            .a = {j->in.first + i * j->in.step, depth, rows},
            .panels = panels,
            .columns = width,
            .depth = depth,
            .c = j->out.first + i * j->out.step,
            .c_pitch = width,
            .ahead = {panels + j->weight.step, depth, i + 1 < PLANES ? width : 0}});
    }
}

/* From x to y, or from dy back to dx. */
static void convolve(const job *j, const dc_launch *k) {
    const layout *l = &j->l;
    const map from = {(float *)k->in[DC_PRODUCT_FIRST], j->p->height, j->p->width, l->in};
    const map to = {k->out[0], j->p->height, j->p->width, l->out};
    for (int column = 0; column < l->out; column += l->columns) {
        const columns part = {column, DC_MIN(l->columns, l->out - column)};
        transform_weight(j, k->in[DC_PRODUCT_SECOND], part);
        for (int first = 0; first < l->tiles; first += l->band) {
            const int count = DC_MIN(l->band, l->tiles - first);
            if (column == 0) gather(j->simd->of_input, (tiles){from, SIDE, first, count}, j->in);
            multiply_planes(j, count, part.count);
            scatter(j->simd, j->simd->to_result, j->out, part, dc_epilogue_of(k),
                    (tiles){to, STEP, first, count});
        }
    }
}

static void weight_grad(const job *j, const dc_launch *k) {
    const layout *l = &j->l;
    const map dy = {(float *)k->in[DC_PRODUCT_FIRST], j->p->height, j->p->width, l->out};
    const map x = {(float *)k->in[DC_PRODUCT_SECOND], j->p->height, j->p->width, l->in};
    const map dw = {k->out[0], KERNEL, KERNEL, l->in};
    for (int first = 0; first < l->tiles; first += l->band) {
        const int count = DC_MIN(l->band, l->tiles - first);
        gather(j->simd->of_input, (tiles){x, SIDE, first, count}, j->in);
        gather(j->simd->of_result, (tiles){dy, STEP, first, count}, j->out);
#pragma omp parallel for
        for (int i = 0; i < PLANES; i++)
            dc_multiply(true, false, l->out, l->in, count, j->out.first + i * j->out.step,
                        j->in.first + i * j->in.step, first > 0,
                        j->weight.first + i * j->weight.step);
    }
    scatter(j->simd, j->simd->to_kernel, j->weight, (columns){0, l->in}, dc_epilogue_of(k),
            (tiles){dw, KERNEL, 0, l->out});
}

void dc_winograd(const dc_launch *k) {
    job j = {.p = k->attrs, .simd = k->prepared, .l = layout_of(k->attrs)};
    j.weight = (planes){k->scratch, j.l.weight_plane};
    j.in = (planes){j.weight.first + PLANES * j.weight.step, j.l.in_plane};
    j.out = (planes){j.in.first + PLANES * j.in.step, j.l.out_plane};
    (j.p->pass == DC_CONV_WEIGHT_GRAD ? weight_grad : convolve)(&j, k);
}
