/* Each group's channels are copied out, and convolved as a problem of their own. */
#include "nn/conv/conv_kernels.h"
#include "nn/conv/grouped_kernels.h"

void dc_merge_groups_cpu(const dc_launch *k) {
    const float *x = k->in[0];
    float *y = k->out[0];
    for (int i = 0; i < k->count; i++) {
        int from = dc_group_merge_source(k->attrs, i);
        y[i] = from < 0 ? 0 : x[from];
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

size_t dc_conv_groups_prepare_cpu(const dc_launch *k) {
    dc_conv_problem p = one_group(DC_ATTRS_AS(dc_conv_problem, k));
    size_t bytes = dc_conv_prepare_cpu(&(dc_launch){.device = k->device, .attrs = &p});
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

void dc_conv_groups_cpu(const dc_launch *k) {
    const dc_conv_problem *whole = k->attrs, p = one_group(*whole);
    const float *carried = p.pass != DC_CONV_FORWARD && p.has_addend ? k->out[0] : NULL;
    slice result = slice_of(k, RESULT);
    int groups = whole->groups;
    for (int group = 0; group < groups; group++) {
        dc_launch part = {
            .device = k->device, .count = k->count / groups, .attrs = &p, .scratch = k->scratch};
        part.out[0] = take_slice(&part, result, carried, group, groups);
        for (int i = carried ? DC_PRODUCT_FIRST : 0; i < RESULT; i++)
            if (k->in[i]) part.in[i] = take_slice(&part, slice_of(k, i), k->in[i], group, groups);
        dc_conv_cpu(&part);
        copy_rows(result, (float *)k->out[0] + group * result.length, groups * result.length,
                  part.out[0], result.length);
    }
}
