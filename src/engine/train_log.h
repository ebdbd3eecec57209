/* A run's progress, under the names that mmdetection gives its scalars. `log` may be NULL. */
#ifndef DC_ENGINE_TRAIN_LOG_H
#define DC_ENGINE_TRAIN_LOG_H

#include "engine/trainer.h"
#include "io/logs/run_log.h"

void dc_log_losses(dc_run_log *log, const dc_progress *p, double seconds_per_step,
                   const dc_device *device);
void dc_log_validation(dc_run_log *log, const dc_progress *p);

#endif
