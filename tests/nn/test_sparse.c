/* Sparse ops against dense loops that follow their definitions, and values worked by hand.
 * tests/python/test_sparse.py compares a network with spconv. */
#include "support/tensors.h"

#include <detc/functional.h>
#include <detc/sparse.h>
#include <math.h>

#include "autograd/core/op.h"
#include "base/random.h"

#define INTS(...) ((const int[]){__VA_ARGS__})
#define FLOATS(...) ((const float[]){__VA_ARGS__})

/* Clouds */

/* A 2D grid has a depth of 1 here. */
typedef struct {
    int axes, shape[4];
} grid;

static int cells_of(grid g) {
    return g.shape[0] * g.shape[1] * g.shape[2] * g.shape[3];
}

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

/* One cell in `rarity` is a site. The rows are in no order, and the unused ones hold rubbish. */
static dc_tensor *random_sparse(dc_tape *t, grid g, int rarity, int channels, uint64_t seed) {
    enum { SPARE = 37, PRIME = 7919 };
    const int rank = g.axes + 1, cells = cells_of(g);
    int32_t count = 0, *at = test_alloc((size_t)(cells + SPARE) * rank, sizeof *at);
    int dims[4] = {g.shape[0]};
    for (int i = 1; i < rank; i++) dims[i] = g.shape[4 - rank + i];
    for (int64_t i = 0; i < cells; i++) {
        if (dc_random_key(seed, i) % rarity) continue;
        for (int axis = rank - 1, cell = (int)(i * PRIME % cells); axis >= 0; cell /= dims[axis--])
            at[count * rank + axis] = cell % dims[axis];
        count++;
    }
    const int capacity = count + SPARE;
    float *values = test_random((int64_t)capacity * channels, seed + 1);
    for (int i = count * channels; i < capacity * channels; i++) values[i] = NAN;
    return dc_sparse_tensor(t, test_param(t, DC_SPEC(DC_F32, capacity, channels), values),
                            test_input(t, DC_SPEC(DC_I32, capacity, rank), at),
                            test_input(t, DC_SPEC(DC_I32, 1), &count), rank, dims);
}

static dc_tensor *random_param(dc_tape *t, dc_spec spec, uint64_t seed) {
    return test_param(t, spec, test_random(dc_spec_count(spec), seed));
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

/* Small tensors by hand */

static dc_tensor *ints(dc_tape *t, int rank, const int *dims, const int *values) {
    return dc_tensor_new_as(t, DC_I32, rank, dims, values);
}

/* One channel, on a 2D grid. */
static dc_tensor *small(dc_tape *t, int capacity, int count, const float *values, const int *at,
                        const int *shape) {
    dc_tensor *features = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(capacity, 1), values));
    return dc_sparse_tensor(t, features, ints(t, DC_SHAPE(capacity, 3), at),
                            ints(t, DC_SHAPE(1), &count), 3, shape);
}

static void expect_ints(dc_tape *t, const dc_tensor *x, const int *expected) {
    const int32_t *found = test_read(t, x);
    ck_assert_int_eq(memcmp(found, expected, dc_spec_size(x->spec)), 0);
}

/* tf32 would lose the last bits of both operands. */
START_TEST(fp32_keeps_its_precision) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = small(t, 1, 1, FLOATS(1.0001f), INTS(0, 0, 0), INTS(1, 1, 1));
    dc_tensor *w = test_param(t, DC_SPEC(DC_F32, 1, 1, 1, 1), FLOATS(3.0007f));
    dc_tensor *y = dc_submanifold_conv(t, x, w, NULL, NULL);
    dc_backward_from(t, y, test_input(t, y->spec, FLOATS(2.0003f)));
    test_expect_near(t, y, FLOATS(3.00100007f), 4e-7f);
    test_expect_near(t, dc_grad(w), FLOATS(2.00050003f), 4e-7f);
}
END_TEST

