/* Our own convolution for Hopper GPUs: an implicit GEMM whose rows are the result's pixels and
 * whose columns are its channels. It exists for what it can do on the way out, which the libraries
 * need further passes over memory for:
 *
 *     y       = relu(x * weight + bias + shortcut x * its weight + its bias + addend), masked
 *     sums    = the sums of y's columns
 *     chained = relu(y * a 1x1 weight + its bias)
 *
 * All but the first term may be absent. Channels come in multiples of DC_HOPPER_CHUNK. It also does
 * a dc_quantized_problem in bf16, with no shortcut and no signs, and can round a bf16 result to
 * bytes. */
#ifndef DC_NN_HOPPER_HOPPER_KERNELS_H
#define DC_NN_HOPPER_HOPPER_KERNELS_H

#include "nn/conv/quantized/quantized_kernels.h"

enum {
    DC_HOPPER_CHUNK = 64,
    DC_HOPPER_MOST_STAGES = 8,
    DC_HOPPER_CHAINED_IN = 256,
    DC_HOPPER_MOST_CHAINED = 128
};

/* The inputs after those of a quantized convolution. */
enum {
    DC_HOPPER_SHORTCUT_X = DC_QUANTIZED_SCALES + 1,
    DC_HOPPER_SHORTCUT_WEIGHT,
    DC_HOPPER_SHORTCUT_BIAS,
    DC_HOPPER_CHAINED_WEIGHT,
    DC_HOPPER_CHAINED_BIAS,
    DC_HOPPER_MASK,        /* signs: y is 0 where they are clear */
    DC_HOPPER_NEXT_WEIGHT, /* another layer's, which it only brings into the cache */
    DC_HOPPER_INPUTS
};

/* The outputs, any of which may be NULL. Signs are a bit for each value, set if it is positive, in
 * an order of the kernel's own. The sums are f32 [slices, C]. Only `chained` may be f32, and then
 * its channels may be any multiple of 8. */
enum {
    DC_HOPPER_Y,
    DC_HOPPER_SIGNS,
    DC_HOPPER_SUMS,
    DC_HOPPER_CHAINED,
    DC_HOPPER_CHAINED_SIGNS,
    DC_HOPPER_OUTPUTS
};

/* How the result is shared out. It changes no value but the sums. */
typedef struct {
    int rows, columns; /* of a tile: 64 or 128, by 64, 128 or 256 */
    int stages;        /* of operands in shared memory */
    int slots;         /* chunks of results there: 1, 2 or 4, and a whole tile for an addend */
    int cluster;       /* 2 if pairs of blocks share the loading of their weights, or 1 */
    int blocks;        /* a multiple of the cluster times the tiles in a row */
} dc_hopper_tiling;

typedef struct {
    dc_conv_shape shape;
    dc_conv_source shortcut;
    dc_dtype dtype;
    dc_quantization x, addend, y;
    bool transposed; /* an input's gradient: the weight is the forward pass's */
    bool relu, chained_relu;
    bool backwards; /* from the last row to the first */
    bool by_winograd;
    dc_hopper_tiling tiling;
} dc_hopper_problem;

/* The stages that a tile's operands pass through, each with 128 bytes of a row. */
DC_HOST_DEVICE int dc_hopper_steps(const dc_hopper_problem *p) {
    const dc_conv_source *s = &p->shape.source;
    return (s->kernel * s->kernel * s->channels + p->shortcut.channels) /
           (p->x.format ? 2 * DC_HOPPER_CHUNK : DC_HOPPER_CHUNK);
}

/* A chunk of one row takes 128 bytes. The tail holds the barriers and the biases. */
static inline int dc_hopper_shared_bytes(const dc_hopper_tiling *t) {
    return 128 * (t->stages * (t->rows + t->columns) + t->slots * t->rows) + 128 +
           4 * (t->columns + DC_HOPPER_MOST_CHAINED * (t->columns == DC_HOPPER_CHAINED_IN));
}

/* Winograd's F(2,3) down the columns does a 3x3 layer in bf16 with two thirds of the products. It
 * has no shortcut and no addend, and chains only to f32. A tile's rows are then pairs of pixels,
 * one above the other, and its stages and slots are fixed. */
enum { DC_WINOGRAD_ROWS = 128, DC_WINOGRAD_COLUMNS = 128, DC_WINOGRAD_TAPS = 12 };

DC_HOST_DEVICE int dc_winograd_rows(const dc_conv_shape *s) {
    return s->images * DC_CEIL_DIV(s->height, 2) * DC_ROUND_UP(s->width, 2);
}

/* A weight's gradient has the forward pass's shape. Its tiling's cluster is 1, 2, 4 or 8. */
enum { DC_WEIGHT_GRAD_TILE = 128 };

DC_BEGIN_C
void dc_hopper_weight_grad_cuda(const dc_launch *k);
void dc_hopper_conv_cuda(const dc_launch *k);
void dc_hopper_winograd_cuda(const dc_launch *k);
/* Makes that one's weight: [out, DC_WINOGRAD_TAPS, in]. Its attribute is `transposed`. */
void dc_hopper_winograd_weight_cuda(const dc_launch *k);
DC_END_C

#endif
