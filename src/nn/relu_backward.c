#include "nn/relu_backward.h"

#include "autograd/core/op.h"
#include "nn/operands.h"

/* `y` and `values` may be NULL. */
static void mask_and_sum(const float *dy, const float *y, float *values, dc_spec spec, float *sums,
                         int slices) {
    int64_t rows = dc_spec_rows(spec), columns = dc_spec_columns(spec);
#pragma omp parallel for if (slices > 8)
    for (int s = 0; s < slices; s++) {
        float *sum = sums + s * columns;
        memset(sum, 0, sizeof(float) * columns);
        for (int64_t r = rows * s / slices; r < rows * (s + 1) / slices; r++) {
            for (int64_t c = 0, at = r * columns; c < columns; c++, at++) {
                float value = dy[at];
                if (y) value = y[at] > 0 ? value : 0;
                if (values) values[at] = value;
                sum[c] += value;
            }
        }
    }
}

static void relu_backward(const dc_launch *k) {
    mask_and_sum(k->in[0], k->in[1], k->out[0], k->in_spec[0], k->out[1], k->out_spec[1].dim[0]);
}

DC_DEFINE_WIDENED(dc_relu_backward, relu_backward);

static void slice_sums(const dc_launch *k) {
    mask_and_sum(k->in[0], NULL, NULL, k->in_spec[0], k->out[0], k->out_spec[0].dim[0]);
}

DC_DEFINE_WIDENED(dc_slice_sums, slice_sums);

void dc_column_sums_cpu(const dc_launch *k) {
    mask_and_sum(k->in[0], NULL, NULL, k->in_spec[0], k->out[0], 1);
}

/* Where the type stays, dy becomes the values in place, and so stays in the cache. */
const dc_op dc_relu_backward_op = {
    .name = "relu_backward", DC_WIDENED_KERNELS(dc_relu_backward), .carries = 1};
static const dc_op cast_op = {.name = "relu_backward", DC_WIDENED_KERNELS(dc_relu_backward)};
const dc_op dc_slice_sums_op = {.name = "slice_sums", DC_WIDENED_KERNELS(dc_slice_sums)};
static const dc_op sums_op = {.name = "column_sums", DC_KERNELS(dc_column_sums)};

/* Enough slices to fill a large GPU, each with enough to do. The shape alone decides, so the order
 * of the sums is the same on every card. */
static int slice_count(dc_spec spec) {
    enum { MOST_BLOCKS = 512, LEAST_VALUES = 4096 };
    int64_t blocks = DC_MIN(dc_spec_count(spec) / LEAST_VALUES, MOST_BLOCKS);
    return (int)DC_MAX(blocks / DC_CEIL_DIV(dc_spec_columns(spec), DC_SUMMED_COLUMNS), 1);
}

dc_relu_grads dc_relu_backward(dc_tape *t, dc_tensor *dy, dc_tensor *y, dc_dtype dtype) {
    int columns = dc_spec_columns(dy->spec);
    dc_spec sliced = DC_SPEC(DC_F32, slice_count(dy->spec), columns);
    dc_tensor *values = dy, *slices;
    if (y || dtype != dy->spec.dtype) {
        const dc_node *node = dc_record_many(
            t, dtype == dy->spec.dtype ? &dc_relu_backward_op : &cast_op,
            DC_OUTPUTS(dc_spec_as(dy->spec, dtype), sliced), DC_INPUTS(dy, y), DC_NO_ATTRS);
        values = node->out[0];
        slices = node->out[1];
    } else {
        slices = dc_record(t, &dc_slice_sums_op, sliced, DC_INPUTS(dy), DC_NO_ATTRS);
    }
    return (dc_relu_grads){
        values, dc_record(t, &sums_op, DC_SPEC(DC_F32, columns), DC_INPUTS(slices), DC_NO_ATTRS)};
}
