#include "cvops/assign/cascade.h"

#include "cvops/assign/cascade_kernels.h"
#include "cvops/boxes/boxes_onnx.h"
#include "cvops/boxes/expect_boxes.h"

enum { ROIS, ROI_COUNT, PREDICTIONS, FRAMES, ADDED, POSITIVES, INDEX };

dc_refine_job dc_refine_job_of(const dc_launch *k) {
    return (dc_refine_job){.options = DC_ATTRS_AS(dc_refine_options, k),
                           .images = k->in_spec[ROIS].dim[0],
                           .capacity = k->in_spec[ROIS].dim[1],
                           .columns = k->in_spec[PREDICTIONS].dim[1],
                           .rois = k->in[ROIS],
                           .roi_count = k->in[ROI_COUNT],
                           .predictions = k->in[PREDICTIONS],
                           .frames = k->in[FRAMES],
                           .added = k->in[ADDED],
                           .positives = k->in[POSITIVES],
                           .index = k->in[INDEX],
                           .xyxy = k->out[0],
                           .count = k->out[1]};
}

static void refine_onnx(dc_exporter *e, const dc_node *node) {
    const dc_refine_options *o = node->attrs;
    const char *rois = dc_export_value(e, node->in[0]).name;
    const char *deltas =
        dc_onnx_columns(e->graph, dc_export_rows(e, node->in[2]), o->classes + 1, o->classes + 5);
    dc_export_set(e, node->out[0],
                  (dc_exported){.name = dc_export_decode(e, &o->coder, rois, deltas)});
    if (dc_export_is_static(e)) dc_export_set(e, node->out[1], dc_export_value(e, node->in[1]));
}

dc_boxes dc_refine_samples(dc_tape *t, dc_samples samples, dc_tensor *added, dc_tensor *predictions,
                           dc_tensor *frames, const dc_refine_options *options) {
    static const dc_op op = {.name = "refine", DC_KERNELS(dc_refine), .onnx = refine_onnx};
    dc_boxes rois = samples.boxes;
    int images = frames->spec.dim[0], capacity = rois.xyxy->spec.dim[1];
    int columns = DC_MAX(predictions->spec.dim[1], options->classes + 5);
    dc_expect_framed_boxes(t, &op, rois, frames);
    dc_expect_spec(t, &op, predictions, DC_SPEC(DC_F32, images * capacity, columns));
    if (added) dc_expect_spec(t, &op, added, DC_SPEC(DC_I32, images));
    dc_tensors in = DC_INPUTS(rois.xyxy, rois.count, predictions, frames, added, samples.positives,
                              samples.index);
    const dc_node *node = dc_record_many(t, &op, DC_OUTPUTS(rois.xyxy->spec, rois.count->spec), in,
                                         DC_ATTRS(*options));
    return (dc_boxes){.xyxy = node->out[0], .count = node->out[1]};
}

dc_boxes dc_refine_boxes(dc_tape *t, dc_boxes rois, dc_tensor *predictions, dc_tensor *frames,
                         const dc_refine_options *options) {
    return dc_refine_samples(t, (dc_samples){.boxes = rois}, NULL, predictions, frames, options);
}

dc_average_job dc_average_job_of(const dc_launch *k) {
    dc_average_job job = {.attrs = DC_ATTRS_AS(dc_stage_average_attrs, k)};
    for (int i = 0; i < job.attrs.stages; i++) job.predictions[i] = k->in[i];
    return job;
}

static void average_onnx(dc_exporter *e, const dc_node *node) {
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

dc_tensor *dc_average_logits(dc_tape *t, dc_tensor *const *predictions, int stages, int classes) {
    static const dc_op op = {
        .name = "average_logits", DC_KERNELS(dc_average_logits), .onnx = average_onnx};
    if (!dc_expect(t, &op, stages >= 1 && stages <= DC_MAX_STAGES,
                   "there must be from 1 to %d stages, not %d", DC_MAX_STAGES, stages))
        return dc_placeholder(t);
    const int *dim = predictions[0]->spec.dim;
    dc_stage_average_attrs a = {stages, classes + 1, DC_MAX(dim[1], classes + 1)};
    dc_spec spec = DC_SPEC(DC_F32, dim[0], a.columns);
    dc_tensors in = {.count = stages};
    for (int i = 0; i < stages; i++) {
        dc_expect_spec(t, &op, predictions[i], spec);
        in.items[i] = predictions[i];
    }
    return dc_record(t, &op, spec, in, DC_ATTRS(a));
}

void dc_refine_cpu(const dc_launch *k) {
    dc_refine_job job = dc_refine_job_of(k);
    for (int at = 0; at < job.images * job.capacity; at++) dc_refine_write(&job, at);
}

void dc_average_logits_cpu(const dc_launch *k) {
    dc_average_job job = dc_average_job_of(k);
    float *y = k->out[0];
    for (int at = 0; at < k->count; at++) y[at] = dc_average_at(&job, at);
}
