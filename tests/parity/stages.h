/* Compares what the stages of a detector hand to one another with mmdetection's values. */
#ifndef DC_TESTS_PARITY_STAGES_H
#define DC_TESTS_PARITY_STAGES_H

#include "engine/infer/inference.h"
#include "parity/oracle.h"
#include "parity/table.h"

typedef struct {
    const dc_setup *setup;
    parity_oracle oracle;
    parity_table *table;
} parity_case;

/* How many pixels apart the corners of two boxes that pair off may be. */
static inline double parity_reach(const parity_case *c) {
    return c->setup->device->options.precision == DC_PRECISION_FP32 ? 0.05 : 4;
}

/* For training step `number`, whose plan has just run and has kept the labelled tensors. */
void parity_compare_stages(parity_case *c, dc_tape *t, int number);
void parity_compare_detections(parity_case *c, dc_predictions found);

#endif
