/* Sums are taken in doubles. Neighbouring columns go together, so that rows are read in order. */
#include "autograd/ops/reduce_kernels.h"

enum { COLUMNS = 64 };

/* Some neighbouring lines along the axis. */
typedef struct {
    int outer, column, count;
    int64_t first; /* value */
} lines;

typedef void lines_fn(const dc_launch *k, dc_axis_shape s, lines l);

static void for_all_lines(const dc_launch *k, dc_axis_shape s, lines_fn *work) {
    const int tiles = (s.inner - 1) / COLUMNS + 1;
    const bool is_large = (int64_t)s.outer * s.length * s.inner > DC_PARALLEL_FROM;
#pragma omp parallel for collapse(2) if (is_large)
    for (int outer = 0; outer < s.outer; outer++) {
        for (int tile = 0; tile < tiles; tile++) {
            int column = tile * COLUMNS;
            work(k, s,
                 (lines){outer, column, DC_MIN(COLUMNS, s.inner - column),
                         (int64_t)outer * s.length * s.inner + column});
        }
    }
}

static void sum_floats(const dc_launch *k, dc_axis_shape s, lines l) {
    const dc_dtype dtype = k->in_spec[0].dtype;
    double sum[COLUMNS];
    memset(sum, 0, l.count * sizeof *sum);
    for (int64_t j = 0, at = l.first; j < s.length; j++, at += s.inner)
        for (int c = 0; c < l.count; c++) sum[c] += dc_load_float(k->in[0], dtype, at + c);
    for (int c = 0; c < l.count; c++)
        dc_store_float(k->out[0], k->out_spec[0].dtype, l.outer * s.inner + l.column + c,
                       (float)(sum[c] * DC_ATTRS_AS(dc_reduce_attrs, k).factor));
}

static void sum_integers(const dc_launch *k, dc_axis_shape s, lines l) {
    const uint32_t *x = k->in[0];
    uint32_t *sum = (uint32_t *)k->out[0] + l.outer * s.inner + l.column;
    memset(sum, 0, l.count * sizeof *sum);
    for (int64_t j = 0, at = l.first; j < s.length; j++, at += s.inner)
        for (int c = 0; c < l.count; c++) sum[c] += x[at + c];
}

static void find_extremes(const dc_launch *k, dc_axis_shape s, lines l) {
    const dc_dtype dtype = k->in_spec[0].dtype;
    uint64_t best[COLUMNS];
    memset(best, 0, l.count * sizeof *best);
    for (int64_t j = 0, at = l.first; j < s.length; j++, at += s.inner) {
        for (int c = 0; c < l.count; c++) {
            uint64_t key = dc_extreme_key(k->attrs, k->in[0], dtype, at + c, (int)j);
            best[c] = DC_MAX(best[c], key);
        }
    }
    for (int c = 0; c < l.count; c++)
        dc_store_extreme(k->attrs, k->out[0], k->in[0], dtype, l.outer, l.column + c, best[c]);
}

void dc_reduce_cpu(const dc_launch *k) {
    const dc_reduce_attrs *a = k->attrs;
    for_all_lines(k, a->shape,
                  a->kind != DC_REDUCE_SUM        ? find_extremes
                  : k->in_spec[0].dtype == DC_I32 ? sum_integers
                                                  : sum_floats);
}

static void softmax(const dc_launch *k, dc_axis_shape s, lines l) {
    const bool is_log = DC_ATTRS_AS(dc_softmax_attrs, k).is_log;
    const dc_dtype dtype = k->in_spec[0].dtype;
    for (int64_t first = l.first; first < l.first + l.count; first++) {
        const int64_t end = first + (int64_t)s.length * s.inner;
        float largest = -INFINITY;
        double sum = 0;
        for (int64_t i = first; i < end; i += s.inner)
            largest = fmaxf(largest, dc_load_float(k->in[0], dtype, i));
        for (int64_t i = first; i < end; i += s.inner)
            sum += expf(dc_load_float(k->in[0], dtype, i) - largest);
        const float scale = (float)(is_log ? log(sum) : 1 / sum);
        for (int64_t i = first; i < end; i += s.inner)
            dc_store_float(
                k->out[0], k->out_spec[0].dtype, i,
                dc_softmax_of(is_log, dc_load_float(k->in[0], dtype, i), largest, scale));
    }
}

void dc_softmax_cpu(const dc_launch *k) {
    for_all_lines(k, DC_ATTRS_AS(dc_softmax_attrs, k).shape, softmax);
}

static float input(const dc_launch *k, int index, int64_t i) {
    return dc_load_float(k->in[index], k->in_spec[index].dtype, i);
}

static void softmax_grad(const dc_launch *k, dc_axis_shape s, lines l) {
    const bool is_log = DC_ATTRS_AS(dc_softmax_attrs, k).is_log;
    for (int64_t first = l.first; first < l.first + l.count; first++) {
        const int64_t end = first + (int64_t)s.length * s.inner;
        double sum = 0;
        for (int64_t i = first; i < end; i += s.inner)
            sum += input(k, 1, i) * (is_log ? 1 : input(k, 0, i));
        for (int64_t i = first; i < end; i += s.inner)
            dc_store_float(k->out[0], k->out_spec[0].dtype, i,
                           dc_softmax_slope(is_log, input(k, 0, i), input(k, 1, i), (float)sum));
    }
}

void dc_softmax_grad_cpu(const dc_launch *k) {
    for_all_lines(k, DC_ATTRS_AS(dc_softmax_attrs, k).shape, softmax_grad);
}

static void cumsum(const dc_launch *k, dc_axis_shape s, lines l) {
    for (int c = 0; c < l.count; c++)
        dc_cumsum_line(k->attrs, k->out[0], k->in[0], l.outer * s.inner + l.column + c);
}

void dc_cumsum_cpu(const dc_launch *k) {
    for_all_lines(k, DC_ATTRS_AS(dc_cumsum_attrs, k).shape, cumsum);
}