START_TEST(dense_tensors_go_both_ways) {
    dc_tape *t = test_tape(DC_F32);
    const float values[] = {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, -2, 3, 4, 0, 0};
    dc_tensor *dense = test_param(t, DC_SPEC(DC_F32, 2, 2, 2, 2), values);
    dc_tensor *x = dc_sparse_from_dense(t, dense, 4), *back = dc_sparse_to_dense(t, x);
    dc_backward(t, back);
    expect_ints(t, dc_sparse_coordinates(t, x), INTS(0, 0, 1, 1, 0, 1, 1, 1, 0, -1, -1, -1));
    test_expect_near(t, x, FLOATS(1, 0, 0, -2, 3, 4, 0, 0), 0);
    test_expect_near(t, back, values, 0);
    test_expect_near(t, dc_grad(dense), FLOATS(0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0), 0);
    test_expect_near(t, dc_sparse_features(t, dc_exp(t, dc_sub(t, x, x))),
                     FLOATS(1, 1, 1, 1, 1, 1, 0, 0), 0);
}
END_TEST

START_TEST(a_sum_has_the_sites_of_either) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *a = small(t, 2, 2, FLOATS(1, 2), INTS(0, 0, 0, 0, 1, 1), INTS(1, 2, 2));
    dc_tensor *b = small(t, 2, 2, FLOATS(10, 20), INTS(0, 1, 1, 0, 0, 1), INTS(1, 2, 2));
    dc_tensor *sum = dc_sparse_to_dense(t, dc_sparse_add(t, a, b, 0));
    dc_backward_from(t, sum, test_input(t, sum->spec, FLOATS(5, 6, 7, 8)));
    test_expect_near(t, sum, FLOATS(1, 20, 0, 12), 0);
    test_expect_near(t, dc_grad(a), FLOATS(5, 8), 0);
    test_expect_near(t, dc_grad(b), FLOATS(8, 6), 0);
    dc_add(t, a, b);
    test_expect_error("add: two sparse tensors have different sites");
}
END_TEST

START_TEST(global_pools_take_each_sample) {
    const int at[] = {2, 0, 0, 0, 0, 0, 2, 0, 1, 0, 1, 1, 2, 1, 0, 1, 0, 0};
    for (int takes_max = 0; takes_max < 2; takes_max++) {
        dc_tape *t = test_tape(DC_F32);
        dc_tensor *x = small(t, 6, 5, FLOATS(4, -1, 1, -3, 4, 99), at, INTS(3, 2, 2));
        dc_tensor *y = (takes_max ? dc_sparse_global_max_pool : dc_sparse_global_avg_pool)(t, x);
        dc_backward_from(t, y, test_input(t, y->spec, FLOATS(2, 5, 6)));
        test_expect_near(t, y, takes_max ? FLOATS(-1, 0, 4) : FLOATS(-2, 0, 3), 0);
        test_expect_near(t, dc_grad(x),
                         takes_max ? FLOATS(3, 2, 0, 0, 3, 0) : FLOATS(2, 1, 2, 1, 2, 0), 0);
    }
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = random_sparse(t, (grid){2, {3, 1, 20, 30}}, 1, 5, 0);
    dc_tensor *dense = dc_reshape(t, dc_sparse_to_dense(t, x), DC_SHAPE(3, -1, 5));
    test_expect_near(t, dc_sparse_global_avg_pool(t, x), test_read(t, dc_mean(t, dense, 1, false)),
                     1e-6f);
    test_expect_near(t, dc_sparse_global_max_pool(t, x), test_read(t, dc_amax(t, dense, 1, false)),
                     0);
}
END_TEST

