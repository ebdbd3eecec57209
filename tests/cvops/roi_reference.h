/* RoIAlign and RoIPool, sample by sample, as their definitions read. */
#ifndef DC_TESTS_ROI_REFERENCE_H
#define DC_TESTS_ROI_REFERENCE_H

#include "cvops/maps.h"

#include "cvops/boxes/box.h"
#include "cvops/roi/roi.h"

typedef struct {
    dc_roi_fn *op;
    dc_roi_options options;
    test_maps maps;
    int slots;
    const dc_box *boxes; /* [N,slots] */
    const int *count;
} test_roi_case;

/* Returns the op's result, and adds the gradient for dy to c->maps.grads. */
float *test_roi_reference(const test_roi_case *c, const float *dy);

#endif
