/* Writing a run's losses and scores to its logs. */
#include "engine/train/run_state.h"

#include <math.h>
#include <stdlib.h>

void dc_log_losses(dc_run_log *log, const dc_progress *p, double seconds_per_step,
                   const dc_device *device) {
    enum { RATE, TIME, MEMORY, TOTAL, TERMS };
    dc_scalar *scalars = dc_alloc(device->ctx, TERMS + p->losses.count, sizeof *scalars);
    if (!scalars) return;
    scalars[RATE] = (dc_scalar){"lr", p->rate};
    scalars[TIME] = (dc_scalar){"time", seconds_per_step};
    scalars[MEMORY] = (dc_scalar){"memory", ceil((double)device->peak / (1 << 20))};
    scalars[TOTAL] = (dc_scalar){"loss", 0};
    for (int i = 0; i < p->losses.count; i++) {
        scalars[TERMS + i] = (dc_scalar){p->losses.name[i], p->losses.sum[i] / p->losses.steps};
        scalars[TOTAL].value += scalars[TERMS + i].value;
    }
    dc_run_log_training(log, p->epoch, p->step, scalars, TERMS + p->losses.count);
    free(scalars);
}

void dc_log_validation(dc_run_log *log, const dc_progress *p) {
    enum { STATS = DC_AP_LARGE + 1 }; /* of the boxes, and then of the masks */
    static const char *const names[2 * STATS] = {
        "coco/bbox_mAP",    "coco/bbox_mAP_50", "coco/bbox_mAP_75", "coco/bbox_mAP_s",
        "coco/bbox_mAP_m",  "coco/bbox_mAP_l",  "coco/segm_mAP",    "coco/segm_mAP_50",
        "coco/segm_mAP_75", "coco/segm_mAP_s",  "coco/segm_mAP_m",  "coco/segm_mAP_l",
    };
    const int count = p->has_mask_stats ? 2 * STATS : STATS;
    dc_scalar scalars[2 * STATS];
    for (int i = 0; i < count; i++) {
        const double value = i < STATS ? p->stats[i] : p->mask_stats[i - STATS];
        scalars[i] = (dc_scalar){names[i], value == DC_NO_SCORE ? NAN : value};
    }
    dc_run_log_validation(log, p->epoch, p->step, scalars, count);
}