/* It is the BatchNorm of the rows in use, whatever the others and their gradients hold. */
START_TEST(batch_norm_counts_the_sites_alone) {
    for (int channels = 5; channels <= 16; channels += 11) {
        dc_tape *t = test_tape(DC_F32);
        const dc_spec vector = DC_SPEC(DC_F32, channels);
        dc_tensor *sparse = dc_exp(t, random_sparse(t, (grid){2, {1, 1, 80, 90}}, 2, channels, 0));
        const int count = (int)dc_item(t, dc_sparse_count(t, sparse));
        dc_tensor *x[] = {sparse,
                          test_param(t, DC_SPEC(DC_F32, count, channels), test_read(t, sparse))};
        dc_tensor *y[2], *scale[2], *variance[2], *losses[2];
        for (int i = 0; i < 2; i++) {
            scale[i] = random_param(t, vector, 1);
            variance[i] = test_input(t, vector, NULL);
            y[i] = dc_batch_norm(t, x[i], scale[i], random_param(t, vector, 2),
                                 test_input(t, vector, NULL), variance[i], true, 0.5, 1e-5);
            dc_tensor *dy = test_input(t, y[i]->spec, test_random(dc_tensor_count(y[i]), 3));
            losses[i] = dc_sum(t, dc_mul(t, y[i], dy), DC_ALL_AXES, false);
        }
        dc_backward(t, dc_add(t, losses[0], losses[1]));
        const int unused = dc_tensor_dim(sparse, 0) - count;
        test_expect_near(t, y[0], test_read(t, dc_pad(t, y[1], 0, 0, unused, 0)), 1e-5f);
        test_expect_near(t, dc_grad(x[0]), test_read(t, dc_pad(t, dc_grad(x[1]), 0, 0, unused, 0)),
                         1e-5f);
        test_expect_near(t, dc_grad(scale[0]), test_read(t, dc_grad(scale[1])), 1e-4f);
        test_expect_near(t, variance[0], test_read(t, variance[1]), 1e-5f);
    }
}
END_TEST

START_TEST(voxels_are_means_of_their_first_points) {
    dc_tape *t = test_tape(DC_F32);
    const float xyz[][3] = {{1.5f, 0, 2}, {-1, 0, 0}, {1, 0.5f, 3},  {NAN, 0, 0}, {1, 0, 2},
                            {1, 0, 2},    {2, 0, 0},  {-1.5f, 0, 0}, {0, 0, 0}};
    dc_tensor *points = test_param(t, DC_SPEC(DC_F32, 9, 3), xyz), *voxels, *lists;
    dc_tensor *samples = ints(t, DC_SHAPE(9), INTS(0, 0, 0, 0, 0, 1, 0, 0, 0));
    dc_tensor *x = dc_voxelize(t, points, ints(t, DC_SHAPE(1), INTS(8)), samples, 2,
                               FLOATS(-1, 0, 0, 2, 1, 4), FLOATS(1, 1, 2), 2, 4, &voxels, &lists);
    dc_backward(t, x);
    ck_assert(dc_sparse_dim(x, 1) == 2 && dc_sparse_dim(x, 2) == 1 && dc_sparse_dim(x, -1) == 3);
    expect_ints(t, dc_sparse_coordinates(t, x),
                INTS(0, 1, 0, 2, 0, 0, 0, 0, 1, 1, 0, 2, -1, -1, -1, -1));
    expect_ints(t, voxels, INTS(0, 1, 0, -1, 0, 2, -1, -1, -1));
    expect_ints(t, lists, INTS(0, 2, 1, -1, 5, -1, -1, -1));
    test_expect_near(t, x, FLOATS(1.25f, 0.25f, 2.5f, -1, 0, 0, 1, 0, 2, 0, 0, 0), 0);
    test_expect_near(t, dc_mean(t, dc_grad(points), 1, false),
                     FLOATS(0.5f, 1, 0.5f, 0, 0, 1, 0, 0, 0), 1e-6f);
}
END_TEST

