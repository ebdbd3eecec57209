#include <detc/video.h>
#include <stdlib.h>

#include "api/internal.h"
#include "base/os/file.h"
#include "data/video/codec.h"

struct dc_video {
    dc_ctx *ctx;
    dc_pool pool;
    dc_video_source source;
    int fd; /* a file's, and otherwise -1 */
    const dc_video_codec *codec;
    dc_video_reader *reader; /* NULL once it has ended */
    dc_video_facts facts;
    dc_video_frame *frame;
    dc_image image;
};

static bool never(void *user) {
    (void)user;
    return false;
}

static void start(dc_video *v, const char *source) {
    dc_ctx *ctx = v->ctx;
    const char *word = dc_pool_format(ctx, &v->pool, "%s", source);
    if (word) v->source = dc_video_source_of(ctx, &v->pool, word);
    if (dc_ok(ctx) && v->source.kind == DC_VIDEO_FILE) v->fd = dc_file_open(ctx, word);
    if (dc_ok(ctx)) v->codec = dc_video_codec_load(ctx, v->source.name);
    if (!v->codec) return;
    v->frame = v->codec->frame_new(ctx);
    if (v->frame) v->reader = v->codec->open(ctx, &v->source, v->fd, never, NULL, &v->facts);
}

dc_video *dc_video_open(dc_ctx *ctx, const char *source) {
    dc_video *v = ctx && DC_GIVEN(ctx, source) ? dc_alloc(ctx, 1, sizeof *v) : NULL;
    if (!v) return NULL;
    *v = (dc_video){ctx, .fd = -1};
    start(v, source);
    if (v->reader) return v;
    dc_video_close(v);
    return NULL;
}

void dc_video_close(dc_video *video) {
    if (!video) return;
    if (video->codec) {
        video->codec->close(video->ctx, video->reader);
        video->codec->frame_free(video->frame);
    }
    if (video->fd >= 0) dc_os_close(video->fd);
    dc_image_release(&video->image);
    dc_pool_release(&video->pool);
    free(video);
}

double dc_video_rate(const dc_video *video) {
    return video ? video->facts.rate : 0;
}

const uint8_t *dc_video_read(dc_video *video, int *width, int *height, double *time) {
    dc_video *v = video;
    if (!v || !v->reader || !dc_ok(v->ctx)) return NULL;
    dc_frame_facts facts;
    if (!v->codec->read(v->reader, v->frame, &facts)) {
        v->codec->close(v->ctx, v->reader); /* which says why it ended */
        v->reader = NULL;
        return NULL;
    }
    if (v->codec->unpack(v->ctx, v->frame, &v->image) != DC_OK) return NULL;
    if (width) *width = v->image.width;
    if (height) *height = v->image.height;
    if (time) *time = facts.time;
    return v->image.pixels;
}
