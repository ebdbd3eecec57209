/* For tests of the ops that select boxes: their inputs, and plain references in double. */
#ifndef DC_TESTS_SELECTION_H
#define DC_TESTS_SELECTION_H

#include "support/tensors.h"

#include "cvops/boxes/anchors.h"

dc_anchor_grid test_anchors(const dc_anchor_options *options, int width, int height);
/* The anchors of the shipped RPN, on the first `levels` levels of an image. */
dc_anchor_grid test_fpn_anchors(int levels, int width, int height);
/* Only the shape of a feature map, which is all that anchors depend on. */
dc_tensor *test_map_shape(int rows, int columns);

/* Uniform in (low, high), in far finer steps than test_random's. */
float test_between(uint64_t seed, uint64_t index, float low, float high);
/* Boxes of an 800 by 600 image that crowd around `objects` places, which the seed fixes. */
dc_box *test_crowded_boxes(int count, int objects, float jitter, uint64_t seed);
/* `labels` may be NULL. */
dc_boxes test_box_input(dc_tape *t, int images, int capacity, const dc_box *boxes,
                        const int *counts, const int *labels);
dc_tensor *test_frame_input(dc_tape *t, int images, const dc_frame *frames);

typedef struct {
    double box[4], score;
    double merit; /* higher is better, and then a lower index */
    int index, group;
} test_entry;

/* Sets the entry's box, clipped to the resized frame. */
void test_entry_decode(test_entry *entry, const dc_box_coder *coder, dc_box from,
                       const float *deltas, const dc_frame *frame);
/* From the resized frame to the source. Returns whether the box has an area, as a detection must.
 */
bool test_entry_finish(test_entry *entry, const dc_frame *frame);
double test_iou(const double *a, const double *b);
void test_entries_sort(test_entry *entries, int count);
/* Moves the survivors to the front, best first, and returns their number. Fails the test if the
 * rounding of an IoU could change them, or a difference in merit of less than this fraction. */
int test_entries_nms(test_entry *entries, int count, double threshold, int limit, double margin);
/* Expects an image to hold these entries, labelled by group if at all, and then zeros. */
void test_entries_expect(dc_tape *t, dc_boxes boxes, int image, const test_entry *entries,
                         int count);

#endif