/* Of 2^62 cells, the last site's index equals the first's in its low 32 bits. */
START_TEST(a_grid_may_be_vast) {
    enum { SIDE = 1 << 30 };
    dc_tape *t = test_tape(DC_F32);
    const int at[] = {3, SIDE - 1, SIDE - 1, 3, SIDE - 1, SIDE - 2, 3, SIDE - 5, SIDE - 1};
    dc_tensor *x = small(t, 3, 3, FLOATS(1, 10, 100), at, INTS(4, SIDE, SIDE));
    dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, 1, 3, 1), FLOATS(2, 3, 5));
    test_expect_near(t, dc_submanifold_conv(t, x, w, NULL, NULL), FLOATS(23, 35, 300), 0);
    dc_tensor *y = dc_sparse_max_pool(t, x, INTS(2, 2), NULL, NULL, NULL, 2);
    test_expect_near(t, y, FLOATS(10, 100), 0);
    expect_ints(t, dc_sparse_coordinates(t, y),
                INTS(3, SIDE / 2 - 1, SIDE / 2 - 1, 3, SIDE / 2 - 3, SIDE / 2 - 1));
    dc_sparse_to_dense(t, x);
    test_expect_error("sparse_to_dense: a tensor holds at most");
}
END_TEST

/* Errors */

static void expect_fault(dc_tape *t, dc_tensor *x, const char *text) {
    test_expect_ok();
    ck_assert_int_eq(dc_read(t, x, test_alloc(dc_tensor_count(x), sizeof(float))), DC_ERR_DATA);
    dc_tape_flush(t);
    test_expect_error(text);
}

START_TEST(bad_data_is_named) {
    dc_tape *t = test_tape(DC_F32);
    const int shape[] = {2, 40, 50}, two[] = {0, 1, 2, 1, 20, 20};
    expect_fault(t, small(t, 4, 4, NULL, INTS(0, 0, 0, 1, 2, 3, 1, 2, 3, 0, 0, 0), shape),
                 "sparse_tensor: rows 1 and 2 have the same coordinates, (1, 2, 3)");
    expect_fault(t, small(t, 3, 3, NULL, INTS(0, 0, 0, 1, 40, 3, 2, 0, 0), shape),
                 "row 1 is at (1, 40, 3), which is outside the grid of 2 x 40 x 50");
    expect_fault(t, small(t, 1, 1, NULL, INTS(-1, 0, 0), shape), "row 0 is at (-1, 0, 0)");
    expect_fault(t, small(t, 2, 3, NULL, two, shape),
                 "the count is 3, and must be from 0 to the 2");
    expect_fault(t, small(t, 2, -1, NULL, two, shape), "the count is -1");
    for (int size = 2; size <= 12; size += 10) {
        dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, size, size, 1), NULL);
        expect_fault(
            t, dc_sparse_conv(t, small(t, 2, 2, NULL, two, shape), w, NULL, NULL, NULL, NULL, 7),
            size == 2 ? "sparse_conv: its result on the grid of 2 x 39 x 49 has 8 sites, but a "
                        "capacity of 7"
                      : "has more than 45 sites, but a capacity of 7");
    }
    dc_tensor *points = dc_tensor_new(t, DC_SHAPE(2, 3), FLOATS(0, 0, 0, 1, 1, 1));
    expect_fault(t,
                 dc_voxelize(t, points, NULL, NULL, 1, FLOATS(0, 0, 0, 2, 2, 2), FLOATS(1, 1, 1), 1,
                             1, NULL, NULL),
                 "voxelize: its result on the grid of 1 x 2 x 2 x 2 has 2 sites");
    test_expect_near(t, small(t, 2, 2, FLOATS(1, 2), two, shape), FLOATS(1, 2), 0);
}
END_TEST

