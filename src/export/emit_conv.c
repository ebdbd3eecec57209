/* A convolution's attributes may restate it as a product of rows, so its kernel's size is taken
 * from the weight. */
#include "export/emitters.h"
#include "nn/conv/conv_kernels.h"
#include "nn/conv/grouped_kernels.h"
#include "nn/pool/resample_kernels.h"

/* dc_conv2d records a strided 1x1 convolution as a subsampling and a product. ONNX has the stride.
 * Returns the input to convolve, and multiplies *stride by what it has skipped. */
static const dc_tensor *skip_subsampling(const dc_exporter *e, const dc_tensor *x, int *stride) {
    const dc_node *producer = e->producers[x->id];
    if (!producer || strcmp(producer->op->name, "subsample") != 0) return x;
    *stride *= DC_ATTRS_AS(dc_window, producer).stride;
    return producer->in[0];
}

/* Brings the weight into the graph, without any padding that its input lacks there. */
static const dc_tensor *weight_for(dc_exporter *e, const dc_node *node, const dc_tensor *x,
                                   bool flat) {
    dc_exported form = {.flat = flat, .channels = dc_export_value(e, x).channels};
    dc_export_in_form(e, node->in[DC_PRODUCT_SECOND], form);
    return node->in[DC_PRODUCT_SECOND];
}

typedef struct {
    const char *map, *weight, *bias;
    int stride, groups;
} operands;

static const char *conv_of(dc_onnx_graph *g, const dc_node *node, operands o) {
    const int *w = node->in[DC_PRODUCT_SECOND]->spec.dim,
              pad = DC_ATTRS_AS(dc_conv_problem, node).pad;
    return dc_onnx(g,
                   "Conv<kernel_shape=[%d, %d], strides=[%d, %d], pads=[%d, %d, %d, %d], "
                   "group=%d>(%s, %s, %s)",
                   w[1], w[2], o.stride, o.stride, pad, pad, pad, pad, o.groups, o.map, o.weight,
                   o.bias);
}

/* ONNX takes the groups as they are, rather than merged, but has no room for their padding. */
static const char *convolve_groups(dc_exporter *e, const dc_node *node, const dc_node *merge,
                                   operands o) {
    dc_onnx_graph *g = e->graph;
    const dc_group_merge *b = merge->attrs;
    int channels = b->groups * b->width, padding = node->out[0]->spec.dim[3] - channels;
    o.groups = b->groups;
    o.weight = dc_export_in_form(e, merge->in[0], (dc_exported){.channels = b->width}).name;
    if (!padding) return conv_of(g, node, o);
    o.map = dc_onnx(g, "Slice(%s, [0], [%d], [1])", o.map, channels);
    o.weight = dc_onnx(g, "Slice(%s, [0], [%d])", o.weight, channels);
    o.bias = dc_onnx(g, "Slice(%s, [0], [%d])", o.bias, channels);
    return dc_onnx(g, "Pad(%s, [0, 0, 0, 0, 0, %d, 0, 0])", conv_of(g, node, o), padding);
}

static const char *convolve(dc_exporter *e, const dc_node *node, const char *bias) {
    const dc_conv_problem *p = node->attrs;
    const dc_tensor *x = node->in[DC_PRODUCT_FIRST];
    operands o = {.bias = bias, .stride = p->stride, .groups = p->groups};
    if (dc_conv_is_product(p)) x = skip_subsampling(e, x, &o.stride);
    o.map = dc_export_map(e, x);
    const dc_node *merge = e->producers[node->in[DC_PRODUCT_SECOND]->id];
    if (merge && strcmp(merge->op->name, "merge_groups") == 0)
        return convolve_groups(e, node, merge, o);
    o.weight = dc_export_map(e, weight_for(e, node, x, false));
    return conv_of(e->graph, node, o);
}

static const char *multiply(dc_exporter *e, const dc_node *node, const char *bias) {
    const dc_tensor *x = node->in[DC_PRODUCT_FIRST];
    const char *rows = dc_export_rows(e, x);
    return dc_onnx(e->graph, "Gemm<transB=1>(%s, %s, %s)", rows,
                   dc_export_rows(e, weight_for(e, node, x, true)), bias);
}

void dc_emit_conv(dc_exporter *e, const dc_node *node) {
    const dc_conv_problem *p = node->attrs;
    const dc_tensor *addend = node->in[DC_PRODUCT_ADDEND];
    const int *out = node->out[0]->spec.dim;
    bool flat = dc_conv_is_product(p) && out[1] * out[2] == 1;
    const char *bias = dc_export_value(e, node->in[DC_PRODUCT_BIAS]).name;
    const char *y = (flat ? multiply : convolve)(e, node, bias);
    if (addend)
        y = dc_onnx(e->graph, "%s + %s", y, (flat ? dc_export_rows : dc_export_map)(e, addend));
    if (p->relu) y = dc_onnx(e->graph, "Relu(%s)", y);
    dc_export_set(e, node->out[0], (dc_exported){.name = y, .flat = flat});
}
