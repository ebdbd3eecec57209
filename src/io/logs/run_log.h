/* The numbers of a training run, written as they come to its folder: to scalars.json, in
 * mmdetection 3's form, and to an event file for TensorBoard. */
#ifndef DC_IO_LOGS_RUN_LOG_H
#define DC_IO_LOGS_RUN_LOG_H

#include <stdint.h>
#include <stdio.h>

#include "base/context.h"

typedef struct {
    const char *name;
    double value; /* left out unless it is finite */
} dc_scalar;

typedef struct dc_run_log dc_run_log;

/* For a run that goes on after this many epochs and steps, which are 0 for a new one. Whatever an
 * earlier run in the folder logged past them is dropped. The folder must exist.
 * The caller owns the result, which is NULL on failure. Later errors go to `ctx` too. */
dc_run_log *dc_run_log_open(dc_ctx *ctx, const char *folder, int epochs_done, int64_t steps_done);
/* Accepts NULL, as do the two below. */
void dc_run_log_free(dc_run_log *log);

/* `epoch` counts from 1, and `step` is the steps finished over all epochs. Each call is flushed.
 * Training's names hold no slash: "lr", "time", "loss", "loss_cls" and so on. Validation's do:
 * "coco/bbox_mAP", "coco/bbox_mAP_50", or "pascal_voc/mAP". */
void dc_run_log_training(dc_run_log *log, int epoch, int64_t step, const dc_scalar *scalars,
                         int count);
void dc_run_log_validation(dc_run_log *log, int epoch, int64_t step, const dc_scalar *scalars,
                           int count);

/* The records of a TensorBoard event file. Times are seconds since 1970. */

/* A file's first record. */
void dc_events_put_header(FILE *stream, double time);
/* Makes a reader forget what earlier files hold from `step` on. */
void dc_events_put_start(FILE *stream, double time, int64_t step);
/* A tag is cut after 100 bytes. */
void dc_events_put_scalar(FILE *stream, double time, int64_t step, const char *tag, float value);

#endif
