/* Sparse convolutions and pools against dense loops that follow their definitions. */
#include "nn/sparse_support.h"

#include <math.h>

#include "autograd/core/op.h"

/* Clouds */

static int cell_at(grid g, const int32_t *coordinates) {
    int cell = coordinates[0];
    for (int i = 1; i <= g.axes; i++) cell = cell * g.shape[3 - g.axes + i] + coordinates[i];
    return cell;
}

/* A sparse tensor, and its row at each cell, or -1. */
typedef struct {
    grid grid;
    dc_tensor *x;
    int count, channels, *rows;
    const float *values;
} cloud;

static cloud read_cloud(dc_tape *t, dc_tensor *x) {
    test_expect_ok();
    cloud c = {{dc_sparse_dim(x, 3) ? 3 : 2, {dc_sparse_dim(x, 0), 1}}, .x = x};
    for (int i = 1; i <= c.grid.axes; i++) c.grid.shape[3 - c.grid.axes + i] = dc_sparse_dim(x, i);
    c.count = *(int32_t *)test_read(t, dc_sparse_count(t, x));
    c.channels = dc_tensor_dim(x, 1);
    c.values = test_read(t, x);
    c.rows = memset(test_alloc(cells_of(c.grid), sizeof(int)), -1, cells_of(c.grid) * sizeof(int));
    const int32_t *at = test_read(t, dc_sparse_coordinates(t, x));
    int repeats = 0;
    for (int row = 0; row < c.count; row++, at += c.grid.axes + 1) {
        repeats += c.rows[cell_at(c.grid, at)] >= 0;
        c.rows[cell_at(c.grid, at)] = row;
    }
    ck_assert_int_eq(repeats, 0);
    return c;
}

/* Windows */

typedef enum { SUBMANIFOLD, STRIDED, TRANSPOSED, INVERSE, MAX_POOL, AVG_POOL } kind;

/* Its lists are for three axes, of which a 2D grid takes the last two. */
typedef struct {
    kind kind;
    grid grid;
    int rarity, in, out, size[3], stride[3], pad[3], dilation[3];
} window_case;

#define ONES                                                                                       \
    { 1, 1, 1 }
static const window_case cases[] = {
    {SUBMANIFOLD, {3, {2, 6, 9, 11}}, 3, 3, 5, {3, 3, 3}, ONES, {1, 1, 1}, ONES},
    {SUBMANIFOLD, {3, {1, 7, 9, 11}}, 4, 16, 24, {3, 1, 5}, ONES, {2, 0, 2}, {2, 1, 1}},
    {SUBMANIFOLD, {3, {1, 6, 7, 8}}, 5, 8, 8, {5, 5, 5}, ONES, {2, 2, 2}, ONES},
    {SUBMANIFOLD, {2, {3, 1, 20, 17}}, 2, 40, 72, {1, 3, 3}, ONES, {0, 3, 1}, {1, 3, 1}},
    {SUBMANIFOLD, {3, {1, 3, 5, 9}}, 2, 136, 200, {3, 3, 3}, ONES, {1, 1, 1}, ONES},
    {SUBMANIFOLD, {2, {1, 1, 130, 140}}, 3, 4, 4, {1, 3, 3}, ONES, {0, 1, 1}, ONES},
    {STRIDED, {3, {2, 9, 10, 11}}, 9, 5, 12, {3, 3, 3}, {2, 2, 2}, {0, 1, 1}, ONES},
    {STRIDED, {3, {1, 9, 10, 11}}, 20, 32, 7, {2, 3, 4}, {3, 2, 4}, {1, 2, 0}, {1, 2, 2}},
    {STRIDED, {2, {2, 1, 15, 16}}, 12, 6, 6, {1, 3, 2}, ONES, {0, 0, 1}, {1, 2, 1}},
    {TRANSPOSED, {3, {2, 4, 5, 6}}, 6, 9, 16, {3, 2, 3}, {2, 2, 2}, {1, 0, 1}, ONES},
    {TRANSPOSED, {2, {1, 1, 9, 8}}, 4, 4, 3, {1, 3, 2}, {1, 2, 3}, {0, 1, 0}, {1, 2, 1}},
    {INVERSE, {3, {2, 8, 9, 10}}, 7, 10, 6, {3, 3, 2}, {2, 2, 2}, {1, 0, 0}, ONES},
    {INVERSE, {2, {1, 1, 14, 15}}, 5, 16, 16, {1, 3, 3}, {1, 2, 3}, {0, 1, 2}, {1, 1, 2}},
    {MAX_POOL, {3, {2, 7, 8, 9}}, 3, 16, 16, {2, 2, 2}, {2, 2, 2}, {0, 0, 0}, ONES},
    {MAX_POOL, {2, {2, 1, 12, 13}}, 3, 67, 67, {1, 3, 3}, {1, 2, 1}, {0, 1, 1}, {1, 1, 2}},
    {AVG_POOL, {3, {2, 7, 8, 9}}, 4, 8, 8, {3, 3, 2}, {2, 2, 2}, {1, 1, 0}, ONES},
    {AVG_POOL, {2, {1, 1, 12, 13}}, 2, 3, 3, {1, 2, 2}, {1, 2, 2}, {0, 0, 1}, ONES}};

