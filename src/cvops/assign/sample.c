#include "cvops/assign/sample.h"

#include "cvops/assign/sample_kernels.h"
#include "cvops/boxes/expect_boxes.h"

/* The inputs of both ops; only `draw` has the last. */
enum { FRAMES, TRUTH, TRUTH_COUNT, TRUTH_LABEL, BOXES, BOX_COUNT, MATCH };

dc_candidates dc_candidates_of(const dc_launch *k) {
    return (dc_candidates){.attrs = DC_ATTRS_AS(dc_sample_attrs, k),
                           .images = k->in_spec[FRAMES].dim[0],
                           .truth_capacity = k->in_spec[TRUTH].dim[1],
                           .box_capacity = k->in_spec[BOXES].dim[1],
                           .frames = k->in[FRAMES],
                           .truth = k->in[TRUTH],
                           .truth_count = k->in[TRUTH_COUNT],
                           .truth_label = k->in[TRUTH_LABEL],
                           .boxes = k->in[BOXES],
                           .box_count = k->in[BOX_COUNT]};
}

/* Tiles pay only if there are several, and each passes on a small part of its candidates. */
static int draw_tiles(const dc_launch *k) {
    int candidates = k->in_spec[MATCH].dim[1], capacity = k->out_spec[0].dim[1];
    bool pays = candidates > DC_DRAW_TILE && capacity <= DC_DRAW_TILE / 4;
    return pays ? DC_CEIL_DIV(candidates, DC_DRAW_TILE) : 0;
}

dc_draw_job dc_draw_job_of(const dc_launch *k) {
    return (dc_draw_job){.capacity = k->out_spec[0].dim[1],
                         .tiles = draw_tiles(k),
                         .match = k->in[MATCH],
                         .xyxy = k->out[0],
                         .count = k->out[1],
                         .label = k->out[2],
                         .positives = k->out[3],
                         .index = k->out[4],
                         .target = k->out[5],
                         .keys = k->scratch};
}

/* Each true box's best IoU. */
static size_t prepare_assign(dc_launch *k) {
    return dc_spec_rows(k->in_spec[TRUTH]) * sizeof(float);
}

static size_t prepare_draw(dc_launch *k) {
    int64_t keys = dc_is_gpu(k->device) ? dc_spec_rows(k->out_spec[0]) * 2 * draw_tiles(k)
                                        : dc_spec_count(k->in_spec[MATCH]);
    return keys * sizeof(dc_key);
}

static const dc_op assign_op = {.name = "assign", DC_KERNELS(dc_assign), .prepare = prepare_assign};
static const dc_op draw_op = {.name = "draw", DC_KERNELS(dc_draw), .prepare = prepare_draw};

/* Returns the inputs of `draw`, the last of which is the match. `boxes` is all NULL for anchors. */
static dc_tensors assign(dc_tape *t, const dc_sample_attrs *attrs, dc_boxes boxes, dc_boxes truth,
                         dc_tensor *frames) {
    const dc_sample_rule *rule = &attrs->rule;
    dc_expect_framed_boxes(t, &assign_op, truth, frames);
    dc_expect(t, &assign_op, rule->neg_iou_thr >= 0 && rule->neg_iou_thr <= rule->pos_iou_thr,
              "neg_iou_thr must be between 0 and pos_iou_thr (%g), not %g", rule->pos_iou_thr,
              rule->neg_iou_thr);
    dc_tensors in =
        DC_INPUTS(frames, truth.xyxy, truth.count, truth.label, boxes.xyxy, boxes.count);
    dc_spec spec = DC_SPEC(DC_I32, frames->spec.dim[0], attrs->candidates);
    dc_tensor *match = dc_record(t, &assign_op, spec, in, DC_ATTRS(*attrs));
    in.items[in.count++] = match;
    return in;
}

static void expect_counts(dc_tape *t, const dc_sample_rule *rule) {
    dc_expect(t, &draw_op, rule->count > 0, "the number of samples must be 1 or more, not %d",
              rule->count);
    dc_expect(t, &draw_op, rule->positive_fraction >= 0 && rule->positive_fraction <= 1,
              "the fraction of positives must be between 0 and 1, not %g", rule->positive_fraction);
}

static dc_samples sample(dc_tape *t, dc_sample_attrs attrs, dc_boxes boxes, dc_boxes truth,
                         dc_tensor *frames) {
    dc_tensors in = assign(t, &attrs, boxes, truth, frames);
    expect_counts(t, &attrs.rule);
    int images = frames->spec.dim[0], capacity = DC_MIN(attrs.rule.count, attrs.candidates);
    attrs.most_positives = (int)fmin(attrs.rule.count * attrs.rule.positive_fraction, capacity);

    dc_spec xyxy = DC_SPEC(DC_F32, images, capacity, 4), slots = DC_SPEC(DC_I32, images, capacity);
    dc_spec counts = DC_SPEC(DC_I32, images);
    const dc_node *drawn = dc_record_many(
        t, &draw_op, DC_OUTPUTS(xyxy, counts, slots, counts, slots, xyxy), in, DC_ATTRS(attrs));
    return (dc_samples){
        .boxes = {.xyxy = drawn->out[0], .count = drawn->out[1], .label = drawn->out[2]},
        .positives = drawn->out[3],
        .index = drawn->out[4],
        .target = drawn->out[5],
        .match = in.items[MATCH],
        .most_positives = attrs.most_positives,
    };
}

