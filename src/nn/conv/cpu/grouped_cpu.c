/* A depthwise convolution is worked out directly. For other groups, the channels of each are copied
 * out and convolved as a problem of their own. */
#include "nn/conv/conv_kernels.h"

enum { PARALLEL_FROM = 1 << 15 };

void dc_merge_groups_cpu(const dc_launch *k) {
    dc_dtype dtype = k->out_spec[0].dtype;
    for (int i = 0; i < k->count; i++) {
        int from = dc_group_merge_source(k->attrs, i);
        dc_store_float(k->out[0], dtype, i, from < 0 ? 0 : dc_load_float(k->in[0], dtype, from));
    }
}

/* The three tensors, of which the pass adds to one. The weight lies as [taps,C] here. */
typedef struct {
    float *x, *weight, *y;
} factors;

/* The terms of one tap in one row of y, where rows are counted through all images. */
static void add_terms(const dc_conv_problem *p, factors f, int tap, int row) {
    int from = row % p->out_height * p->stride - p->pad + tap / p->kernel_width * p->dilation;
    int left = tap % p->kernel_width * p->dilation - p->pad, channels = p->in;
    if (from < 0 || from >= p->height) return;
    float *line = f.x + ((int64_t)(row / p->out_height) * p->height + from) * p->width * channels;
    for (int column = 0; column < p->out_width; column++) {
        int at = left + column * p->stride;
        if (at < 0 || at >= p->width) continue;
        float *x = line + at * channels, *w = f.weight + tap * channels;
        float *y = f.y + ((int64_t)row * p->out_width + column) * channels;
        float *sum = p->pass == DC_CONV_FORWARD ? y : p->pass == DC_CONV_INPUT_GRAD ? x : w;
        const float *a = p->pass == DC_CONV_FORWARD ? x : y;
        const float *b = p->pass == DC_CONV_WEIGHT_GRAD ? x : w;
        for (int c = 0; c < channels; c++) sum[c] += a[c] * b[c];
    }
}

static void transpose(float *to, const float *from, int rows, int columns) {
    for (int i = 0; i < rows * columns; i++) to[i % columns * rows + i / columns] = from[i];
}

/* Threads share out whichever of taps and rows keeps their sums apart. */
static void depthwise(const dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    int taps = p->kernel_height * p->kernel_width, rows = p->images * p->out_height;
    float *first = (float *)k->in[DC_PRODUCT_FIRST], *second = (float *)k->in[DC_PRODUCT_SECOND];
    float *result = k->out[0], *weight = k->scratch;
    bool parallel = (int64_t)rows * p->out_width * p->out > PARALLEL_FROM;
    if (p->pass == DC_CONV_FORWARD || !p->has_addend) memset(result, 0, sizeof(float) * k->count);
    transpose(weight, p->pass == DC_CONV_WEIGHT_GRAD ? result : second, p->out, taps);
    if (p->pass == DC_CONV_FORWARD) {
#pragma omp parallel for if (parallel)
        for (int row = 0; row < rows; row++)
            for (int tap = 0; tap < taps; tap++)
                add_terms(p, (factors){first, weight, result}, tap, row);
        dc_conv_epilogue_cpu(k);
    } else if (p->pass == DC_CONV_INPUT_GRAD) {
        for (int tap = 0; tap < taps; tap++) {
#pragma omp parallel for if (parallel)
            for (int row = 0; row < rows; row++)
                add_terms(p, (factors){result, weight, first}, tap, row);
        }
    } else {
#pragma omp parallel for if (parallel)
        for (int tap = 0; tap < taps; tap++)
            for (int row = 0; row < rows; row++)
                add_terms(p, (factors){second, weight, first}, tap, row);
        transpose(result, weight, taps, p->out);
    }
}

/* The operands are the launch's inputs and then its result. */
enum { RESULT = DC_PRODUCT_BIAS + 1, OPERANDS };

/* A group's part of an operand: `length` values of each row. A weight or a bias is one row. */
typedef struct {
    int64_t rows, length;
} slice;

static slice slice_of(const dc_launch *k, int operand) {
    const dc_conv_problem *p = k->attrs;
    dc_spec spec = operand == RESULT ? k->out_spec[0] : k->in_spec[operand];
    bool is_weight = p->pass == DC_CONV_WEIGHT_GRAD
                         ? operand == RESULT || operand == DC_PRODUCT_ADDEND
                         : operand == DC_PRODUCT_SECOND;
    if (!spec.rank) return (slice){0};
    if (is_weight) return (slice){1, dc_spec_count(spec) / p->groups};
    return (slice){dc_spec_rows(spec), dc_spec_columns(spec) / p->groups};
}

static size_t bytes_of(slice s) {
    return DC_ROUND_UP(sizeof(float) * s.rows * s.length, DC_ALIGNMENT);
}

static dc_conv_problem one_group(dc_conv_problem p) {
    p.in /= p.groups;
    p.out /= p.groups;
    p.groups = 1;
    return p;
}

size_t dc_grouped_conv_prepare_cpu(dc_launch *k) {
    const dc_conv_problem *whole = k->attrs, p = one_group(*whole);
    dc_launch part = {.device = k->device, .attrs = &p};
    size_t bytes = dc_conv_prepare_cpu(&part);
    k->prepared = part.prepared;
    if (dc_conv_is_depthwise(whole))
        return sizeof(float) * whole->out * p.kernel_height * p.kernel_width;
    for (int i = 0; i < OPERANDS; i++) bytes += bytes_of(slice_of(k, i));
    return bytes;
}

static void copy_rows(slice s, float *to, int64_t to_pitch, const float *from, int64_t from_pitch) {
    for (int64_t row = 0; row < s.rows; row++)
        memcpy(to + row * to_pitch, from + row * from_pitch, sizeof(float) * s.length);
}

/* Copies the group's part to the start of the launch's scratch memory, and takes that from it. */
static float *take_slice(dc_launch *part, slice s, const float *whole, int group, int groups) {
    float *copy = part->scratch;
    if (whole) copy_rows(s, copy, s.length, whole + group * s.length, groups * s.length);
    part->scratch = (char *)part->scratch + bytes_of(s);
    return copy;
}

static void group_by_group(const dc_launch *k) {
    const dc_conv_problem *whole = k->attrs, p = one_group(*whole);
    const float *carried = p.pass != DC_CONV_FORWARD && p.has_addend ? k->out[0] : NULL;
    slice result = slice_of(k, RESULT);
    int groups = whole->groups;
    for (int group = 0; group < groups; group++) {
        dc_launch part = {.device = k->device,
                          .count = k->count / groups,
                          .attrs = &p,
                          .scratch = k->scratch,
                          .prepared = k->prepared};
        part.out[0] = take_slice(&part, result, carried, group, groups);
        for (int i = carried ? DC_PRODUCT_FIRST : 0; i < RESULT; i++)
            if (k->in[i]) part.in[i] = take_slice(&part, slice_of(k, i), k->in[i], group, groups);
        dc_conv_cpu(&part);
        copy_rows(result, (float *)k->out[0] + group * result.length, groups * result.length,
                  part.out[0], result.length);
    }
}

void dc_grouped_conv_cpu(const dc_launch *k) {
    (dc_conv_is_depthwise(k->attrs) ? depthwise : group_by_group)(k);
}
