#include "cvops/nms/detections.h"

#include <float.h>

#include "cvops/boxes/boxes_onnx.h"
#include "cvops/boxes/expect_boxes.h"
#include "cvops/nms/dense_detections_kernels.h"
#include "cvops/pyramid.h"

dc_dense_detect_job dc_dense_detect_job_of(const dc_launch *k) {
    dc_dense_detect_job job = {.attrs = DC_ATTRS_AS(dc_dense_detect_attrs, k),
                               .images = k->out_spec[0].dim[0],
                               .most = k->in_spec[DC_DENSE_IN_ANCHORS].dim[2],
                               .capacity = k->out_spec[0].dim[2],
                               .channels = k->in_spec[0].dim[3],
                               .dtype = k->in_spec[0].dtype,
                               .anchors = k->in[DC_DENSE_IN_ANCHORS],
                               .anchor_count = k->in[DC_DENSE_IN_ANCHOR_COUNT],
                               .frames = k->in[DC_DENSE_IN_FRAMES],
                               .ranked = k->out[0],
                               .count = k->out[1],
                               .keys = k->scratch};
    memcpy(job.logits, k->in, sizeof job.logits);
    return job;
}

static const char *first_channels(dc_exporter *e, const dc_tensor *x, int count) {
    return dc_onnx(e->graph, "Slice(%s, [0], [%d], [1])", dc_export_map(e, x), count);
}

static void best_logits_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_best_logits_attrs *a = node->attrs;
    const char *logits = first_channels(e, node->in[0], a->shapes * a->classes);
    const char *by_class =
        dc_onnx(g, "Reshape(%s, Concat<axis=0>([%d, %d, %d], Shape<start=2>(%s)))", logits,
                e->image.count, a->shapes, a->classes, dc_export_map(e, node->in[0]));
    const char *y = dc_onnx(g, "Concat<axis=1>(ReduceMax<axes=[2], keepdims=0>(%s), %s)", by_class,
                            first_channels(e, node->in[1], 4 * a->shapes));
    dc_export_set(e, node->out[0], (dc_exported){.name = y});
}

static dc_tensor *best_logits(dc_tape *t, dc_tensor *logits, dc_tensor *deltas, int shapes,
                              int classes) {
    static const dc_op op = {
        .name = "best_logits", DC_KERNELS(dc_best_logits), .onnx = best_logits_onnx};
    const int *dim = logits->spec.dim;
    dc_best_logits_attrs a = {shapes, classes, dim[3], deltas->spec.dim[3], logits->spec.dtype};
    dc_expect(t, &op, deltas->spec.dtype == a.dtype, "the logits and the deltas differ in type");
    return dc_record(t, &op, DC_SPEC(DC_F32, dim[0], dim[1], dim[2], 5 * shapes),
                     DC_INPUTS(logits, deltas), DC_ATTRS(a));
}

/* From [levels*N,M,width] to rows, image after image. */
static const char *as_rows(dc_exporter *e, const char *x, int levels, int width) {
    if (e->image.count > 1)
        x = dc_onnx(e->graph, "Transpose<perm=[1, 0, 2]>(Reshape(%s, [%d, %d, -1]))", x, levels,
                    e->image.count);
    return dc_onnx(e->graph, "Reshape(%s, [-1, %d])", x, width);
}

static void detect_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_dense_detect_attrs *a = node->attrs;
    const dc_exported_candidates *best = dc_export_value(e, node->in[DC_DENSE_IN_ANCHORS]).parts;
    if (!best) return;
    const int images = e->image.count;
    const char *logits[DC_MAX_LEVELS];
    for (int level = 0; level < a->levels; level++) {
        const char *map = first_channels(e, node->in[level], a->shapes * a->classes);
        const char *all = dc_onnx(g, "Reshape(Transpose<perm=[0, 2, 3, 1]>(%s), [%d, -1, %d])", map,
                                  images, a->classes);
        logits[level] = dc_onnx_pick(g, all,
                                     dc_onnx(g, "Slice(%s, [%d], [%d])", best->anchor,
                                             level * images, (level + 1) * images));
    }
    const char *order = as_rows(e, best->order, a->levels, 1);
    const char *scores =
        dc_onnx(g, "Where(Greater(%s, %a), Sigmoid(%s), -1.0)", order, -FLT_MAX,
                as_rows(e, dc_onnx_join(g, logits, a->levels), a->levels, a->classes));
    dc_export_by_class(e, node, as_rows(e, best->boxes, a->levels, 4), scores, a->score_thr);
}

dc_boxes dc_dense_detect(dc_tape *t, dc_pyramid logits, dc_pyramid deltas,
                         const dc_anchor_grid *grid, dc_tensor *frames, int nms_pre,
                         const dc_detect_options *options) {
    static const dc_op op = {.name = "dense_detect",
                             DC_KERNELS(dc_dense_detect),
                             .prepare = dc_prepare_ranking,
                             .onnx = detect_onnx};
    int images = frames->spec.dim[0], classes = options->classes;
    dc_expect(t, &op, classes > 0, "there must be at least one class");
    dc_expect_anchor_maps(t, &op, logits, grid, images, classes);
    dc_expect_anchor_maps(t, &op, deltas, grid, images, 4);
    dc_pyramid best = {0};
    for (int i = 0; i < grid->levels && dc_tape_ok(t); i++)
        best.level[best.count++] =
            best_logits(t, logits.level[i], deltas.level[i], grid->shapes, classes);
    dc_ranked anchors = dc_rank_anchors(
        t, best, grid, frames, &(dc_proposal_options){.coder = options->coder, .nms_pre = nms_pre});

    dc_dense_detect_attrs a = {grid->levels, grid->shapes, classes, {0}, options->score_thr};
    memcpy(a.first, grid->first, sizeof a.first);
    int capacity = grid->levels * anchors.boxes->spec.dim[2];
    dc_specs out =
        DC_OUTPUTS(DC_RANKED_SPEC(images, classes, capacity), DC_SPEC(DC_I32, images, classes));
    dc_tensors in =
        dc_pyramid_inputs(logits, logits.count, DC_INPUTS(anchors.boxes, anchors.count, frames));
    const dc_node *node = dc_record_many(t, &op, out, in, DC_ATTRS(a));
    return dc_suppress_detections(t, (dc_ranked){node->out[0], node->out[1]}, options);
}

void dc_best_logits_cpu(const dc_launch *k) {
    float *y = k->out[0];
#pragma omp parallel for
    for (int i = 0; i < k->count; i++) y[i] = dc_best_logits_at(k->attrs, k->in[0], k->in[1], i);
}

static void rank_class(const dc_dense_detect_job *job, int group) {
    int classes = job->attrs.classes, image = group / classes;
    dc_key *keys = job->keys + group * job->capacity;
    for (int slot = 0; slot < job->capacity; slot++)
        keys[slot] = dc_dense_detect_key(job, image, slot * classes + group % classes);
    job->count[group] = dc_keep_best_keys(keys, job->capacity, job->capacity);
    for (int i = 0; i < job->count[group]; i++)
        job->ranked[group * job->capacity + i] = dc_dense_detect_decode(job, image, keys[i]);
}

void dc_dense_detect_cpu(const dc_launch *k) {
    dc_dense_detect_job job = dc_dense_detect_job_of(k);
#pragma omp parallel for schedule(dynamic)
    for (int group = 0; group < job.images * job.attrs.classes; group++) rank_class(&job, group);
}
