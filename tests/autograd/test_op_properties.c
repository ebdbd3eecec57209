/* The general ops on seeded random shapes and types, against their definitions as plain loops. The
 * sizes are chosen to reach each way in which a GPU takes a tensor. The values are multiples of
 * 1/256, so sums are exact and most comparisons are too. */
#include "support/tensors.h"

#include <math.h>
#include <stdio.h>

#include "base/random.h"

typedef struct {
    dc_tape *t;
    uint64_t seed, draws;
    char about[256]; /* for messages */
} trial;

/* A tensor on the host. */
typedef struct {
    dc_spec spec;
    double *at;
} array;

#define TEST_EACH_TRIAL(r, count)                                                                  \
    for (trial r = {.t = test_tape(DC_F32)}; (r).seed < (count); dc_tape_flush((r).t), (r).seed++)

static int draw(trial *r, int below) {
    return (int)(dc_random_key(r->seed, r->draws++) % below);
}

static dc_dtype draw_dtype(trial *r, bool with_ints) {
    return (dc_dtype)draw(r, with_ints ? DC_I32 + 1 : DC_I32);
}

static dc_spec draw_spec(trial *r, dc_dtype dtype) {
    enum { MOST_VALUES = 6000 };
    const int sizes[] = {1, 2, 3, 5, 8, 16, 24, 33, 40};
    dc_spec spec = {dtype, 1 + draw(r, DC_MAX_RANK), {0}};
    for (int i = spec.rank - 1, count = 1; i >= 0; count *= spec.dim[i--]) {
        spec.dim[i] = sizes[draw(r, DC_COUNT(sizes))];
        if (count * spec.dim[i] > MOST_VALUES) spec.dim[i] = 1 + (count * 2 <= MOST_VALUES);
    }
    return spec;
}

static int count_of(dc_spec spec) {
    return (int)dc_spec_count(spec);
}

static array zeros(dc_spec spec) {
    return (array){spec, test_alloc(count_of(spec), sizeof(double))};
}

static array draw_array(trial *r, dc_spec spec) {
    array a = zeros(spec);
    for (int i = 0; i < count_of(spec); i++)
        a.at[i] = (2 * draw(r, 256) - 255) / (spec.dtype == DC_I32 ? 1.0 : 256.0);
    return a;
}

static dc_tensor *upload(trial *r, array a) {
    const int count = count_of(a.spec);
    void *values = test_alloc(count, sizeof(float));
    for (int i = 0; i < count; i++) {
        if (a.spec.dtype == DC_I32)
            ((int32_t *)values)[i] = (int32_t)a.at[i];
        else
            ((float *)values)[i] = (float)a.at[i];
    }
    dc_tensor *x = dc_tensor_new_as(r->t, a.spec.dtype, a.spec.rank, a.spec.dim, values);
    return a.spec.dtype == DC_I32 ? x : dc_require_grad(r->t, x);
}

static double rounded(double value, dc_dtype dtype) {
    float room;
    if (dtype == DC_I32) return value;
    dc_store_float(&room, dtype, 0, (float)value);
    return dc_load_float(&room, dtype, 0);
}

static void expect_close(trial *r, const char *what, const dc_tensor *x, array wanted,
                         double tolerance) {
    const void *values = test_read(r->t, x);
    ck_assert_msg(dc_spec_equal(x->spec, wanted.spec), "%s: %s is %s, not %s", r->about, what,
                  dc_spec_format(x->spec).text, dc_spec_format(wanted.spec).text);
    for (int i = 0; i < count_of(x->spec); i++) {
        double found = x->spec.dtype == DC_I32 ? (double)((const int32_t *)values)[i]
                                               : ((const float *)values)[i];
        double expected = rounded(wanted.at[i], x->spec.dtype);
        if (!(fabs(found - expected) <= tolerance * fmax(1, fabs(expected))))
            ck_abort_msg("%s: value %d of %s is %.9g, not %.9g", r->about, i, what, found,
                         expected);
    }
}

static void expect_same(trial *r, const char *what, const dc_tensor *x, array wanted) {
    expect_close(r, what, x, wanted, 0);
}

static void describe(trial *r, dc_spec a, dc_spec b, int axis) {
    snprintf(r->about, sizeof r->about, "seed %d, %s and %s, axis %d", (int)r->seed,
             dc_spec_format(a).text, dc_spec_format(b).text, axis);
}

/* Gives y a random gradient, and returns that. */
static array draw_gradient(trial *r, dc_tensor *y) {
    test_expect_ok();
    array dy = draw_array(r, y->spec);
    dc_backward_from(r->t, y, upload(r, dy));
    return dy;
}

