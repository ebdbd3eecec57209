/* Attention takes the keys a part at a time, so it needs no room for all the scores. The forward
 * pass leaves two numbers for each query, from which the backward pass finds the weights again. */
#ifndef DC_NN_ATTENTION_ATTENTION_KERNELS_H
#define DC_NN_ATTENTION_ATTENTION_KERNELS_H

#include <math.h>

#include "autograd/core/launch.h"

typedef struct {
    int batches, heads, queries, keys, size;
    struct {
        int batch, head, query, key; /* 0 along an axis that broadcasts */
    } mask_stride;
    bool mask_is_int; /* and otherwise f32 */
    bool causal;
    float scale; /* above 0 */
} dc_attention_problem;

/* A key's weight is exp(score - shift - log_sum). The two stay apart, as a mask of -1e9 on a whole
 * row would round their sum. For a query that sees no key they are 0 and infinity. */
typedef struct {
    float shift, log_sum;
} dc_softmax_row;

enum { DC_SOFTMAX_ROW_FLOATS = 2 };

/* The forward pass takes the first four. The mask may be NULL. On a GPU so may k and v, or their
 * gradients, if q's tensor holds all three: [B,Q,3,heads,D]. */
enum {
    DC_ATTENTION_Q,
    DC_ATTENTION_K,
    DC_ATTENTION_V,
    DC_ATTENTION_MASK,
    DC_ATTENTION_Y,
    DC_ATTENTION_ROWS, /* [B,heads,Q] of dc_softmax_row */
    DC_ATTENTION_DY
};

/* What a mask's value adds to a score. */
DC_HOST_DEVICE float dc_mask_addend(uint32_t bits, bool is_int) {
    return is_int ? (bits ? 0 : -INFINITY) : dc_float_of_bits(bits);
}

DC_DECLARE_KERNELS(dc_attention); /* -> (y, rows) */
/* -> (dq, dk, dv), and the scores' gradient, f32 [B,heads,Q,K], if there is a fourth output. */
DC_DECLARE_KERNELS(dc_attention_grad);
struct dc_lowering;
DC_BEGIN_C
bool dc_attention_lower(struct dc_lowering *l);
size_t dc_attention_prepare_cuda(dc_launch *k);
size_t dc_attention_prepare_cpu(dc_launch *k);
DC_END_C

#endif
