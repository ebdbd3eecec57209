/* Sparse convolution, as products over a table of neighbours:
 *   y[r] = bias + the sum over offsets k of weight[:,k,:] x[table[k,r]]
 * Every kind of convolution, and every input gradient, is this with a table of its own. A GPU
 * needs the channels of x and y in multiples of 16 bytes. */
#ifndef DC_NN_SPARSE_CONV_KERNELS_H
#define DC_NN_SPARSE_CONV_KERNELS_H

#include "nn/quantization.h"
#include "nn/sparse/sites_kernels.h"

enum {
    DC_SPARSE_X,      /* [any,I] */
    DC_SPARSE_WEIGHT, /* [O,offsets,I]; for its gradient, dy [rows,O] */
    DC_SPARSE_TABLE,  /* [offsets,rows] */
    DC_SPARSE_COUNT,  /* the rows in use; the others get zeros */
    DC_SPARSE_ORDER,  /* on a GPU, [rows] of dc_ordered_row */
    DC_SPARSE_BIAS,   /* f32 [O], or NULL */
    DC_SPARSE_SCALE   /* f32 [O], by which int8 sums are multiplied before the bias */
};

typedef struct {
    bool mirrored; /* offset k takes the weights of the kth from the end */
    bool relu;     /* for int8 */
} dc_sparse_product;

/* Rows with like neighbours are put side by side, so that a tile of them can skip the offsets that
 * none has. Unused rows come last. */
typedef struct {
    int32_t row;
    uint32_t mask; /* bit k % 32 is set if it has a neighbour at offset k */
} dc_ordered_row;

/* The CPU gathers so many rows for one product. */
enum { DC_GATHERED_ROWS = 2048 };

/* The GPU's weight gradient has square tiles. Its rows go in chunks to slices, which sum apart. */
enum { DC_GRAD_CHUNK = 1024 };
typedef struct {
    int tile, slices;
} dc_grad_split;

/* The shapes alone decide, so the order of the sums is the same on every card. The slices' sums
 * take about as much memory as dy, at most. */
static inline dc_grad_split dc_grad_split_of(const dc_launch *k) {
    enum { BLOCKS = 1024 };
    const int *dim = k->out_spec[0].dim, wider = DC_MAX(dim[0], dim[2]);
    const int widest = k->in_spec[DC_SPARSE_X].dtype == DC_F32 ? 64 : 128;
    const int tile = DC_ROUND_UP(DC_CEIL_DIV(wider, DC_CEIL_DIV(wider, widest)), 32);
    const int tiles = dim[1] * DC_CEIL_DIV(dim[0], tile) * DC_CEIL_DIV(dim[2], tile);
    const int most = DC_CEIL_DIV(k->in_spec[DC_SPARSE_TABLE].dim[1], 2 * DC_GRAD_CHUNK);
    const int fitting =
        (int)DC_CEIL_DIV(dc_spec_size(k->in_spec[DC_SPARSE_WEIGHT]), dc_spec_size(k->out_spec[0]));
    dc_grad_split split = {tile, DC_MIN(DC_CEIL_DIV(BLOCKS, tiles), DC_MIN(most, fitting))};
    return split;
}

/* int8. A tensor of DC_U8 here holds signed values. */

enum { DC_INT8_CHANNELS = 16 };

DC_HOST_DEVICE int8_t dc_round_to_int8(float value) {
    return (int8_t)rintf(fminf(fmaxf(value, -DC_INT8_MOST), DC_INT8_MOST));
}

DC_HOST_DEVICE float dc_scaled_sum(int32_t sum, float scale, float bias, bool relu) {
    const float value = fmaf((float)sum, scale, bias);
    return relu ? fmaxf(value, 0) : value;
}

/* Floats [rows,channels] beside int8 [rows,padded]. So many rows in turn share a step. */
typedef struct {
    dc_dtype dtype;
    int channels, padded, rows_per_step;
} dc_quantizing;

/* (floats, steps) -> int8 */
DC_HOST_DEVICE void dc_to_int8_at(const dc_operands *o, const dc_quantizing *a, int i) {
    const int row = i / a->padded, c = i % a->padded;
    const float x = c < a->channels ? dc_load_float(o->in[0], a->dtype, row * a->channels + c) : 0;
    ((int8_t *)o->out[0])[i] = dc_round_to_int8(x / dc_floats_in(o, 1)[row / a->rows_per_step]);
}

/* (int8, step) -> floats */
DC_HOST_DEVICE void dc_from_int8_at(const dc_operands *o, const dc_quantizing *a, int i) {
    const int8_t x = ((const int8_t *)o->in[0])[i / a->channels * a->padded + i % a->channels];
    dc_store_float(o->out[0], a->dtype, i, (float)x * *dc_floats_in(o, 1));
}

DC_DECLARE_KERNELS(dc_order_rows); /* (table, count) -> order; only on a GPU */
DC_DECLARE_KERNELS(dc_sparse_multiply);
DC_DECLARE_KERNELS(dc_sparse_weight_grad); /* (x, dy, table, count) -> f32 [O,offsets,I] */
DC_DECLARE_KERNELS(dc_to_int8);
DC_DECLARE_KERNELS(dc_from_int8);

#endif
