/* Assignment and sampling the plain way: the whole matrix of IoUs, and a full sort. */
#ifndef DC_TESTS_SAMPLE_REFERENCE_H
#define DC_TESTS_SAMPLE_REFERENCE_H

#include "selection.h"

#include "cvops/assign/sample.h"

typedef struct {
    const dc_box *truth, *boxes;
    const int *labels; /* of the truth */
    const bool *valid; /* of the boxes; NULL if all are */
    int truth_count, box_count;
    uint64_t stream;
} test_sample_image;

/* For each box: its true box, -1 for a negative, or -2. */
void test_assign(test_sample_image given, const dc_sample_rule *rule, int *match);

/* Returns the number of positives. */
int test_expect_samples(dc_tape *t, dc_samples samples, int image, test_sample_image given,
                        const dc_sample_rule *rule);

#endif