/* The place in `spec` that broadcasts to value i of `whole`. */
static int source_of(dc_spec spec, dc_spec whole, int i) {
    int at = 0;
    for (int axis = spec.rank - 1, stride = 1; axis >= 0; stride *= spec.dim[axis--]) {
        int size = whole.dim[axis + whole.rank - spec.rank];
        at += spec.dim[axis] == 1 ? 0 : i % size * stride;
        i /= size;
    }
    return at;
}

static dc_spec draw_part(trial *r, dc_spec whole) {
    dc_spec spec = {draw_dtype(r, true), draw(r, 2) ? whole.rank : 1 + draw(r, whole.rank), {0}};
    for (int i = 0; i < spec.rank; i++)
        spec.dim[i] = draw(r, 4) ? whole.dim[i + whole.rank - spec.rank] : 1;
    return spec;
}

static dc_spec joint_spec(dc_spec a, dc_spec b) {
    static const dc_dtype promoted[4][4] = {{DC_F32, DC_F32, DC_F32, DC_F32},
                                            {DC_F32, DC_BF16, DC_F32, DC_BF16},
                                            {DC_F32, DC_F32, DC_F16, DC_F16},
                                            {DC_F32, DC_BF16, DC_F16, DC_I32}};
    dc_spec longer = a.rank > b.rank ? a : b, shorter = a.rank > b.rank ? b : a;
    for (int i = 0; i < shorter.rank; i++)
        if (shorter.dim[i] > 1) longer.dim[i + longer.rank - shorter.rank] = shorter.dim[i];
    return dc_spec_as(longer, promoted[a.dtype][b.dtype]);
}

static void check_broadcast(trial *r, dc_spec left, dc_spec right, bool multiplies) {
    const array a = draw_array(r, left), b = draw_array(r, right);
    array y = zeros(joint_spec(left, right)), less = zeros(dc_spec_as(y.spec, DC_I32));
    describe(r, left, right, 0);
    dc_tensor *ta = upload(r, a), *tb = upload(r, b);
    dc_tensor *ty = (multiplies ? dc_mul : dc_add)(r->t, ta, tb);
    const array dy = y.spec.dtype == DC_I32 ? zeros(y.spec) : draw_gradient(r, ty);
    array da = zeros(left), db = zeros(right);
    for (int i = 0; i < count_of(y.spec); i++) {
        const int ia = source_of(left, y.spec, i), ib = source_of(right, y.spec, i);
        y.at[i] = multiplies ? a.at[ia] * b.at[ib] : a.at[ia] + b.at[ib];
        less.at[i] = a.at[ia] < b.at[ib];
        da.at[ia] += dy.at[i] * (multiplies ? b.at[ib] : 1);
        db.at[ib] += dy.at[i] * (multiplies ? a.at[ia] : 1);
    }
    expect_same(r, "the result", ty, y);
    expect_same(r, "a < b", dc_lt(r->t, ta, tb), less);
    if (left.dtype != DC_I32) expect_close(r, "da", dc_grad(ta), da, 1e-5);
    if (right.dtype != DC_I32) expect_close(r, "db", dc_grad(tb), db, 1e-5);
}

START_TEST(shapes_and_types_broadcast) {
    TEST_EACH_TRIAL (r, 300) {
        const dc_spec whole = draw_spec(&r, DC_F32), left = draw_part(&r, whole);
        check_broadcast(&r, left, draw_part(&r, whole), draw(&r, 2));
    }
}
END_TEST

START_TEST(long_tensors_with_odd_ends_broadcast) {
    TEST_EACH_TRIAL (r, 3) {
        const dc_dtype dtype = (dc_dtype)r.seed;
        const dc_spec odd = DC_SPEC(dtype, 70003);
        check_broadcast(&r, odd, odd, false);
        check_broadcast(&r, odd, DC_SPEC(DC_F32, 1), true);
        check_broadcast(&r, DC_SPEC(dtype, 300, 264), DC_SPEC(DC_F32, 264), true);
    }
}
END_TEST