START_TEST(wrong_arguments_are_named) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = small(t, 1, 1, NULL, INTS(0, 0, 0), INTS(1, 4, 4));
    dc_tensor *w = dc_tensor_new(t, DC_SHAPE(1, 2, 2, 1), NULL);
    dc_submanifold_conv(t, dc_sparse_features(t, x), w, NULL, NULL);
    test_expect_error("expected a sparse tensor, not a plain f32[1,1]");
    dc_submanifold_conv(t, x, w, NULL, NULL);
    test_expect_error("a centred kernel has odd sizes, not 2");
    dc_submanifold_conv(t, x, dc_tensor_new(t, DC_SHAPE(1, 3, 3, 3, 1), NULL), NULL, NULL);
    test_expect_error("expected a weight [O,kh,kw,I] for a 2D grid");
    dc_sparse_conv(t, x, w, NULL, INTS(1, 0), NULL, NULL, 0);
    test_expect_error("there is no window of size 2, stride 0");
    dc_sparse_conv(t, x, w, NULL, NULL, NULL, INTS(4, 1), 0);
    test_expect_error("turns a side of 4 cells into 0");
    dc_sparse_conv(t, x, w, NULL, NULL, NULL, NULL, -1);
    test_expect_error("cannot be -1");
    dc_sparse_inverse_conv(t, x, w, NULL);
    test_expect_error("no convolution or pool made these sites");
    dc_sparse_inverse_conv(t, dc_sparse_max_pool(t, x, INTS(3, 3), NULL, NULL, NULL, 0), w, NULL);
    test_expect_error("has the size 2, but the one that made these sites had 3");
    dc_sparse_add(t, x, small(t, 1, 1, NULL, INTS(0, 0, 0), INTS(1, 4, 5)), 0);
    test_expect_error("different grids");
}
END_TEST

/* Networks */

static void free_net(void *net) {
    dc_module_free(net);
}

static void free_plan(void *plan) {
    dc_plan_free(plan);
}

static dc_module *small_net(dc_device *device) {
    dc_module *net = test_defer(free_net, dc_module_new(device, 1));
    dc_nn_submanifold_conv(net, NULL, 5, 24, 3, INTS(3, 3, 3), NULL, true);
    dc_nn_batch_norm(net, NULL, 24);
    dc_nn_function(net, NULL, dc_relu);
    dc_nn_sparse_max_pool(net, NULL, 3, INTS(2, 2, 2), NULL, NULL, NULL, true, 0);
    dc_nn_submanifold_conv(net, NULL, 24, 32, 3, INTS(3, 3, 3), NULL, false);
    dc_nn_sparse_conv(net, NULL, 32, 48, 3, INTS(3, 3, 3), INTS(2, 2, 2), INTS(1, 1, 1), NULL, true,
                      0);
    dc_nn_function(net, NULL, dc_relu);
    dc_nn_sparse_inverse_conv(net, NULL, 48, 7, 3, INTS(3, 3, 3), true);
    return net;
}

static int count_nodes(const dc_tape *t, const char *name) {
    int count = 0;
    for (int i = 0; dc_tape_node(t, i); i++) count += !strcmp(dc_tape_node(t, i)->op->name, name);
    return count;
}

START_TEST(layers_share_their_tables) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = random_sparse(t, (grid){3, {1, 4, 4, 4}}, 2, 2, 0);
    dc_tensor *w = random_param(t, DC_SPEC(DC_F32, 2, 3, 3, 3, 2), 0), *halves[2];
    const int before = count_nodes(t, "find_neighbours");
    for (int i = 0; i < 3; i++) x = dc_relu(t, dc_submanifold_conv(t, x, w, NULL, NULL));
    for (int i = 0; i < 2; i++)
        halves[i] = dc_sparse_conv(t, x, w, NULL, INTS(2, 2, 2), NULL, NULL, 0);
    dc_backward(t, dc_sparse_inverse_conv(t, dc_add(t, halves[0], halves[1]), w, NULL));
    test_expect_ok();
    ck_assert_int_eq(count_nodes(t, "find_neighbours") - before, 3); /* across, down and up */
}
END_TEST