/* Enough rows for a GPU to take its wider tiles. */
static const window_case wide_cases[] = {
    {SUBMANIFOLD, {2, {1, 1, 190, 190}}, 2, 64, 96, {1, 1, 3}, ONES, {0, 0, 1}, ONES},
    {SUBMANIFOLD, {2, {1, 1, 140, 140}}, 2, 24, 232, {1, 3, 1}, ONES, {0, 1, 0}, ONES}};

static int offsets_of(const window_case *c) {
    return c->size[0] * c->size[1] * c->size[2];
}

static dc_spec weight_spec(const window_case *c) {
    return c->grid.axes == 2 ? DC_SPEC(DC_F32, c->out, c->size[1], c->size[2], c->in)
                             : DC_SPEC(DC_F32, c->out, c->size[0], c->size[1], c->size[2], c->in);
}

static dc_tensor *apply(dc_tape *t, const window_case *c, dc_tensor *x, dc_tensor *w,
                        dc_tensor *b) {
    const int skip = 3 - c->grid.axes, capacity = 12 * dc_tensor_dim(x, 0);
    const int *stride = c->stride + skip, *pad = c->pad + skip, *dilation = c->dilation + skip;
    if (c->kind == SUBMANIFOLD) return dc_submanifold_conv(t, x, w, b, dilation);
    if (c->kind == STRIDED) return dc_sparse_conv(t, x, w, b, stride, pad, dilation, capacity);
    if (c->kind == TRANSPOSED)
        return dc_sparse_conv_transpose(t, x, w, b, stride, pad, INTS(1, 0, 0), dilation, capacity);
    if (c->kind == INVERSE) return dc_sparse_inverse_conv(t, x, w, b);
    return (c->kind == MAX_POOL ? dc_sparse_max_pool : dc_sparse_avg_pool)(
        t, x, c->size + skip, stride, pad, dilation, capacity);
}

/* Rows of the input and the output that an offset joins. */
typedef struct {
    int in, out, offset;
} pair;

typedef struct {
    pair *items;
    int count;
} pairs;

/* The cell of the fine grid that an offset of a coarse cell's window covers, or -1. */
static int covered_cell(const window_case *c, grid coarse, grid fine, int cell, int offset) {
    int result = 0, scale = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const int at = cell % coarse.shape[axis + 1] * c->stride[axis] - c->pad[axis] +
                       offset % c->size[axis] * c->dilation[axis];
        if (at < 0 || at >= fine.shape[axis + 1]) return -1;
        result += at * scale;
        scale *= fine.shape[axis + 1];
        cell /= coarse.shape[axis + 1];
        offset /= c->size[axis];
    }
    return result + cell * scale;
}

