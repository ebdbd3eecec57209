#include "cvops/nms/detections.h"

#include "cvops/boxes/boxes_onnx.h"
#include "cvops/boxes/expect_boxes.h"
#include "cvops/nms/detections_kernels.h"

dc_detect_job dc_detect_job_of(const dc_launch *k) {
    return (dc_detect_job){.options = DC_ATTRS_AS(dc_detect_options, k),
                           .images = k->in_spec[0].dim[0],
                           .capacity = k->in_spec[0].dim[1],
                           .columns = k->in_spec[2].dim[1],
                           .rois = k->in[0],
                           .roi_count = k->in[1],
                           .predictions = k->in[2],
                           .frames = k->in[3],
                           .ranked = k->out[0],
                           .count = k->out[1],
                           .keys = k->scratch};
}

size_t dc_prepare_ranking(dc_launch *k) {
    return dc_spec_rows(k->out_spec[0]) * sizeof(dc_key);
}

static void onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_detect_options *o = node->attrs;
    int classes = o->classes;
    const char *rois = dc_export_value(e, node->in[0]).name;
    const char *predictions = dc_export_rows(e, node->in[2]);
    const char *shares = dc_onnx(g, "Softmax(%s)", dc_onnx_columns(g, predictions, 0, classes + 1));
    int sets = dc_delta_sets(o);
    const char *deltas =
        dc_onnx(g, "Transpose<perm=[1, 0, 2]>(Reshape(%s, [-1, %d, 4]))",
                dc_onnx_columns(g, predictions, classes + 1, classes + 1 + 4 * sets), sets);
    const char *boxes = dc_export_decode(e, &o->coder, rois, deltas);
    const char *scores = dc_onnx_columns(g, shares, 0, classes);
    if (dc_export_is_static(e))
        scores = dc_onnx(g, "Where(%s, %s, -1.0)", dc_export_value(e, node->in[1]).name, scores);
    dc_export_by_class(e, node, boxes, scores, o->score_thr);
}

dc_boxes dc_detect(dc_tape *t, dc_boxes rois, dc_tensor *predictions, dc_tensor *frames,
                   const dc_detect_options *options) {
    static const dc_op op = {.name = "detect",
                             DC_KERNELS(dc_rank_detections),
                             .prepare = dc_prepare_ranking,
                             .onnx = onnx};
    int images = frames->spec.dim[0], capacity = rois.xyxy->spec.dim[1], classes = options->classes;
    int columns = DC_MAX(predictions->spec.dim[1], classes + 1 + 4 * dc_delta_sets(options));
    dc_expect(t, &op, classes > 0, "there must be a class besides the background");
    dc_expect_framed_boxes(t, &op, rois, frames);
    dc_expect_spec(t, &op, predictions, DC_SPEC(DC_F32, images * capacity, columns));

    dc_specs out =
        DC_OUTPUTS(DC_RANKED_SPEC(images, classes, capacity), DC_SPEC(DC_I32, images, classes));
    const dc_node *ranked = dc_record_many(
        t, &op, out, DC_INPUTS(rois.xyxy, rois.count, predictions, frames), DC_ATTRS(*options));
    return dc_suppress_detections(t, (dc_ranked){ranked->out[0], ranked->out[1]}, options);
}

dc_boxes dc_suppress_detections(dc_tape *t, dc_ranked ranked, const dc_detect_options *options) {
    const int *dim = ranked.boxes->spec.dim;
    dc_nms_rule rule = {.threshold = options->nms_thr,
                        .capacity = dc_limit(dim[1] * dim[2], options->max_per_image),
                        .label = true};
    return dc_soft_nms(t, ranked, rule, options->decay);
}

/* Adds the RoI to the keys of each class in which it scores above the threshold. */
static void score_roi(const dc_detect_job *job, int image, int roi) {
    const float *logits = dc_detect_row(job, image, roi);
    int classes = job->options.classes;
    float top = logits[classes], sum = 0;
    for (int label = 0; label < classes; label++) top = DC_MAX(top, logits[label]);
    for (int label = 0; label <= classes; label++) sum += expf(logits[label] - top);
    for (int label = 0; label < classes; label++) {
        float score = expf(logits[label] - top) / sum;
        int group = image * classes + label;
        if (score > job->options.score_thr)
            job->keys[group * job->capacity + job->count[group]++] =
                dc_detect_key(job, roi, label, score);
    }
}

static void rank_class(const dc_detect_job *job, int group) {
    dc_key *keys = job->keys + group * job->capacity;
    int count = dc_keep_best_keys(keys, job->count[group], job->capacity);
    for (int i = 0; i < count; i++)
        job->ranked[group * job->capacity + i] =
            dc_detect_decode(job, group / job->options.classes, keys[i]);
}

void dc_rank_detections_cpu(const dc_launch *k) {
    dc_detect_job job = dc_detect_job_of(k);
    memset(job.count, 0, dc_spec_size(k->out_spec[1]));
    for (int image = 0; image < job.images; image++)
        for (int roi = 0; roi < DC_MIN(job.roi_count[image], job.capacity); roi++)
            score_roi(&job, image, roi);
#pragma omp parallel for schedule(dynamic)
    for (int group = 0; group < job.images * job.options.classes; group++) rank_class(&job, group);
}