/* A GPU has a quicker formula for them. */
START_TEST(gelu_of_16_bits_is_rounded_from_the_exact_value) {
    enum { COUNT = 4096 };
    float *values = test_random(COUNT, 1);
    const float *grads = test_random(COUNT, 2);
    for (int i = 0; i < COUNT; i++) values[i] = ldexpf(values[i], i % 8 - 2);
    for (dc_dtype dtype = DC_BF16; dtype <= DC_F16; dtype++) {
        dc_tape *t = test_tape(dtype);
        dc_tensor *x = test_param(t, DC_SPEC(dtype, COUNT), values), *y = dc_gelu(t, x);
        dc_backward_from(t, y, test_input(t, y->spec, grads));
        const float *results[] = {test_read(t, y), test_read(t, dc_grad(x))};
        for (int i = 0; i < 2 * COUNT; i++) {
            const double a = values[i / 2], below = erfc(-a / sqrt(2)) / 2;
            const double slope = below + a * exp(-a * a / 2) / sqrt(2 * acos(-1));
            const double exact = i % 2 ? grads[i / 2] * slope : a * below;
            ck_assert_double_eq_tol(results[i % 2][i / 2], exact,
                                    ldexp(fabs(exact), dtype == DC_F16 ? -11 : -8) + 1e-6);
        }
    }
}
END_TEST

START_TEST(axes_permute) {
    TEST_EACH_TRIAL (r, 200) {
        const array x = draw_array(&r, draw_spec(&r, draw_dtype(&r, true)));
        const int rank = x.spec.rank;
        int axes[DC_MAX_RANK] = {0}, stride[DC_MAX_RANK] = {0};
        for (int i = 0; i < rank; i++) {
            const int other = draw(&r, i + 1);
            axes[i] = axes[other];
            axes[other] = i;
        }
        for (int i = rank - 1, inner = 1; i >= 0; inner *= x.spec.dim[i--]) stride[i] = inner;
        array y = zeros(x.spec);
        for (int i = 0; i < rank; i++) y.spec.dim[i] = x.spec.dim[axes[i]];
        for (int i = 0; i < count_of(y.spec); i++) {
            int from = 0;
            for (int axis = rank - 1, rest = i; axis >= 0; rest /= y.spec.dim[axis--])
                from += rest % y.spec.dim[axis] * stride[axes[axis]];
            y.at[i] = x.at[from];
        }
        describe(&r, x.spec, y.spec, axes[rank - 1]);
        expect_same(&r, "the result", dc_permute(r.t, upload(&r, x), rank, axes), y);
    }
}
END_TEST

static dc_spec resized(dc_spec spec, int axis, int size) {
    spec.dim[axis] = size;
    return spec;
}

static int inner_of(dc_spec spec, int axis) {
    int inner = 1;
    while (++axis < spec.rank) inner *= spec.dim[axis];
    return inner;
}

static int position_of(dc_spec spec, int axis, int i) {
    return i / inner_of(spec, axis) % spec.dim[axis];
}

/* Value i of `from` lies on a line along the axis. This is that line's `position` in `to`. */
static int moved(dc_spec from, dc_spec to, int axis, int i, int position) {
    const int inner = inner_of(from, axis);
    return (i / inner / from.dim[axis] * to.dim[axis] + position) * inner + i % inner;
}

START_TEST(slices_and_padding_keep_their_places) {
    TEST_EACH_TRIAL (r, 150) {
        const array x = draw_array(&r, draw_spec(&r, draw_dtype(&r, true)));
        const int axis = draw(&r, x.spec.rank), length = x.spec.dim[axis];
        const int start = draw(&r, 2) ? draw(&r, length) : 0, step = 1 + draw(&r, 2) * draw(&r, 3);
        const int size = 1 + draw(&r, (length - start - 1) / step + 1), before = 8 * draw(&r, 2);
        array y = zeros(resized(x.spec, axis, before + size + draw(&r, 9))), dx = zeros(x.spec);
        describe(&r, x.spec, y.spec, axis);
        dc_tensor *tx = upload(&r, x);
        dc_tensor *cut = dc_slice(r.t, tx, axis, start, start + (size - 1) * step + 1, step);
        dc_tensor *ty = dc_pad(r.t, cut, axis, before, y.spec.dim[axis] - before - size, 7);
        const array dy = x.spec.dtype == DC_I32 ? zeros(y.spec) : draw_gradient(&r, ty);
        for (int i = 0; i < count_of(y.spec); i++) {
            const int j = position_of(y.spec, axis, i) - before;
            y.at[i] = 7;
            if (j < 0 || j >= size) continue;
            const int from = moved(y.spec, x.spec, axis, i, start + j * step);
            y.at[i] = x.at[from];
            dx.at[from] = dy.at[i];
        }
        expect_same(&r, "the result", ty, y);
        if (x.spec.dtype != DC_I32) expect_same(&r, "dx", dc_grad(tx), dx);
    }
}
END_TEST

