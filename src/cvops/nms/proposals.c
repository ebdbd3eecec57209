#include "cvops/nms/detections.h"

#include "cvops/boxes/boxes_onnx.h"
#include "cvops/boxes/expect_boxes.h"
#include "cvops/nms/proposals_kernels.h"

/* The inputs are the frames, and then the levels. */
dc_proposal_job dc_proposal_job_of(const dc_launch *k) {
    dc_proposal_job job = {.attrs = DC_ATTRS_AS(dc_proposal_attrs, k),
                           .images = k->in_spec[0].dim[0],
                           .frames = k->in[0],
                           .ranked = k->out[0],
                           .count = k->out[1],
                           .keys = k->scratch};
    job.tile_best = dc_proposal_keys(&job, job.images, 0);
    for (int level = 0; level < job.attrs.grid.levels; level++) {
        job.predictions[level] = k->in[1 + level];
        job.channels[level] = k->in_spec[1 + level].dim[3];
    }
    return job;
}

static size_t prepare(dc_launch *k) {
    const dc_proposal_attrs *attrs = k->attrs;
    int levels = attrs->grid.levels;
    size_t keys = attrs->grid.first[levels] + (size_t)attrs->first_tile[levels] * attrs->tile_most;
    return k->in_spec[0].dim[0] * keys * sizeof(dc_key);
}

/* [N,M,4]: dc_anchor_box of each index within a level, whose map is given. */
static const char *anchors_at(dc_onnx_graph *g, const dc_anchor_grid *grid, int level,
                              const char *map, const char *index) {
    const char *base =
        dc_onnx_constant(g, DC_ONNX_F32, 2, (int[]){grid->shapes, 4}, grid->base[level]);
    const char *width = dc_onnx(g, "Gather(Shape(%s), 3)", map);
    const char *cell = dc_onnx(g, "Unsqueeze(%s / %d, [2])", index, grid->shapes);
    const char *x = dc_onnx(g, "Mod(%s, %s)", cell, width), *y = dc_onnx(g, "%s / %s", cell, width);
    return dc_onnx(g, "Gather(%s, Mod(%s, %d)) + f32(Concat<axis=2>(%s, %s, %s, %s) * %d)", base,
                   index, grid->shapes, x, y, x, y, grid->stride[level]);
}

typedef struct {
    const char *logits, *index, *anchors, *deltas; /* [N,M] twice, and [N,M,4] twice */
} best_anchors;

/* A level with fewer than M anchors is filled up with ones that take no part. */
static best_anchors best_of_level(dc_exporter *e, const dc_node *node, int level) {
    dc_onnx_graph *g = e->graph;
    const dc_proposal_attrs *a = node->attrs;
    const dc_tensor *predictions = node->in[1 + level];
    const int shapes = a->grid.shapes, images = e->image.count;
    const char *map = dc_export_map(e, predictions);
    const char *cells = dc_onnx(g, "Transpose<perm=[0, 2, 3, 1]>(%s)", map);
    const char *logits =
        dc_onnx(g, "Reshape(%s, [%d, -1])", dc_onnx_columns(g, cells, 0, shapes), images);
    const char *deltas = dc_onnx(g, "Reshape(%s, [%d, -1, 4])",
                                 dc_onnx_columns(g, cells, shapes, 5 * shapes), images);
    const char *taken = dc_onnx(g, "Min(Shape<start=2, end=3>(%s) * Shape<start=3>(%s) * %d, [%d])",
                                map, map, shapes, a->most);
    const char *top = dc_onnx(g, "TopK:2(%s, %s)", logits, taken);
    const char *pads = dc_onnx(g, "Concat<axis=0>([0, 0, 0], [%d] - %s)", a->most, taken);
    best_anchors best = {.logits = dc_onnx(g, "Pad(%s, %s, -inf)", top, pads)};
    best.index = dc_onnx(g, "Pad(%s.1, %s)", top, pads);
    best.anchors = anchors_at(g, &a->grid, level, map, best.index);
    best.deltas = dc_onnx_pick(g, deltas, best.index);
    return best;
}

static void onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_proposal_attrs *a = node->attrs;
    const char *logits[DC_MAX_LEVELS], *anchors[DC_MAX_LEVELS], *deltas[DC_MAX_LEVELS];
    const char *index[DC_MAX_LEVELS];
    int levels = a->grid.levels;
    for (int level = 0; level < levels; level++) {
        best_anchors best = best_of_level(e, node, level);
        logits[level] = best.logits;
        index[level] = best.index;
        anchors[level] = best.anchors;
        deltas[level] = best.deltas;
    }
    dc_exported_candidates c = {
        .order = dc_onnx_join(g, logits, levels), .group_step = a->most, .slot_step = 1};
    c.anchor = dc_onnx_join(g, index, levels);
    const char *from = dc_onnx_join(g, anchors, levels);
    c.boxes = dc_export_decode(e, &a->options.coder, from, dc_onnx_join(g, deltas, levels));
    c.score = dc_onnx(g, "Sigmoid(%s)", c.order);
    if (a->options.min_size > 0) c.order = dc_export_without_small(g, &c, a->options.min_size);
    dc_export_candidates(e, node, c);
}

