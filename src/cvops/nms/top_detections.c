#include "cvops/nms/detections.h"

#include "cvops/boxes/boxes_onnx.h"
#include "cvops/nms/top_detections_kernels.h"

void dc_top_detections_cpu(const dc_launch *k) {
    const dc_top_job job = dc_top_job_of(k);
    const int pairs = job.queries * job.attrs.classes;
    for (int image = 0; image < job.images; image++) {
        for (int pair = 0; pair < pairs; pair++) job.keys[pair] = dc_top_key(&job, image, pair);
        const int count = job.count[image] = dc_keep_best_keys(job.keys, pairs, job.capacity);
        for (int slot = 0; slot < job.capacity; slot++)
            dc_top_put(&job, image, slot, slot < count ? job.keys[slot] : DC_NO_KEY);
    }
}

static size_t prepare(dc_launch *k) {
    const int *dim = k->in_spec[0].dim;
    const size_t pairs = (size_t)dim[1] * DC_ATTRS_AS(dc_top_attrs, k).classes;
    return sizeof(dc_key) * dim[0] * (pairs + k->out_spec[0].dim[1]);
}

/* From a height and a width to f32 [4], as a box's values lie. */
static const char *sides_of(dc_onnx_graph *g, const char *size) {
    return dc_onnx(g, "f32(Gather(%s, [1, 0, 1, 0]))", size);
}

/* f32 [N,Q,4], as dc_top_box gives them. */
static const char *export_boxes(dc_exporter *e, const dc_tensor *centred) {
    dc_onnx_graph *g = e->graph;
    const char *b = dc_onnx(g, "Split:2<axis=2>(%s)", dc_export_plain(e, centred));
    const char *corners =
        dc_onnx(g, "Concat<axis=2>(%s - %s.1 / 2.0, %s + %s.1 / 2.0)", b, b, b, b);
    const char *padded = sides_of(g, e->image.padded_size), *resized = sides_of(g, e->image.size);
    const char *source = sides_of(g, e->image.source_size);
    return dc_onnx(g, "Min(Relu(%s * (%s / %s * %s)), %s)", corners, padded, resized, source,
                   source);
}

static void onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_top_attrs *a = node->attrs;
    const char *boxes = export_boxes(e, node->in[1]);
    const char *ends = dc_onnx(g, "Split:2<axis=2>(%s)", boxes);
    const char *has_area = dc_onnx(g, "Greater(ReduceMin<axes=[2]>(%s.1 - %s), 0.0)", ends, ends);
    const char *scores = dc_onnx(
        g, "Sigmoid(%s)", dc_onnx_columns(g, dc_export_plain(e, node->in[0]), 0, a->classes));
    const char *best = dc_onnx(g, "TopK:2(Reshape(Where(%s, %s, -1.0), [%d, -1]), %s)", has_area,
                               scores, e->image.count, dc_export_size(e, node->out[0], 1));
    dc_exported_places p = {.scores = best,
                            .used = dc_onnx(g, "Greater(%s, %a)", best, a->score_thr)};
    p.boxes = dc_onnx_pick(g, boxes, dc_onnx(g, "%s.1 / %d", best, a->classes));
    p.labels = dc_onnx(g, "Mod(%s.1, %d)", best, a->classes);
    dc_export_places(
        e, (dc_boxes){.xyxy = node->out[0], .score = node->out[1], .label = node->out[2]}, p);
}

dc_boxes dc_top_detections(dc_tape *t, dc_tensor *logits, dc_tensor *boxes, const dc_tensor *images,
                           dc_tensor *frames, const dc_detect_options *options) {
    static const dc_op op = {
        .name = "top_detections", DC_KERNELS(dc_top_detections), .prepare = prepare, .onnx = onnx};
    const int *dim = logits->spec.dim, *padded = images->spec.dim, n = dim[0];
    const dc_top_attrs a = {options->classes, padded[1], padded[2], options->score_thr};
    dc_expect_spec(t, &op, logits, DC_SPEC(DC_F32, n, dim[1], DC_MAX(dim[2], a.classes)));
    dc_expect_spec(t, &op, boxes, DC_SPEC(DC_F32, n, dim[1], 4));
    dc_expect_spec(t, &op, frames, DC_FRAMES_SPEC(n));
    const int pairs = dim[1] * a.classes, most = options->max_per_image;
    const int capacity = most > 0 ? DC_MIN(most, pairs) : pairs;
    const dc_specs out = DC_OUTPUTS(DC_SPEC(DC_F32, n, capacity, 4), DC_SPEC(DC_F32, n, capacity),
                                    DC_SPEC(DC_I32, n, capacity), DC_SPEC(DC_I32, n));
    const dc_node *node =
        dc_record_many(t, &op, out, DC_INPUTS(logits, boxes, frames), DC_ATTRS(a));
    return (dc_boxes){
        .xyxy = node->out[0], .score = node->out[1], .label = node->out[2], .count = node->out[3]};
}
