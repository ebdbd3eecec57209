/* What the video plugin offers. Only its files, in ffmpeg/, include FFmpeg's headers. */
#ifndef DC_APPS_VIDEO_CODEC_H
#define DC_APPS_VIDEO_CODEC_H

#include <stdint.h>
#include <stdio.h>

#include "data/image/image.h"

typedef struct cli_reader cli_reader;
typedef struct cli_writer cli_writer;
/* One frame as it was decoded and as it will be encoded. One thread uses it at a time. */
typedef struct cli_frame cli_frame;

typedef enum { CLI_VIDEO_FILE, CLI_VIDEO_CAMERA, CLI_VIDEO_URL } cli_video_kind;

typedef struct {
    cli_video_kind kind;
    const char *address;
    const char *name; /* for people: a URL's has no password */
} cli_video_source;

typedef struct {
    double rate;    /* frames a second, on average */
    int64_t frames; /* about how many there are, or 0 if that is unknown */
    bool is_live;   /* it does not wait for its reader */
} cli_video_facts;

typedef struct {
    int width, height;  /* once upright */
    double time;        /* seconds from the first frame; it always grows */
    double pixel_shape; /* a pixel's width over its height */
} cli_frame_facts;

typedef struct {
    /* Borrows the source and `fd`, which is a file's or a pipe's and otherwise -1. While it waits
     * for data, it gives up as soon as stops(user) holds. NULL with an error. */
    cli_reader *(*open)(dc_ctx *ctx, const cli_video_source *source, int fd, bool (*stops)(void *),
                        void *user, cli_video_facts *facts);
    /* Decodes the next frame that can be. False at the end, whatever its cause. */
    bool (*read)(cli_reader *reader, cli_frame *frame, cli_frame_facts *facts);
    /* Gives a note if the video was cut or damaged, and an error if it had no frame or broke off.
     * Accepts NULL. */
    void (*close)(dc_ctx *ctx, cli_reader *reader);

    cli_frame *(*frame_new)(dc_ctx *ctx);
    /* Accepts NULL. */
    void (*frame_free)(cli_frame *frame);
    /* The decoded frame, upright and in RGB. */
    dc_status (*unpack)(dc_ctx *ctx, cli_frame *frame, dc_image *image);
    /* Makes the image what `write` will encode, fitted into the size of the video's first frame. */
    dc_status (*pack)(dc_ctx *ctx, cli_frame *frame, const dc_image *image,
                      const cli_frame_facts *first);

    /* Starts an MP4 file in the stream, which it borrows, as it does `path`. NULL with an error. */
    cli_writer *(*create)(dc_ctx *ctx, FILE *stream, const char *path, const cli_video_facts *video,
                          const cli_frame_facts *first);
    dc_status (*write)(dc_ctx *ctx, cli_writer *writer, cli_frame *frame, double time);
    /* Completes the file, unless the context has an error, and frees the writer. Accepts NULL. */
    dc_status (*finish)(dc_ctx *ctx, cli_writer *writer);
} cli_codec;

/* The one symbol that the plugin exports. */
DC_API extern const cli_codec cli_ffmpeg;

#endif
