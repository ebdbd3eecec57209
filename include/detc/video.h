/* Reading a video's frames, through the plugin that holds FFmpeg. Opening one makes FFmpeg log to
 * the plugin, for the whole process. One thread uses a video at a time. */
#ifndef DETC_VIDEO_H
#define DETC_VIDEO_H

#include <detc/context.h>
#include <stdint.h>

DC_BEGIN_C

typedef struct dc_video dc_video;

/* `source` is a file, a camera such as /dev/video0, or a URL such as rtsp://HOST/live. Borrows the
 * context. The caller owns the result, which is NULL on failure. */
DC_API dc_video *dc_video_open(dc_ctx *ctx, const char *source);
/* Accepts NULL. */
DC_API void dc_video_close(dc_video *video);

/* Frames a second, on average. */
DC_API double dc_video_rate(const dc_video *video);

/* The next frame, upright and in RGB, [height,width,3] without gaps. It lasts until the next call.
 * Writes its size, and its seconds from the first frame, to those pointers that are not NULL.
 * Returns NULL at the end: with a note if the video was cut or damaged, and with an error if it had
 * no frame or broke off. */
DC_API const uint8_t *dc_video_read(dc_video *video, int *width, int *height, double *time);

DC_END_C
#endif
