/* Non-maximum suppression within groups of boxes, such as levels or classes, and then the best of
 * all that an image's groups have left. */
#ifndef DC_CVOPS_NMS_NMS_H
#define DC_CVOPS_NMS_NMS_H

#include "cvops/boxes/box.h"
#include "cvops/boxes/rank.h"
#include "cvops/types.h"

enum { DC_NMS_MAX_GROUP = 1 << 18 };

typedef struct {
    dc_box box;
    dc_key key; /* unique in the image, or DC_NO_KEY for a box that has been struck out */
    float score;
} dc_ranked_box;

/* Up to M dc_ranked_boxes in each of G groups, for each of N images. */
#define DC_RANKED_SPEC(N, G, M) DC_SPEC(DC_I32, (N), (G), (M), (int)sizeof(dc_ranked_box) / 4)

typedef struct {
    dc_tensor *boxes; /* of that spec: each group's, in the order of their keys */
    dc_tensor *count; /* i32 [N,G] */
} dc_ranked;

typedef struct {
    float threshold; /* a box removes worse ones of its group whose IoU with it is higher */
    int capacity;    /* of the result; at most G * M */
    bool label;      /* whether the result has labels, which are the groups' indexes */
} dc_nms_rule;

/* A limit of 0 or less is none. */
static inline int dc_limit(int count, int limit) {
    return limit > 0 ? DC_MIN(count, limit) : count;
}

/* `ranked` has each group's boxes in the order of their keys, and `count`, i32 [N,G], says how
 * many. The result has scores, and is in the order of the keys too. */
dc_boxes dc_nms(dc_tape *t, dc_tensor *ranked, dc_tensor *count, dc_nms_rule rule);

/* Soft-NMS: a box lowers the scores of the worse ones that it overlaps, rather than removing them.
 */

typedef enum {
    DC_DECAY_NONE,
    DC_DECAY_LINEAR,  /* by 1 - IoU, where the IoU is at least the rule's threshold */
    DC_DECAY_GAUSSIAN /* by exp(-IoU^2 / sigma) */
} dc_decay_kind;

typedef struct {
    dc_decay_kind kind;
    float sigma;
    float min_score; /* a box that scores less is dropped */
} dc_decay;

/* As dc_nms, which it is without a decay. The keys' orders must be those of the scores, which are
 * not negative. The result has the lowered scores, and is in their order. */
dc_boxes dc_soft_nms(dc_tape *t, dc_ranked ranked, dc_nms_rule rule, dc_decay decay);

#endif