START_TEST(parts_split_and_join_again) {
    enum { MOST_PARTS = 40 };
    TEST_EACH_TRIAL (r, 100) {
        const array x = draw_array(&r, draw_spec(&r, draw_dtype(&r, false)));
        const int axis = draw(&r, x.spec.rank), widest = draw(&r, 2) ? 16 : 1;
        int sizes[MOST_PARTS], count = 0;
        for (int left = x.spec.dim[axis]; left; left -= sizes[count++])
            sizes[count] = 1 + draw(&r, DC_MIN(left, widest));
        describe(&r, x.spec, x.spec, axis);
        dc_tensor *tx = upload(&r, x), *parts[MOST_PARTS];
        dc_split_with_sizes(r.t, tx, axis, count, sizes, parts);
        for (int n = 0, start = 0; n < count; start += sizes[n++]) {
            array part = zeros(resized(x.spec, axis, sizes[n]));
            for (int i = 0; i < count_of(part.spec); i++)
                part.at[i] = x.at[moved(part.spec, x.spec, axis, i,
                                        start + position_of(part.spec, axis, i))];
            expect_same(&r, "a part", parts[n], part);
        }
        dc_tensor *joined = dc_concat(r.t, count, parts, axis);
        const array dy = draw_gradient(&r, joined);
        expect_same(&r, "the whole", joined, x);
        expect_same(&r, "dx", dc_grad(tx), dy);
    }
}
END_TEST

/* Small shapes, and then long rows, long columns and what lies between. The axis is 1 in those. */
enum { SMALL_TRIALS = 80, LARGE_TRIALS = 9 };
static dc_spec draw_lines(trial *r, bool with_ints, int *axis) {
    static const int large[LARGE_TRIALS][3] = {{1, 70001, 1}, {1, 65544, 1}, {3, 30000, 1},
                                               {1, 4100, 24}, {2, 9001, 3},  {1, 300, 520},
                                               {2, 700, 67},  {9000, 5, 1},  {70, 1030, 1}};
    const dc_dtype dtype = draw_dtype(r, with_ints);
    dc_spec spec = draw_spec(r, dtype);
    *axis = draw(r, spec.rank);
    if (r->seed >= SMALL_TRIALS) {
        const int *dim = large[r->seed - SMALL_TRIALS];
        spec = DC_SPEC(dtype, dim[0], dim[1], dim[2]);
        *axis = 1;
    }
    describe(r, spec, spec, *axis);
    return spec;
}

START_TEST(lines_reduce) {
    TEST_EACH_TRIAL (r, SMALL_TRIALS + LARGE_TRIALS) {
        int axis;
        const array x = draw_array(&r, draw_lines(&r, true, &axis));
        const dc_spec out = resized(x.spec, axis, 1);
        array sum = zeros(out), largest = zeros(out), smallest = zeros(out);
        array first = zeros(dc_spec_as(out, DC_I32)), running = zeros(x.spec);
        x.at[count_of(x.spec) - 1] =
            x.spec.dtype == DC_I32 ? 256 : 1; /* a maximum in the last run */
        for (int i = 0; i < count_of(x.spec); i++) {
            const int line = moved(x.spec, out, axis, i, 0), j = position_of(x.spec, axis, i);
            running.at[i] = sum.at[line] += x.at[i];
            if (!j || x.at[i] > largest.at[line]) largest.at[line] = x.at[i];
            if (j && x.at[i] >= smallest.at[line]) continue;
            smallest.at[line] = x.at[i];
            first.at[line] = j;
        }
        dc_tensor *tx = upload(&r, x);
        expect_same(&r, "sum", dc_sum(r.t, tx, axis, true), sum);
        expect_same(&r, "amax", dc_amax(r.t, tx, axis, true), largest);
        expect_same(&r, "amin", dc_amin(r.t, tx, axis, true), smallest);
        expect_same(&r, "argmin", dc_argmin(r.t, tx, axis, true), first);
        expect_same(&r, "cumsum", dc_cumsum(r.t, tx, axis), running);
    }
}
END_TEST

