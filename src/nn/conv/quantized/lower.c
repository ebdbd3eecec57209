/* Keeps a plan's maps in bytes from one quantized layer to the next. */
#include "autograd/plan/lowering.h"
#include "nn/conv/quantized/quantized.h"
#include "nn/conv/quantized/quantized_kernels.h"
#include "nn/pool/resample.h"

/* Its attributes if it is a quantized convolution, or NULL. */
static dc_quantized_problem *conv_at(const dc_lowering *l, int at) {
    const dc_node *node = l->nodes[at];
    return node->op->cpu == dc_quantized_conv_cpu ? (dc_quantized_problem *)node->attrs : NULL;
}

/* Layers that round one map alike share the bytes. */
static void share_bytes(dc_lowering *l, int at) {
    const dc_node *node = l->nodes[at];
    const dc_quantization *own = dc_quantization_by(node);
    for (int next = at; own && (next = dc_next_reader(l, node->in[0], next)) >= 0;) {
        const dc_quantization *other = dc_quantization_by(l->nodes[next]);
        if (!other || other->format != own->format || other->scale != own->scale ||
            !dc_can_move_read(l, node->in[0], at, next))
            continue;
        dc_replace_reads(l, l->nodes[next]->out[0], node->out[0]);
        dc_drop_node(l, next);
    }
}

static void join_upsampled(dc_lowering *l, int at) {
    dc_quantized_problem *p = conv_at(l, at);
    if (p && !p->relu)
        dc_take_upsampled_sum(l, at, DC_PRODUCT_ADDEND, &p->shape.addend_height,
                              &p->shape.addend_width);
}

/* The one node that rounds y, if all its other readers could add it in that format; or -1. */
static int only_rounding(const dc_lowering *l, const dc_tensor *y, dc_byte_format format) {
    int rounding = -1;
    for (int next = -1; (next = dc_next_reader(l, y, next)) >= 0;) {
        const dc_quantization *q = dc_quantization_by(l->nodes[next]);
        const dc_tensor *addend = conv_at(l, next) ? l->nodes[next]->in[DC_PRODUCT_ADDEND] : NULL;
        if (q && q->format == format && rounding < 0)
            rounding = next;
        else if (!addend || addend->storage != y || conv_at(l, next)->x.format != format)
            return -1;
    }
    return y->kept ? -1 : rounding;
}

static void give_bytes(dc_lowering *l, int at) {
    dc_quantized_problem *p = conv_at(l, at);
    dc_tensor *floats = l->nodes[at]->out[0];
    const int rounding = p ? only_rounding(l, floats, p->x.format) : -1;
    if (rounding < 0) return;
    p->y = *dc_quantization_by(l->nodes[rounding]);
    dc_absorb_node(l, at, rounding);
    for (int next = at; (next = dc_next_reader(l, floats, next)) >= 0;) {
        l->nodes[next]->in[DC_PRODUCT_ADDEND] = l->nodes[at]->out[0];
        conv_at(l, next)->addend = p->y;
    }
}

bool dc_quantized_lower(dc_lowering *l) {
    for (int at = 0; at < l->count; at++) share_bytes(l, at);
    for (int at = 0; at < l->count; at++) join_upsampled(l, at);
    for (int at = 0; at < l->count; at++) give_bytes(l, at);
    return true;
}