static dc_sample_attrs of_anchors(dc_tape *t, const dc_anchor_grid *grid,
                                  const dc_sample_rule *rule) {
    dc_expect_anchors(t, &assign_op, grid);
    dc_expect(t, &assign_op, !rule->add_truth, "true boxes cannot be added to anchors");
    return (dc_sample_attrs){.grid = *grid, .rule = *rule, .candidates = grid->first[grid->levels]};
}

dc_matches dc_match_anchors(dc_tape *t, const dc_anchor_grid *grid, dc_boxes truth,
                            dc_tensor *frames, const dc_sample_rule *rule) {
    static const dc_op count_op = {.name = "count_positives", DC_KERNELS(dc_count_positives)};
    dc_sample_attrs attrs = of_anchors(t, grid, rule);
    dc_tensor *match = assign(t, &attrs, (dc_boxes){0}, truth, frames).items[MATCH];
    dc_spec counts = DC_SPEC(DC_I32, frames->spec.dim[0]);
    return (dc_matches){truth, match,
                        dc_record(t, &count_op, counts, DC_INPUTS(match), DC_NO_ATTRS)};
}

dc_samples dc_sample_anchors(dc_tape *t, const dc_anchor_grid *grid, dc_boxes truth,
                             dc_tensor *frames, const dc_sample_rule *rule) {
    return sample(t, of_anchors(t, grid, rule), (dc_boxes){0}, truth, frames);
}

dc_samples dc_sample_boxes(dc_tape *t, dc_boxes candidates, dc_boxes truth, dc_tensor *frames,
                           const dc_sample_rule *rule) {
    dc_expect_framed_boxes(t, &assign_op, candidates, frames);
    int added = rule->add_truth ? truth.xyxy->spec.dim[1] : 0;
    dc_sample_attrs attrs = {.rule = *rule, .candidates = added + candidates.xyxy->spec.dim[1]};
    return sample(t, attrs, candidates, truth, frames);
}

static void find_best_ious(const dc_candidates *c, int image, float *best_iou) {
    int first = image * c->truth_capacity, end = first + dc_truth_count(c, image);
    for (int i = first; i < end; i++) best_iou[i] = 0;
    for (int index = 0; index < c->attrs.candidates; index++) {
        if (!dc_candidate_competes(c, image, index)) continue;
        dc_box box = dc_candidate_box(c, image, index);
        for (int i = first; i < end; i++) {
            float iou = dc_match_iou(c->truth[i], box);
            if (iou > best_iou[i]) best_iou[i] = iou;
        }
    }
}

void dc_assign_cpu(const dc_launch *k) {
    dc_candidates c = dc_candidates_of(k);
    int *match = k->out[0], candidates = c.attrs.candidates;
    float *best_iou = k->scratch;
    if (c.attrs.rule.match_low_quality) {
#pragma omp parallel for
        for (int image = 0; image < c.images; image++) find_best_ious(&c, image, best_iou);
    }
#pragma omp parallel for
    for (int i = 0; i < c.images * candidates; i++)
        match[i] = dc_candidate_match(&c, i / candidates, i % candidates, best_iou);
}

void dc_count_positives_cpu(const dc_launch *k) {
    const int *match = k->in[0], candidates = k->in_spec[0].dim[1];
    int *positives = k->out[0];
    for (int image = 0; image < k->count; image++) {
        positives[image] = 0;
        for (int i = 0; i < candidates; i++) positives[image] += match[image * candidates + i] >= 0;
    }
}

/* Fills up to `most` slots from `first` on, and returns how many. */
static int draw_kind(const dc_candidates *c, const dc_draw_job *job, int image, bool positive,
                     int first, int most) {
    dc_lottery lottery = dc_lottery_of(c, job, image, positive);
    dc_key *keys = job->keys + image * c->attrs.candidates;
    for (int i = 0; i < c->attrs.candidates; i++) keys[i] = dc_lottery_key(&lottery, i);
    int count = dc_keep_best_keys(keys, c->attrs.candidates, most);

    for (int i = 0; i < count; i++) keys[i] = dc_key_of(0, dc_key_index(keys[i]));
    dc_keep_best_keys(keys, count, count); /* now by index */
    for (int i = 0; i < count; i++) dc_draw_write(c, job, image, first + i, dc_key_index(keys[i]));
    return count;
}

void dc_draw_cpu(const dc_launch *k) {
    dc_candidates c = dc_candidates_of(k);
    dc_draw_job job = dc_draw_job_of(k);
#pragma omp parallel for
    for (int image = 0; image < c.images; image++) {
        int positives = draw_kind(&c, &job, image, true, 0, c.attrs.most_positives);
        int count =
            positives + draw_kind(&c, &job, image, false, positives, job.capacity - positives);
        for (int slot = count; slot < job.capacity; slot++)
            dc_draw_write(&c, &job, image, slot, -1);
        job.positives[image] = positives;
        job.count[image] = count;
    }
}
