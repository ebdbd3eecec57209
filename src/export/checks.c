#include "export/checks.h"

#include <math.h>
#include <stdlib.h>

enum { TENSORRT_MOST_K = 3839 };

void dc_check_weights(const dc_model *model) {
    dc_ctx *ctx = model->parameters.device->ctx;
    for (int i = 0; i < model->parameters.count && dc_ok(ctx); i++) {
        const dc_parameter *p = &model->parameters.items[i];
        const dc_buffer *b = p->entry->compute.data ? &p->entry->compute : &p->entry->values;
        if (!b->data || b->spec.dtype != DC_F32 || p->entry->role > DC_STATISTIC) continue;
        bool finite = true;
        for (int64_t j = dc_spec_count(b->spec) - 1; j >= 0; j--)
            finite &= isfinite(((const float *)b->data)[j]) != 0;
        if (!finite)
            dc_fail(ctx, DC_ERR_DATA,
                    "%s is not finite, so the model would find nothing; export "
                    "an earlier checkpoint",
                    p->name);
    }
}

static void fail_node(dc_onnx_graph *g, const dc_onnx_node *node, const char *fault) {
    dc_fail(g->ctx, DC_ERR_CONFIG, "the ONNX node %s %s; its op's emitter is at fault", node->name,
            fault);
}

static void check_types(dc_onnx_graph *g, const dc_onnx_node *node) {
    if (!dc_onnx_is(node, "Add Sub Mul Div Mod Min Max Clip Concat Conv Gemm MatMul Where Equal "
                          "Greater GreaterOrEqual Less LessOrEqual Range"))
        return;
    const int first = dc_onnx_is(node, "Where");
    for (int i = first + 1; i < node->in_count; i++)
        if (*node->in[i] && dc_onnx_type_of(g, node->in[i]) != dc_onnx_type_of(g, node->in[first]))
            fail_node(g, node, "has inputs of different types");
}

static void check_static(dc_onnx_graph *g, const dc_onnx_node *node) {
    if (node->type == DC_ONNX_F64 || node->type == DC_ONNX_U8 || dc_onnx_is(node, "NonZero"))
        fail_node(g, node, "has no place in a file with fixed shapes");
    const dc_onnx_node *k = dc_onnx_is(node, "TopK") ? dc_onnx_find(g, node->in[1]) : NULL;
    if (k && k->values && *(const int64_t *)k->values > TENSORRT_MOST_K)
        dc_fail(g->ctx, DC_ERR_CONFIG,
                "the model keeps its best %lld boxes, and TensorRT can keep at most %d; set "
                "nms_pre, nms_post and max_per_img in its test_opts to between 1 and that",
                (long long)*(const int64_t *)k->values, TENSORRT_MOST_K);
}

/* What TensorRT lacks, or NULL. */
static const char *lacked_by_tensorrt(const dc_onnx_node *node) {
    if (dc_onnx_is(node, "MaxRoiPool")) return "RoIPool";
    if (dc_onnx_is(node, "Clip") && node->type == DC_ONNX_I64) return "clipping of integers";
    for (const dc_onnx_attribute *a = node->attributes; a; a = a->next)
        if (a->text && strcmp(a->text, "cubic") == 0) return "cubic resizing";
    return NULL;
}

void dc_check_graph(dc_onnx_graph *g, bool is_static) {
    const char *lacked = NULL;
    for (dc_onnx_node **n = dc_onnx_needed(g); n && *n; n++) {
        check_types(g, *n);
        if (is_static) check_static(g, *n);
        if (is_static && !lacked) lacked = lacked_by_tensorrt(*n);
    }
    if (lacked && dc_ok(g->ctx))
        dc_note(g->ctx, "TensorRT will refuse this file, as it has no %s", lacked);
}