static const dc_op op = {
    .name = "propose", DC_KERNELS(dc_rank_proposals), .prepare = prepare, .onnx = onnx};

static void expect_predictions(dc_tape *t, dc_pyramid predictions, const dc_anchor_grid *grid,
                               int images) {
    dc_expect(t, &op, predictions.count == grid->levels,
              "there are %d levels of predictions, but %d of anchors", predictions.count,
              grid->levels);
    for (int level = 0; level < grid->levels && dc_tape_ok(t); level++) {
        const dc_tensor *x = predictions.level[level];
        int channels = DC_MAX(x->spec.dim[3], 5 * grid->shapes);
        dc_expect_spec(t, &op, x,
                       DC_SPEC(DC_F32, images, grid->rows[level], grid->columns[level], channels));
    }
}

dc_ranked dc_rank_anchors(dc_tape *t, dc_pyramid predictions, const dc_anchor_grid *grid,
                          dc_tensor *frames, const dc_proposal_options *options) {
    int images = frames->spec.dim[0];
    dc_expect_spec(t, &op, frames, DC_FRAMES_SPEC(images));
    dc_expect_anchors(t, &op, grid);
    expect_predictions(t, predictions, grid, images);

    dc_proposal_attrs attrs = {.grid = *grid, .options = *options};
    dc_tensors in = {{frames}, 1 + grid->levels};
    for (int level = 0; level < grid->levels; level++) {
        int anchors = grid->first[level + 1] - grid->first[level];
        attrs.most = DC_MAX(attrs.most, dc_limit(anchors, options->nms_pre));
        attrs.first_tile[level + 1] =
            attrs.first_tile[level] + DC_CEIL_DIV(anchors, DC_PROPOSAL_TILE);
        in.items[1 + level] = predictions.level[level];
    }
    attrs.tile_most = DC_MIN(attrs.most, DC_PROPOSAL_TILE);
    dc_expect(t, &op, attrs.most <= DC_NMS_MAX_GROUP,
              "%d boxes of one level are too many for NMS; set nms_pre to between 1 and %d",
              attrs.most, DC_NMS_MAX_GROUP);

    dc_specs out = DC_OUTPUTS(DC_RANKED_SPEC(images, grid->levels, attrs.most),
                              DC_SPEC(DC_I32, images, grid->levels));
    const dc_node *ranked = dc_record_many(t, &op, out, in, DC_ATTRS(attrs));
    return (dc_ranked){ranked->out[0], ranked->out[1]};
}

dc_boxes dc_propose(dc_tape *t, dc_pyramid predictions, const dc_anchor_grid *grid,
                    dc_tensor *frames, const dc_proposal_options *options) {
    dc_ranked ranked = dc_rank_anchors(t, predictions, grid, frames, options);
    int total = 0;
    for (int level = 0; level < grid->levels; level++)
        total += dc_limit(grid->first[level + 1] - grid->first[level], options->nms_pre);
    dc_nms_rule rule = {.threshold = options->nms_thr,
                        .capacity = dc_limit(total, options->nms_post)};
    return dc_nms(t, ranked.boxes, ranked.count, rule);
}

static void rank_level(const dc_proposal_job *job, int image, int level) {
    const dc_anchor_grid *grid = &job->attrs.grid;
    int first = grid->first[level], anchors = grid->first[level + 1] - first;
    dc_key *keys = dc_proposal_keys(job, image, first);
    for (int i = 0; i < anchors; i++) keys[i] = dc_proposal_key(job, image, level, first + i);

    int group = image * grid->levels + level, most = job->attrs.most;
    job->count[group] = dc_keep_best_keys(keys, anchors, most);
    for (int i = 0; i < job->count[group]; i++)
        job->ranked[group * most + i] = dc_proposal_decode(job, image, keys[i]);
}

void dc_rank_proposals_cpu(const dc_launch *k) {
    dc_proposal_job job = dc_proposal_job_of(k);
#pragma omp parallel for collapse(2) schedule(dynamic)
    for (int level = 0; level < job.attrs.grid.levels; level++)
        for (int image = 0; image < job.images; image++) rank_level(&job, image, level);
}
