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
    static const char *const names[] = {
        [DC_AP] = "coco/bbox_mAP",          [DC_AP50] = "coco/bbox_mAP_50",
        [DC_AP75] = "coco/bbox_mAP_75",     [DC_AP_SMALL] = "coco/bbox_mAP_s",
        [DC_AP_MEDIUM] = "coco/bbox_mAP_m", [DC_AP_LARGE] = "coco/bbox_mAP_l",
    };
    dc_scalar scalars[DC_COUNT(names)];
    for (int i = 0; i < DC_COUNT(names); i++)
        scalars[i] = (dc_scalar){names[i], p->stats[i] == DC_NO_SCORE ? NAN : p->stats[i]};
    dc_run_log_validation(log, p->epoch, p->step, scalars, DC_COUNT(names));
}
