/* What the video plugin offers. Only apps/video/ffmpeg includes FFmpeg's headers. */
#ifndef DC_DATA_VIDEO_CODEC_H
#define DC_DATA_VIDEO_CODEC_H

#include <stdint.h>
#include <stdio.h>

#include "base/pool.h"
#include "data/image/image.h"

typedef struct dc_video_reader dc_video_reader;
typedef struct dc_video_writer dc_video_writer;
/* One frame as it was decoded and as it will be encoded. One thread uses it at a time. */
typedef struct dc_video_frame dc_video_frame;

typedef enum { DC_VIDEO_FILE, DC_VIDEO_CAMERA, DC_VIDEO_URL } dc_video_kind;

typedef struct {
    dc_video_kind kind;
    const char *address;
    const char *name; /* for people: a URL's has no password */
} dc_video_source;

/* What is neither a URL nor a camera is a file. Borrows the word and the pool. */
dc_video_source dc_video_source_of(dc_ctx *ctx, dc_pool *pool, const char *word);

typedef struct {
    double rate;    /* frames a second, on average */
    int64_t frames; /* about how many there are, or 0 if that is unknown */
    bool is_live;   /* it does not wait for its reader */
} dc_video_facts;

typedef struct {
    int width, height;  /* once upright */
    double time;        /* seconds from the first frame; it always grows */
    double pixel_shape; /* a pixel's width over its height */
} dc_frame_facts;

typedef struct {
    /* Borrows the source and `fd`, which is a file's or a pipe's and otherwise -1. While it waits
     * for data, it gives up as soon as stops(user) holds. NULL with an error. */
    dc_video_reader *(*open)(dc_ctx *ctx, const dc_video_source *source, int fd,
                             bool (*stops)(void *), void *user, dc_video_facts *facts);
    /* Decodes the next frame that can be. False at the end, whatever its cause. */
    bool (*read)(dc_video_reader *reader, dc_video_frame *frame, dc_frame_facts *facts);
    /* Gives a note if the video was cut or damaged, and an error if it had no frame or broke off.
     * Accepts NULL. */
    void (*close)(dc_ctx *ctx, dc_video_reader *reader);

    dc_video_frame *(*frame_new)(dc_ctx *ctx);
    /* Accepts NULL. */
    void (*frame_free)(dc_video_frame *frame);
    /* The decoded frame, upright and in RGB. */
    dc_status (*unpack)(dc_ctx *ctx, dc_video_frame *frame, dc_image *image);
    /* Makes the image what `write` will encode, fitted into the size of the video's first frame. */
    dc_status (*pack)(dc_ctx *ctx, dc_video_frame *frame, const dc_image *image,
                      const dc_frame_facts *first);

    /* Starts an MP4 file in the stream, which it borrows, as it does `path`. NULL with an error. */
    dc_video_writer *(*create)(dc_ctx *ctx, FILE *stream, const char *path,
                               const dc_video_facts *video, const dc_frame_facts *first);
    dc_status (*write)(dc_ctx *ctx, dc_video_writer *writer, dc_video_frame *frame, double time);
    /* Completes the file, unless the context has an error, and frees the writer. Accepts NULL. */
    dc_status (*finish)(dc_ctx *ctx, dc_video_writer *writer);
} dc_video_codec;

/* Loads the plugin. NULL, with an error that names `video` and the packages, if it cannot. */
const dc_video_codec *dc_video_codec_load(dc_ctx *ctx, const char *video);

/* The one symbol that the plugin exports. */
DC_API extern const dc_video_codec dc_ffmpeg;

#endif
