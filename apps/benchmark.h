/* Timing a config's training and inference. docs/speed.md explains the method. */
#ifndef DC_APPS_BENCHMARK_H
#define DC_APPS_BENCHMARK_H

#include "engine/setup/setup.h"

enum { DC_MAX_TIMED_OPS = 64 };

/* Means for one step. */
typedef struct {
    const char *name;
    double calls, seconds;
} dc_op_time;

typedef struct {
    int images, sizes;    /* in the timed pass */
    double first_step_at; /* by dc_seconds */
    double planning_s;    /* to plan for every size, and to run two steps of each */
    double images_per_s;
    size_t first_memory, last_memory; /* held on the device after the first step, and the last */
    dc_op_time ops[DC_MAX_TIMED_OPS]; /* run one after another; slowest first */
    int op_count;
} dc_benchmark;

/* Trains from the config's initial weights for an epoch, or for `most_images` of it. */
dc_status dc_benchmark_training(const dc_setup *setup, int most_images, dc_benchmark *out);
/* Detects in up to `most_images` test images, which are decoded beforehand. The weights are the
 * checkpoint's, or the model's own if that is NULL. At batch 1, each image waits for the last. */
dc_status dc_benchmark_inference(const dc_setup *setup, const char *checkpoint, int most_images,
                                 dc_benchmark *out);

#endif
