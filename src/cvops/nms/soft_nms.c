#include "cvops/nms/nms.h"

#include "autograd/core/op.h"
#include "cvops/boxes/boxes_onnx.h"
#include "cvops/nms/soft_nms_kernels.h"

dc_decay_job dc_decay_job_of(const dc_launch *k) {
    return (dc_decay_job){.attrs = DC_ATTRS_AS(dc_decay_attrs, k),
                          .groups = (int)dc_spec_count(k->in_spec[1]),
                          .capacity = k->in_spec[0].dim[2],
                          .most = k->out_spec[0].dim[2],
                          .ranked = k->in[0],
                          .ranked_count = k->in[1],
                          .taken = k->out[0],
                          .taken_count = k->out[1],
                          .keys = k->scratch};
}

static size_t prepare(dc_launch *k) {
    return dc_spec_rows(k->in_spec[0]) * sizeof(dc_key);
}

/* ONNX has no Soft-NMS, so its rounds are written out: in each, every group gives up its best box.
 * A score of -1 marks a box that takes no part. */

enum { MOST_ROUNDS = 1000 };

typedef struct {
    const char *low, *high; /* [G,M,2] */
    const char *area;       /* [G,M] */
} corners;

/* [G,M]: what multiplies each score, once the boxes in the slots [G,1] have been taken. */
static const char *weights(dc_onnx_graph *g, const dc_decay_attrs *a, corners c,
                           const char *slots) {
    const char *low = dc_onnx_pick(g, c.low, slots), *high = dc_onnx_pick(g, c.high, slots);
    const char *shared =
        dc_onnx(g, "ReduceProd<axes=[2], keepdims=0>(Relu(Min(%s, %s) - Max(%s, %s)))", c.high,
                high, c.low, low);
    const char *iou = dc_onnx(g, "%s / Max(%s + %s - %s, %a)", shared,
                              dc_onnx_pick(g, c.area, slots), c.area, shared, 1e-6f);
    if (a->decay.kind == DC_DECAY_GAUSSIAN)
        return dc_onnx(g, "Exp(%s * %s / %a)", iou, iou, -a->decay.sigma);
    return dc_onnx(g, "Where(Less(%s, %a), 1.0, Relu(1.0 - %s))", iou, a->threshold, iou);
}

static void onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const dc_decay_attrs *a = node->attrs;
    const dc_exported_candidates *given = dc_export_value(e, node->in[0]).parts;
    int rounds = node->out[0]->spec.dim[2];
    if (rounds > MOST_ROUNDS)
        dc_fail(g->ctx, DC_ERR_CONFIG,
                "Soft-NMS has an ONNX form only for a max_per_img of 1 to %d; lower that",
                MOST_ROUNDS);
    if (!given || !dc_ok(g->ctx)) return;

    /* One more box, so that no group is empty. */
    const char *boxes = dc_onnx(g, "Pad(%s, [0, 0, 0, 0, 1, 0])", given->boxes);
    const char *scores = dc_onnx(g, "Pad(Max(%s, -1.0), [0, 0, 0, 1], -1.0)", given->order);
    corners c = {.low = dc_onnx_columns(g, boxes, 0, 2)};
    c.high = dc_onnx_columns(g, boxes, 2, 4);
    c.area = dc_onnx(g, "ReduceProd<axes=[2], keepdims=0>(%s - %s)", c.high, c.low);
    const char *taken_scores[MOST_ROUNDS], *taken_slots[MOST_ROUNDS];
    for (int i = 0; i < rounds; i++) {
        const char *top = dc_onnx(g, "TopK:2(%s, [1])", scores);
        const char *slots = dc_onnx(g, "Identity(%s.1)", top);
        taken_scores[i] = dc_onnx(g, "Transpose(%s)", top);
        taken_slots[i] = dc_onnx(g, "Transpose(%s)", slots);
        scores = dc_onnx(
            g, "ScatterElements<axis=1>(Where(Less(%s, 0.0), %s, %s * %s), %s, Min(%s, -1.0))",
            scores, scores, scores, weights(g, a, c, slots), slots, top);
    }
    dc_exported_candidates taken = *given;
    taken.boxes =
        dc_onnx_pick(g, boxes, dc_onnx(g, "Transpose(%s)", dc_onnx_join(g, taken_slots, rounds)));
    taken.score = dc_onnx(g, "Transpose(%s)", dc_onnx_join(g, taken_scores, rounds));
    taken.order =
        dc_onnx(g, "Where(Less(%s, %a), -inf, %s)", taken.score, a->decay.min_score, taken.score);
    dc_export_candidates(e, node, taken);
}

dc_boxes dc_soft_nms(dc_tape *t, dc_ranked ranked, dc_nms_rule rule, dc_decay decay) {
    static const dc_op op = {
        .name = "decay_scores", DC_KERNELS(dc_decay_scores), .prepare = prepare, .onnx = onnx};
    if (decay.kind == DC_DECAY_NONE) return dc_nms(t, ranked.boxes, ranked.count, rule);
    const int *dim = ranked.boxes->spec.dim;
    dc_expect_spec(t, &op, ranked.boxes, DC_RANKED_SPEC(dim[0], dim[1], dim[2]));
    dc_expect_spec(t, &op, ranked.count, DC_SPEC(DC_I32, dim[0], dim[1]));
    dc_expect(t, &op, decay.kind != DC_DECAY_GAUSSIAN || decay.sigma > 0,
              "sigma must be above 0, not %g", decay.sigma);
    dc_decay_attrs a = {decay, rule.threshold};
    dc_specs out = DC_OUTPUTS(DC_RANKED_SPEC(dim[0], dim[1], DC_MIN(dim[2], rule.capacity)),
                              ranked.count->spec);
    const dc_node *node =
        dc_record_many(t, &op, out, DC_INPUTS(ranked.boxes, ranked.count), DC_ATTRS(a));
    rule.threshold = 2; /* which no IoU reaches, so NMS only merges the groups */
    return dc_nms(t, node->out[0], node->out[1], rule);
}

static void decay_group(const dc_decay_job *job, int group) {
    const dc_ranked_box *ranked = job->ranked + group * job->capacity;
    dc_key *keys = job->keys + group * job->capacity;
    int count = job->ranked_count[group], taken = 0;
    for (int i = 0; i < count; i++) keys[i] = dc_weighted_key(&job->attrs, ranked[i].key, 1);
    for (; taken < DC_MIN(job->most, count); taken++) {
        int at = 0;
        for (int i = 1; i < count; i++)
            if (keys[i] < keys[at]) at = i;
        if (keys[at] == DC_NO_KEY) break;
        dc_ranked_box best = {ranked[at].box, keys[at], dc_key_score(keys[at])};
        job->taken[group * job->most + taken] = best;
        for (int i = 0; i < count; i++)
            keys[i] = dc_decayed_key(&job->attrs, keys[i], ranked[i].box, &best);
    }
    job->taken_count[group] = taken;
}

void dc_decay_scores_cpu(const dc_launch *k) {
    dc_decay_job job = dc_decay_job_of(k);
#pragma omp parallel for schedule(dynamic)
    for (int group = 0; group < job.groups; group++) decay_group(&job, group);
}
