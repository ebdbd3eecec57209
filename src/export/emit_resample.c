/* The ops that move a map's cells about. */
#include "export/emitters.h"
#include "nn/pool/resample_kernels.h"

/* The node's output is a map with the channels of its first input. */
static void set_map(dc_exporter *e, const dc_node *node, const char *name) {
    int channels = dc_export_value(e, node->in[0]).channels;
    dc_export_set(e, node->out[0], (dc_exported){.name = name, .channels = channels});
}

/* A subsampling is one too, whose window is a cell. */
void dc_emit_max_pool(dc_exporter *e, const dc_node *node) {
    dc_window w = DC_ATTRS_AS(dc_window, node);
    const char *y = dc_onnx(
        e->graph, "MaxPool<kernel_shape=[%d, %d], strides=[%d, %d], pads=[%d, %d, %d, %d]>(%s)",
        w.size, w.size, w.stride, w.stride, w.pad, w.pad, w.pad, w.pad,
        dc_export_map(e, node->in[0]));
    set_map(e, node, y);
}

/* Resize finds dc_nearest in floats, which is exact where a side is halved and rounded up. */
void dc_emit_add_upsampled(dc_exporter *e, const dc_node *node) {
    const char *fine = dc_export_map(e, node->in[0]), *coarse = dc_export_map(e, node->in[1]);
    const char *y = dc_onnx(e->graph,
                            "%s + Resize<mode=nearest, nearest_mode=floor, "
                            "coordinate_transformation_mode=asymmetric>(%s, _, _, Shape(%s))",
                            fine, coarse, fine);
    set_map(e, node, y);
}

static bool is_rows(dc_spec spec) {
    return spec.rank == 2 || (spec.rank == 4 && spec.dim[1] * spec.dim[2] == 1);
}

/* Only those of dc_dense, between [R,C] and [R,1,1,C]. For any other, the tape does not tell which
 * sizes depend on the image. */
void dc_emit_reshape(dc_exporter *e, const dc_node *node) {
    const dc_tensor *x = node->in[0], *y = node->out[0];
    if (dc_spec_equal(x->spec, y->spec))
        dc_export_set(e, y, dc_export_value(e, x));
    else if (is_rows(x->spec) && is_rows(y->spec) && x->spec.dim[0] == y->spec.dim[0])
        dc_export_set(e, y, (dc_exported){.name = dc_export_rows(e, x), .flat = y->spec.rank == 4});
}
