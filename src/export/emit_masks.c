/* The ops of a transposed convolution. */
#include "export/emitters.h"
#include "nn/conv/deconv_kernels.h"

static void set(dc_exporter *e, const dc_node *node, const char *name) {
    dc_export_set(e, node->out[0], (dc_exported){.name = name});
}

void dc_emit_deconv_weight(dc_exporter *e, const dc_node *node) {
    set(e, node,
        dc_onnx(e->graph, "Reshape(Transpose<perm=[2, 3, 0, 1]>(%s), [%d, -1, 1, 1])",
                dc_export_map(e, node->in[0]), node->out[0]->spec.dim[0]));
}

void dc_emit_deconv_bias(dc_exporter *e, const dc_node *node) {
    set(e, node,
        dc_onnx(e->graph, "Tile(%s, [%d])", dc_export_value(e, node->in[0]).name,
                DC_ATTRS_AS(dc_swap_attrs, node).second));
}

void dc_emit_depth_to_space(dc_exporter *e, const dc_node *node) {
    set(e, node,
        dc_onnx(e->graph, "DepthToSpace<blocksize=%d>(%s)", DC_ATTRS_AS(dc_swap_attrs, node).second,
                dc_export_map(e, node->in[0])));
}
