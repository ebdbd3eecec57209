/* The videos that a command line names: files, cameras, URLs, and "-" for standard input. */
#ifndef DC_APPS_VIDEO_SOURCES_H
#define DC_APPS_VIDEO_SOURCES_H

#include "base/pool.h"
#include "data/video/codec.h"

/* A zeroed list is empty. */
typedef struct {
    dc_video_source *items;
    int count;
    size_t capacity;
    dc_pool pool;
} cli_videos;

/* Adds the word if it names a video, which need not exist, and returns whether it does. */
bool cli_videos_add(dc_ctx *ctx, cli_videos *videos, const char *word);
void cli_videos_release(cli_videos *videos);

/* Gives a note if there are videos in or below the folder. */
void cli_note_videos_in(dc_ctx *ctx, const char *folder);

/* Where each is drawn, as dc_video_paths gives it. The list owns the result. */
const char **cli_videos_drawn_paths(dc_ctx *ctx, cli_videos *videos, const char *folder);

#endif