/* On a GPU the later runs are one graph. The third has no sites. */
START_TEST(a_plan_repeats_bit_for_bit_and_takes_an_empty_input) {
    dc_device *device = test_device(test_on_gpu ? DC_F16 : DC_F32);
    dc_module *net = small_net(device);
    dc_tape *t = dc_tape_new(device);
    dc_tensor *x = random_sparse(t, (grid){3, {2, 12, 30, 30}}, 4, 5, 0), *count = NULL;
    for (int i = 0; !count; i++)
        if (dc_spec_equal(dc_tape_tensor(t, i)->spec, DC_SPEC(DC_I32, 1)))
            count = dc_tape_tensor(t, i);
    dc_tensor *y = dc_forward(t, net, x), *variance = dc_module_tensor(t, net, "1.running_var");
    dc_backward(t, dc_mul(t, y, y));
    dc_tensor *kept[] = {dc_keep(y), dc_keep(dc_grad(x)),
                         dc_keep(dc_grad(dc_module_tensor(t, net, "0.weight"))),
                         dc_keep(dc_grad(dc_module_tensor(t, net, "1.weight")))};
    dc_plan *plan;
    ck_assert_msg(dc_plan_new(&plan, t) == DC_OK, "%s", dc_error(test_ctx()));
    test_defer(free_plan, plan);
    const int32_t all = *(int32_t *)test_read(t, count);
    const float *first[DC_COUNT(kept)];
    for (int run = 0; run < 5; run++) {
        dc_write(t, count, INTS(run == 2 ? 0 : all));
        dc_plan_run(plan);
        for (int i = 0; i < DC_COUNT(kept); i++) {
            if (run == 0) first[i] = test_read(t, kept[i]);
            ck_assert(isnormal(first[i][0]));
            test_expect_near(t, kept[i],
                             run == 2 ? test_alloc(dc_tensor_count(kept[i]), 4) : first[i], 0);
        }
    }
    ck_assert(isnormal(*(float *)test_read(t, variance)));
    dc_write(t, count, INTS(-5));
    dc_plan_run(plan);
    dc_device_wait(device);
    test_expect_error("the count is -5");
}
END_TEST

/* int8 */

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

START_TEST(an_int8_network_is_fused_and_close) {
    dc_device *device = test_device(DC_F32);
    dc_module *net = small_net(device);
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = random_sparse(t, (grid){3, {1, 8, 12, 12}}, 3, 5, 0);
    dc_write(t, dc_module_tensor(t, net, "1.weight"), test_random(24, 1));
    dc_write(t, dc_module_tensor(t, net, "1.bias"), test_random(24, 2));
    for (int i = 0; i < 20; i++) dc_forward(t, net, x);
    dc_module_train(net, false);
    dc_sparse_set_mode(net, DC_SPARSE_INT8);
    dc_forward(t, net, x);
    test_expect_error("module 0: to compute in int8, it must be calibrated first");
    dc_sparse_set_mode(net, DC_SPARSE_CALIBRATE);
    dc_tensor *exact = dc_forward(t, net, x);
    dc_sparse_set_mode(net, DC_SPARSE_INT8);
    dc_tensor *y = dc_forward(t, net, x), *zeros = dc_sub(t, exact, exact);
    const float error = dc_item(t, dc_mse_loss(t, y, exact));
    ck_assert(error > 0 && sqrtf(error / dc_item(t, dc_mse_loss(t, zeros, exact))) < 0.02f);
    ck_assert_int_eq(count_nodes(t, "to_int8"), 4 + 1); /* the weights, and the first input alone */
}
END_TEST

TEST_SUITE(sparse, windows_are_their_dense_definitions,
           TEST_ONLY_IF(test_on_gpu, so_are_wide_tiles), fp32_keeps_its_precision,
           dense_tensors_go_both_ways, a_sum_has_the_sites_of_either, global_pools_take_each_sample,
           batch_norm_counts_the_sites_alone, voxels_are_means_of_their_first_points,
           a_grid_may_be_vast, bad_data_is_named, wrong_arguments_are_named,
           layers_share_their_tables, a_plan_repeats_bit_for_bit_and_takes_an_empty_input,
           int8_sums_are_exact, an_int8_network_is_fused_and_close)