START_TEST(lines_take_a_softmax) {
    TEST_EACH_TRIAL (r, SMALL_TRIALS + LARGE_TRIALS) {
        int axis;
        const array x = draw_array(&r, draw_lines(&r, false, &axis));
        const dc_spec out = resized(x.spec, axis, 1);
        const bool is_log = draw(&r, 2) || r.seed >= SMALL_TRIALS; /* or the values would be tiny */
        dc_tensor *tx = upload(&r, x), *ty = (is_log ? dc_log_softmax : dc_softmax)(r.t, tx, axis);
        array dy = draw_gradient(&r, ty), y = zeros(x.spec), dx = zeros(x.spec);
        array total = zeros(out), dot = zeros(out);
        for (int i = 0; i < count_of(x.spec); i++) {
            const int line = moved(x.spec, out, axis, i, 0);
            total.at[line] += exp(x.at[i]);
            dot.at[line] += dy.at[i] * (is_log ? 1 : exp(x.at[i]));
        }
        for (int i = 0; i < count_of(x.spec); i++) {
            const int line = moved(x.spec, out, axis, i, 0);
            const double p = exp(x.at[i]) / total.at[line];
            y.at[i] = is_log ? log(p) : p;
            dx.at[i] = is_log ? dy.at[i] - p * dot.at[line]
                              : p * (dy.at[i] - dot.at[line] / total.at[line]);
        }
        expect_close(&r, "the result", ty, y, test_tolerance(x.spec.dtype));
        expect_close(&r, "dx", dc_grad(tx), dx, 2 * test_tolerance(x.spec.dtype));
    }
}
END_TEST

/* Some indices are out of range, at either end and far beyond. */
START_TEST(indices_pick_and_give_back) {
    TEST_EACH_TRIAL (r, SMALL_TRIALS + LARGE_TRIALS) {
        int axis;
        const dc_spec out = draw_lines(&r, false, &axis);
        const int length = 1 + draw(&r, 12);
        const bool shared = r.seed % 2;
        const array x = draw_array(&r, resized(out, axis, length));
        array indices = zeros(shared ? DC_SPEC(DC_I32, out.dim[axis]) : dc_spec_as(out, DC_I32));
        for (int i = 0; i < count_of(indices.spec); i++)
            indices.at[i] = draw(&r, 20)  ? draw(&r, length + 2) - 1
                            : draw(&r, 2) ? INT32_MAX
                                          : INT32_MIN;
        describe(&r, x.spec, indices.spec, axis);
        dc_tensor *tx = upload(&r, x);
        dc_tensor *ty = (shared ? dc_index_select : dc_gather)(r.t, tx, axis, upload(&r, indices));
        array dy = draw_gradient(&r, ty), y = zeros(out), dx = zeros(x.spec);
        for (int i = 0; i < count_of(out); i++) {
            const int index = (int)indices.at[shared ? position_of(out, axis, i) : i];
            if (index < 0 || index >= length) continue;
            y.at[i] = x.at[moved(out, x.spec, axis, i, index)];
            dx.at[moved(out, x.spec, axis, i, index)] += dy.at[i];
        }
        expect_same(&r, "the result", ty, y);
        expect_same(&r, "dx", dc_grad(tx), dx);
    }
}
END_TEST

/* There are only 256 values, so a line is sorted by counting them, which keeps ties in order. */
START_TEST(topk_is_a_stable_sort) {
    TEST_EACH_TRIAL (r, SMALL_TRIALS + LARGE_TRIALS) {
        int axis;
        const array x = draw_array(&r, draw_lines(&r, true, &axis));
        const int length = x.spec.dim[axis], k = r.seed % 2 ? length : 1 + draw(&r, length);
        const bool largest = draw(&r, 2);
        const double scale = (x.spec.dtype == DC_I32 ? 1 : 256) * (largest ? -1 : 1);
        const dc_spec lines = resized(x.spec, axis, 1), out = resized(x.spec, axis, k);
        array y = zeros(out), where = zeros(dc_spec_as(out, DC_I32));
        for (int line = 0; line < count_of(lines); line++) {
            int before[257] = {0};
            for (int j = 0; j < length; j++)
                before[(int)(x.at[moved(lines, x.spec, axis, line, j)] * scale + 255) / 2 + 1]++;
            for (int bin = 1; bin < DC_COUNT(before); bin++) before[bin] += before[bin - 1];
            for (int j = 0; j < length; j++) {
                const double value = x.at[moved(lines, x.spec, axis, line, j)];
                const int place = before[(int)(value * scale + 255) / 2]++;
                if (place >= k) continue;
                y.at[moved(lines, out, axis, line, place)] = value;
                where.at[moved(lines, out, axis, line, place)] = j;
            }
        }
        dc_tensor *indices, *values = dc_topk(r.t, upload(&r, x), k, axis, largest, &indices);
        expect_same(&r, "the values", values, y);
        expect_same(&r, "the indices", indices, where);
    }
}
END_TEST

TEST_SUITE(op_properties, shapes_and_types_broadcast, long_tensors_with_odd_ends_broadcast,
           gelu_of_16_bits_is_rounded_from_the_exact_value, axes_permute,
           slices_and_padding_keep_their_places, parts_split_and_join_again, lines_reduce,
           lines_take_a_softmax, indices_pick_and_give_back, topk_is_a_stable_sort)