/* Also checks that a result which makes its own sites has those that x reaches, and no others. */
static pairs find_pairs(const window_case *c, const cloud *x, const cloud *y) {
    const bool upwards = c->kind == TRANSPOSED || c->kind == INVERSE;
    const grid coarse = upwards ? x->grid : y->grid, fine = upwards ? y->grid : x->grid;
    pairs p = {test_alloc((size_t)x->count * offsets_of(c) + 1, sizeof(pair)), 0};
    bool *reached = test_alloc(y->count + 1, sizeof *reached);
    int missing = 0, extra = 0;
    for (int i = 0; i < cells_of(coarse) * offsets_of(c); i++) {
        const int cell = i / offsets_of(c), offset = i % offsets_of(c);
        const int other = covered_cell(c, coarse, fine, cell, offset);
        if (other < 0 || x->rows[upwards ? cell : other] < 0) continue;
        const pair found = {x->rows[upwards ? cell : other], y->rows[upwards ? other : cell],
                            offset};
        missing += found.out < 0;
        if (found.out < 0) continue;
        p.items[p.count++] = found;
        reached[found.out] = true;
    }
    for (int row = 0; row < y->count; row++) extra += !reached[row];
    if (c->kind != SUBMANIFOLD && c->kind != INVERSE) ck_assert_int_eq(missing + extra, 0);
    return p;
}

static void expect_grid(const window_case *c, grid x, grid y) {
    for (int i = 0; i < 3; i++) {
        const int span = (c->size[i] - 1) * c->dilation[i] + 1 - 2 * c->pad[i];
        int side = (x.shape[i + 1] - span) / c->stride[i] + 1;
        if (c->kind == TRANSPOSED)
            side = (x.shape[i + 1] - 1) * c->stride[i] + span + (i == 3 - x.axes);
        ck_assert_int_eq(y.shape[i + 1], c->kind == INVERSE ? c->grid.shape[i + 1] : side);
    }
}

typedef struct {
    float *y, *dx, *dw, *db;
} results;

static void convolve(const window_case *c, const cloud *x, pairs p, const float *w, const float *dy,
                     results r) {
    for (const pair *at = p.items; at < p.items + p.count; at++) {
        for (int o = 0; o < c->out; o++) {
            for (int i = 0; i < c->in; i++) {
                const int tap = (o * offsets_of(c) + at->offset) * c->in + i;
                r.y[at->out * c->out + o] += w[tap] * x->values[at->in * c->in + i];
                r.dx[at->in * c->in + i] += w[tap] * dy[at->out * c->out + o];
                r.dw[tap] += x->values[at->in * c->in + i] * dy[at->out * c->out + o];
            }
        }
    }
}

static void pool(const window_case *c, const cloud *x, int rows, pairs p, const float *dy,
                 results r) {
    int *held = test_alloc(rows, sizeof *held);
    for (const pair *at = p.items; at < p.items + p.count; held[at++->out]++) {
        for (int i = 0; i < c->in; i++) {
            float *y = &r.y[at->out * c->in + i], value = x->values[at->in * c->in + i];
            *y = c->kind == AVG_POOL || !held[at->out] ? *y + value : fmaxf(*y, value);
        }
    }
    for (const pair *at = p.items; at < p.items + p.count; at++) {
        for (int i = 0; i < c->in; i++) {
            const int from = at->in * c->in + i, to = at->out * c->in + i;
            if (c->kind == AVG_POOL) r.dx[from] += dy[to] / (float)held[at->out];
            if (c->kind == MAX_POOL && x->values[from] == r.y[to]) r.dx[from] += dy[to];
        }
    }
    for (int i = 0; c->kind == AVG_POOL && i < rows * c->in; i++)
        r.y[i] /= (float)DC_MAX(held[i / c->in], 1);
}

