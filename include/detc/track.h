/* Following objects from one frame of a video to the next. One thread uses a tracker at a time. */
#ifndef DETC_TRACK_H
#define DETC_TRACK_H

#include <detc/context.h>
#include <stdint.h>

DC_BEGIN_C

typedef struct dc_tracker dc_tracker;

/* A box that scores `least_score` or more always gets a track, and a weaker one can only continue
 * one. A track ends once it has had no box in more than `max_gap` frames in a row. Borrows the
 * context. The caller owns the result, which is NULL on failure. */
DC_API dc_tracker *dc_tracker_new(dc_ctx *ctx, double least_score, int max_gap);
/* Accepts NULL, and works after an error. */
DC_API void dc_tracker_free(dc_tracker *tracker);

/* Takes the next frame's `count` objects, as the dc_found_ functions give them: `boxes` is
 * [count,4], with left, top, right and bottom. Writes each one's track to `tracks`: a number from 1
 * that no other object will get, or 0 for a weak box that continues none. A track keeps its label.
 * Call it for frames without objects too; the arrays may then be NULL. A failure changes nothing.
 */
DC_API dc_status dc_tracker_update(dc_tracker *tracker, const float *boxes, const float *scores,
                                   const int32_t *labels, int count, int64_t *tracks);

/* These three track as `detc detect --track` does. */

/* For a video of `rate` frames a second: a track outlasts a second without a box, or 30 frames if
 * that is longer. */
DC_API dc_tracker *dc_tracker_new_at_rate(dc_ctx *ctx, double rate);
/* Objects that score less than this are not worth passing, unless they are shown. */
DC_API double dc_tracker_weakest_score(void);
/* As dc_tracker_update, where the first `shown` objects are the strong ones. Tracks outlast a
 * change of the frames' size. */
DC_API dc_status dc_tracker_update_frame(dc_tracker *tracker, int width, int height,
                                         const float *boxes, const int32_t *labels, int count,
                                         int shown, int64_t *tracks);

DC_END_C
#endif
