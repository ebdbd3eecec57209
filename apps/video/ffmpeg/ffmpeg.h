/* What the plugin's files share. video/codec.h describes the functions. */
#ifndef DC_APPS_VIDEO_FFMPEG_FFMPEG_H
#define DC_APPS_VIDEO_FFMPEG_FFMPEG_H

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#include "data/video/codec.h"

enum { FF_IO_BUFFER_SIZE = 1 << 16 };

/* How a stored picture is made upright: rows become columns, and then the axes are reversed. */
typedef struct {
    bool transposes, reverses_x, reverses_y;
} ff_turn;

/* A converter, and what it was made for. */
typedef struct {
    struct SwsContext *context;
    struct ff_picture_kind {
        int width, height, format, matrix, is_full_range;
    } from, to;
} ff_scaler;

struct dc_video_frame {
    AVFrame *decoded, *packed;
    AVFrame *rgb, *canvas; /* with the margins and alignment that FFmpeg's converters need */
    ff_turn turn;
    ff_scaler to_rgb, to_canvas, to_packed;
};

/* H.264's colour planes have half the size, so a written video's sides are even. */
static inline int ff_written_side(int side) {
    return DC_ROUND_UP(side, 2);
}

static inline void ff_free_io(AVIOContext **io) {
    if (*io) av_freep(&(*io)->buffer);
    avio_context_free(io);
}

dc_video_reader *ff_open(dc_ctx *ctx, const dc_video_source *source, int fd, bool (*stops)(void *),
                         void *user, dc_video_facts *facts);
bool ff_read(dc_video_reader *r, dc_video_frame *frame, dc_frame_facts *facts);
void ff_close(dc_ctx *ctx, dc_video_reader *r);

dc_video_frame *ff_frame_new(dc_ctx *ctx);
void ff_frame_free(dc_video_frame *f);
dc_status ff_unpack(dc_ctx *ctx, dc_video_frame *f, dc_image *image);
dc_status ff_pack(dc_ctx *ctx, dc_video_frame *f, const dc_image *image,
                  const dc_frame_facts *first);

dc_video_writer *ff_create(dc_ctx *ctx, FILE *stream, const char *path, const dc_video_facts *video,
                           const dc_frame_facts *first);
dc_status ff_write(dc_ctx *ctx, dc_video_writer *w, dc_video_frame *frame, double time);
dc_status ff_finish(dc_ctx *ctx, dc_video_writer *w);

#endif
