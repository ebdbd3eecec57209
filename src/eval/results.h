/* A detector's output on a data set, and the COCO results file that holds it. */
#ifndef DC_EVAL_RESULTS_H
#define DC_EVAL_RESULTS_H

#include "data/dataset/dataset.h"

/* A mask's size, which is 0 if there is none, and where its text starts. */
typedef struct {
    int width, height;
    size_t start;
} dc_mask_place;

typedef struct {
    int image, label;  /* indices into the data set's images and classes */
    double x, y, w, h; /* source pixels */
    double score;
    dc_mask_place mask;
} dc_result;

/* What is wrong with the box or the score, or NULL. */
const char *dc_result_fault(const dc_result *result);

/* A zeroed value is empty. */
typedef struct {
    dc_result *items;
    size_t count, capacity;
    char *counts; /* the masks' texts, each with a NUL */
    size_t counts_size, counts_capacity;
    bool sized_by_masks; /* as pycocotools takes a file without boxes */
} dc_results;

/* Appends a detection whose `box` is x, y, w, h. The numbers are kept as the file will hold them,
 * so scoring gives the same before writing as after reading. Fails if one is not finite or a size
 * is negative, and does nothing after an error. */
dc_status dc_results_add(dc_ctx *ctx, dc_results *results, int image, int label, const float box[4],
                         float score);
/* Appends a result that has no fault, as it is. */
dc_status dc_results_append(dc_ctx *ctx, dc_results *results, const dc_result *result);
/* Keeps the order within each image. */
dc_status dc_results_sort_by_image(dc_ctx *ctx, dc_results *results, int image_count);
/* Frees the items, and leaves the results empty. */
void dc_results_release(dc_results *results);

/* Writes the file atomically, with the data set's ids. */
dc_status dc_results_write(dc_ctx *ctx, const dc_results *results, const dc_dataset *set,
                           const char *path);
/* Appends a file's detections. Each must name an image of the data set. Those of a category that it
 * lacks are left out, as pycocotools leaves them, with a note. If the set is `with_masks`, each
 * must have a segmentation, and need have no bbox. */
DC_MUST_CHECK dc_status dc_results_read(dc_ctx *ctx, dc_results *results, const dc_dataset *set,
                                        const char *path);

/* The masks of detections. They are kept in COCO's compressed form, at a byte or two a run. */

/* Gives the newest result its mask. Does nothing after an error. */
dc_status dc_results_add_mask(dc_ctx *ctx, dc_results *results, const dc_mask *mask);
/* For results whose items, and whose counts, were each joined from several, in the same order. */
void dc_results_relink_masks(dc_results *results);

static inline bool dc_result_has_mask(const dc_result *result) {
    return result->mask.width > 0;
}
/* These two are for a result that has one. */
dc_status dc_result_mask(dc_ctx *ctx, const dc_results *results, const dc_result *result,
                         dc_mask *mask);
/* As an RLE in JSON. */
void dc_result_write_mask(FILE *stream, const dc_results *results, const dc_result *result);

#endif