/* The random values are exact in every type, so only results are rounded. */
static void check_window(const window_case *c, dc_precision precision) {
    dc_tape *t = test_tape_at(precision);
    dc_tensor *input = random_sparse(t, c->grid, c->rarity, c->in, 5);
    if (c->kind == INVERSE) {
        window_case down = *c;
        down.kind = MAX_POOL;
        input = apply(t, &down, input, NULL, NULL);
    }
    dc_tensor *w = random_param(t, weight_spec(c), 1),
              *b = random_param(t, DC_SPEC(DC_F32, c->out), 2);
    input = dc_cast(t, input, dc_compute_dtype(dc_tape_device(t)));
    dc_tensor *output = apply(t, c, input, w, b);
    const cloud x = read_cloud(t, input), y = read_cloud(t, output);
    const float *dy = test_random(dc_tensor_count(output), 4);
    dc_backward_from(t, output, test_input(t, output->spec, dy));
    expect_grid(c, x.grid, y.grid);
    const pairs p = find_pairs(c, &x, &y);
    const results r = {test_alloc(dc_tensor_count(output), 4),
                       test_alloc(dc_tensor_count(input), 4), test_alloc(dc_tensor_count(w), 4),
                       test_alloc(c->out, 4)};
    if (c->kind < MAX_POOL) {
        const float *bias = test_read(t, b);
        for (int i = 0; i < y.count * c->out; i++) {
            r.y[i] = bias[i % c->out];
            r.db[i % c->out] += dy[i];
        }
        convolve(c, &x, p, test_read(t, w), dy, r);
        test_expect_near(t, dc_grad(w), r.dw, 1e-4f);
        test_expect_near(t, dc_grad(b), r.db, 1e-4f);
    } else {
        pool(c, &x, dc_tensor_dim(output, 0), p, dy, r);
    }
    test_expect_near(t, output, r.y, test_tolerance(output->spec.dtype));
    test_expect_near(t, dc_grad(input), r.dx, test_tolerance(output->spec.dtype));
}

START_TEST(windows_are_their_dense_definitions) {
    for (dc_precision p = 0; p <= DC_PRECISION_FP16; p++)
        for (int i = 0; i < DC_COUNT(cases) && (test_on_gpu || p >= DC_PRECISION_FP32); i++)
            check_window(&cases[i], p);
}
END_TEST

START_TEST(so_are_wide_tiles) {
    for (dc_precision p = 0; p <= DC_PRECISION_FP16; p++)
        for (int i = 0; i < DC_COUNT(wide_cases); i++) check_window(&wide_cases[i], p);
}
END_TEST

/* Whole numbers that reach 127 are not rounded, so the sums are those of floats. */
START_TEST(int8_sums_are_exact) {
    for (int i = 0; i < DC_COUNT(cases) + (test_on_gpu ? DC_COUNT(wide_cases) : 0); i++) {
        const window_case *c = i < DC_COUNT(cases) ? &cases[i] : &wide_cases[i - DC_COUNT(cases)];
        if (c->kind > TRANSPOSED) continue;
        dc_tape *t = test_tape(DC_F32);
        dc_tensor *limit = dc_tensor_new(t, DC_SHAPE(1), FLOATS(127));
        dc_tensor *x =
            dc_floor(t, dc_mul(t, random_sparse(t, c->grid, c->rarity, c->in, 0), limit));
        const int terms = offsets_of(c) * c->in;
        float *w = test_random((int64_t)c->out * terms, 1);
        for (int j = 0; j < c->out * terms; j++) w[j] = j % terms ? floorf(127 * w[j]) : 127;
        dc_tensor *weight = test_input(t, weight_spec(c), w),
                  *b = random_param(t, DC_SPEC(DC_F32, c->out), 2);
        test_expect_near(
            t, apply(t, c, dc_sparse_quantize(t, x, limit), weight, b),
            test_read(t, dc_sparse_features(t, dc_add(t, apply(t, c, x, weight, NULL), b))), 1e-6f);
        ck_assert_int_eq(count_nodes(t, "sparse_conv_int8"), 1);
    }
}
END_TEST

TEST_SUITE(sparse_windows, windows_are_their_dense_definitions,
           TEST_ONLY_IF(test_on_gpu, so_are_wide_tiles), int8_sums_are_exact)
