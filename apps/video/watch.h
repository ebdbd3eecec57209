/* Detecting in a video's frames, while other threads decode, draw and encode them. */
#ifndef DC_APPS_VIDEO_WATCH_H
#define DC_APPS_VIDEO_WATCH_H

#include "data/video/codec.h"
#include "findings.h"

typedef struct cli_watcher cli_watcher;

typedef struct {
    const dc_video_codec *codec;
    dc_detector *detector;
    cli_rows *rows; /* with has_tracks, objects are tracked */
    double least_score;
    bool on_gpu;
} cli_watch_options;

/* Borrows the context and what the options point to. NULL with an error. */
cli_watcher *cli_watcher_new(dc_ctx *ctx, const cli_watch_options *options);
/* Accepts NULL. */
void cli_watcher_free(cli_watcher *watcher);

/* Prints a video's rows, draws it to `drawn` unless that is NULL, and adds its frames to *frames.
 * A signal ends it early, with the file complete. If the fault is the video's own, it says so and
 * returns false; any other goes to the context. */
bool cli_watch(cli_watcher *watcher, const dc_video_source *source, const char *drawn,
               int64_t *frames);

#endif
