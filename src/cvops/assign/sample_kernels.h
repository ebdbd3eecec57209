/* Two ops: `assign` matches each candidate, anchor or box, with a true box or none, and `draw`
 * picks the samples among them. Where all of them count, `count_positives` takes its place. */
#ifndef DC_CVOPS_ASSIGN_SAMPLE_KERNELS_H
#define DC_CVOPS_ASSIGN_SAMPLE_KERNELS_H

#include "autograd/core/launch.h"
#include "base/random.h"
#include "cvops/assign/sample.h"
#include "cvops/boxes/box.h"
#include "cvops/boxes/rank.h"

/* A positive's match is the index of its true box. Others have one of these. */
enum { DC_NEGATIVE = -1, DC_UNUSED = -2 };

/* The GPU first cuts a long list of candidates into tiles of this many, and draws from each. */
enum { DC_DRAW_TILE = 8192 };

typedef struct {
    dc_anchor_grid grid; /* has no levels if the candidates are boxes */
    dc_sample_rule rule;
    int candidates; /* their capacity, with that of added true boxes */
    int most_positives;
} dc_sample_attrs;

/* The inputs of either op by name. */
typedef struct {
    dc_sample_attrs attrs;
    int images, truth_capacity, box_capacity;
    const dc_frame *frames;
    const dc_box *truth, *boxes;
    const int *truth_count, *truth_label, *box_count;
} dc_candidates;

/* The rest of a launch of `draw`. */
typedef struct {
    int capacity;
    int tiles;        /* 0 if the candidates are not cut up */
    const int *match; /* [N,candidates] */
    dc_box *xyxy, *target;
    int *count, *label, *positives, *index;
    dc_key *keys; /* scratch memory: [N,candidates] on the CPU, [N,2,tiles,capacity] on the GPU */
} dc_draw_job;

DC_BEGIN_C
dc_candidates dc_candidates_of(const dc_launch *k);
dc_draw_job dc_draw_job_of(const dc_launch *k);
DC_END_C

DC_HOST_DEVICE int dc_truth_count(const dc_candidates *c, int image) {
    return DC_MIN(DC_MAX(c->truth_count[image], 0), c->truth_capacity);
}

/* How many true boxes stand in front of an image's other candidates. */
DC_HOST_DEVICE int dc_added_count(const dc_candidates *c, int image) {
    return c->attrs.rule.add_truth ? dc_truth_count(c, image) : 0;
}

DC_HOST_DEVICE bool dc_is_within(dc_box box, const dc_frame *frame, float border) {
    return box.x1 >= -border && box.y1 >= -border && box.x2 < (float)frame->width + border &&
           box.y2 < (float)frame->height + border;
}

/* Whether a candidate is to be compared with the truth: it exists, and is not a true box itself. */
DC_HOST_DEVICE bool dc_candidate_competes(const dc_candidates *c, int image, int index) {
    if (c->boxes) {
        int box = index - dc_added_count(c, image);
        return box >= 0 && box < DC_MIN(c->box_count[image], c->box_capacity);
    }
    if (index >= c->attrs.candidates) return false;
    dc_anchor_place at = dc_anchor_locate(&c->attrs.grid, index);
    if (c->attrs.rule.has_border &&
        !dc_is_within(dc_anchor_box(&c->attrs.grid, at), &c->frames[image], c->attrs.rule.border))
        return false;
    int stride = c->attrs.grid.stride[at.level];
    return at.row * stride < c->frames[image].padded_height &&
           at.column * stride < c->frames[image].padded_width;
}

DC_HOST_DEVICE dc_box dc_candidate_box(const dc_candidates *c, int image, int index) {
    if (!c->boxes) return dc_anchor_box(&c->attrs.grid, dc_anchor_locate(&c->attrs.grid, index));
    int added = dc_added_count(c, image);
    return index < added ? c->truth[image * c->truth_capacity + index]
                         : c->boxes[image * c->box_capacity + index - added];
}

DC_HOST_DEVICE float dc_match_iou(dc_box truth, dc_box candidate) {
    return dc_box_touches(truth, candidate) ? dc_box_iou(truth, candidate) : 0;
}

/* `best_iou` is [N,G]: each true box's highest IoU with a candidate, wherever that reaches
 * min_pos_iou. Only low-quality matching reads it. */
DC_HOST_DEVICE int dc_candidate_match(const dc_candidates *c, int image, int index,
                                      const float *best_iou) {
    if (index < dc_added_count(c, image)) return index;
    if (!dc_candidate_competes(c, image, index)) return DC_UNUSED;
    const dc_sample_rule *rule = &c->attrs.rule;
    dc_box box = dc_candidate_box(c, image, index);
    int first = image * c->truth_capacity, count = dc_truth_count(c, image);
    int nearest = DC_NEGATIVE, claimed_by = -1;
    float highest = -1;
    for (int i = 0; i < count; i++) {
        float iou = dc_match_iou(c->truth[first + i], box);
        if (iou > highest) {
            highest = iou;
            nearest = i;
        }
        if (rule->match_low_quality && iou >= rule->min_pos_iou && iou == best_iou[first + i])
            claimed_by = i;
    }
    if (claimed_by >= 0) return claimed_by;
    if (highest >= rule->pos_iou_thr) return nearest;
    return highest < rule->neg_iou_thr ? DC_NEGATIVE : DC_UNUSED;
}

/* An image's candidates of one kind, positive or negative, each with a random key. */
typedef struct {
    uint64_t stream;
    const int *match;
    bool positive;
} dc_lottery;

DC_HOST_DEVICE dc_lottery dc_lottery_of(const dc_candidates *c, const dc_draw_job *job, int image,
                                        bool positive) {
    dc_random_purpose purpose = c->boxes ? DC_RANDOM_ROIS : DC_RANDOM_ANCHORS;
    dc_lottery lottery = {dc_random_key(c->frames[image].key, purpose) + c->attrs.rule.round,
                          job->match + image * c->attrs.candidates, positive};
    return lottery;
}

/* The order is 31 random bits, which cannot spell DC_NO_ORDER. */
DC_HOST_DEVICE dc_key dc_lottery_key(const dc_lottery *lottery, int index) {
    int match = lottery->match[index];
    if (lottery->positive ? match < 0 : match != DC_NEGATIVE) return DC_NO_KEY;
    return dc_key_of((uint32_t)(dc_random_key(lottery->stream, index) >> 33), index);
}

/* Fills a slot of an image's samples with a candidate, or with zeros if its index is negative. */
DC_HOST_DEVICE void dc_draw_write(const dc_candidates *c, const dc_draw_job *job, int image,
                                  int slot, int index) {
    dc_box box = {0, 0, 0, 0}, target = {0, 0, 0, 0};
    int label = 0, at = image * job->capacity + slot;
    if (index >= 0) {
        int match = job->match[image * c->attrs.candidates + index];
        box = dc_candidate_box(c, image, index);
        if (match >= 0) {
            target = c->truth[image * c->truth_capacity + match];
            if (c->truth_label) label = c->truth_label[image * c->truth_capacity + match];
        } else {
            label = -1;
        }
    }
    job->xyxy[at] = box;
    job->target[at] = target;
    job->label[at] = label;
    job->index[at] = DC_MAX(index, 0);
}

DC_DECLARE_KERNELS(dc_assign);
DC_DECLARE_KERNELS(dc_draw);
DC_DECLARE_KERNELS(dc_count_positives);

#endif
