/* The op that finds each level's best anchors and decodes them, in order, for NMS. */
#ifndef DC_CVOPS_NMS_PROPOSALS_KERNELS_H
#define DC_CVOPS_NMS_PROPOSALS_KERNELS_H

#include "autograd/core/launch.h"
#include "cvops/nms/detections.h"
#include "cvops/nms/nms.h"

/* The GPU first cuts each level into tiles of this many anchors, and finds the best of each. */
enum { DC_PROPOSAL_TILE = 16384 };

typedef struct {
    dc_anchor_grid grid;
    dc_proposal_options options;
    int most;                          /* boxes that a level hands to NMS */
    int tile_most;                     /* anchors that a tile hands to its level */
    int first_tile[DC_MAX_LEVELS + 1]; /* as grid.first, but counting tiles */
} dc_proposal_attrs;

/* A launch by name. */
typedef struct {
    dc_proposal_attrs attrs;
    int images, channels[DC_MAX_LEVELS];
    const float *predictions[DC_MAX_LEVELS];
    const dc_frame *frames;
    dc_ranked_box *ranked; /* [N,levels,most] */
    int *count;            /* [N,levels] */
    /* Scratch memory. The CPU uses only the first. */
    dc_key *keys;      /* [N,anchors] */
    dc_key *tile_best; /* [N,tiles,tile_most] */
} dc_proposal_job;

DC_BEGIN_C
dc_proposal_job dc_proposal_job_of(const dc_launch *k);
DC_END_C

/* The channels of one cell of a level. */
DC_HOST_DEVICE const float *dc_proposal_cell(const dc_proposal_job *job, int image, int level,
                                             int cell) {
    int cells = job->attrs.grid.rows[level] * job->attrs.grid.columns[level];
    return job->predictions[level] + (image * cells + cell) * job->channels[level];
}

DC_HOST_DEVICE dc_key dc_proposal_key(const dc_proposal_job *job, int image, int level,
                                      int anchor) {
    unsigned within = anchor - job->attrs.grid.first[level], shapes = job->attrs.grid.shapes;
    float logit = dc_proposal_cell(job, image, level, within / shapes)[within % shapes];
    return dc_key_of(dc_order_of(logit), anchor);
}

/* The part of job->keys that starts at an anchor. */
DC_HOST_DEVICE dc_key *dc_proposal_keys(const dc_proposal_job *job, int image, int anchor) {
    return job->keys + (size_t)image * job->attrs.grid.first[job->attrs.grid.levels] + anchor;
}

/* The proposal of the anchor that has this key. */
DC_HOST_DEVICE dc_ranked_box dc_proposal_decode(const dc_proposal_job *job, int image, dc_key key) {
    const dc_anchor_grid *grid = &job->attrs.grid;
    const dc_proposal_options *options = &job->attrs.options;
    dc_anchor_place at = dc_anchor_locate(grid, dc_key_index(key));
    const float *cell =
        dc_proposal_cell(job, image, at.level, at.row * grid->columns[at.level] + at.column);
    dc_box box =
        dc_box_decode(&options->coder, dc_anchor_box(grid, at), cell + grid->shapes + 4 * at.shape);
    box = dc_box_clip(box, job->frames[image].width, job->frames[image].height);
    bool too_small = options->min_size > 0 &&
                     (box.x2 - box.x1 < options->min_size || box.y2 - box.y1 < options->min_size);
    dc_ranked_box ranked = {box, too_small ? DC_NO_KEY : key, 1 / (1 + expf(-dc_key_score(key)))};
    return ranked;
}

DC_DECLARE_KERNELS(dc_rank_proposals);

#endif
