/* What passes between the stages of a cascade. */
#include "cvops/cascade_kernels.h"
#include "export/emit_boxes.h"

void dc_emit_refine(dc_exporter *e, const dc_node *node) {
    const dc_refine_options *o = node->attrs;
    const char *rois = dc_export_value(e, node->in[0]).name;
    const char *deltas =
        dc_onnx_columns(e->graph, dc_export_rows(e, node->in[2]), o->classes + 1, o->classes + 5);
    dc_export_set(e, node->out[0],
                  (dc_exported){.name = dc_export_decode(e, &o->coder, rois, deltas)});
}

void dc_emit_average_logits(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_stage_average_attrs *a = node->attrs;
    const char *last = dc_export_rows(e, node->in[0]), *sum = last;
    for (int stage = 1; stage < a->stages; stage++) {
        last = dc_export_rows(e, node->in[stage]);
        sum = dc_onnx(g, "%s + %s", sum, last);
    }
    const char *mean = dc_onnx(g, "%s / %d.0", dc_onnx_columns(g, sum, 0, a->logits), a->stages);
    const char *y =
        dc_onnx(g, "Concat<axis=1>(%s, %s)", mean, dc_onnx_columns(g, last, a->logits, a->columns));
    dc_export_set(e, node->out[0], (dc_exported){.name = y});
}
