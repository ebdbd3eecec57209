/* Between a codec's pixels and upright RGB. */
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <stdlib.h>
#include <string.h>

#include "video/ffmpeg/ffmpeg.h"

typedef struct ff_picture_kind picture_kind;

dc_video_frame *ff_frame_new(dc_ctx *ctx) {
    dc_video_frame *f = dc_alloc(ctx, 1, sizeof *f);
    if (!f) return NULL;
    *f = (dc_video_frame){av_frame_alloc(), av_frame_alloc(), av_frame_alloc(),
                          .canvas = av_frame_alloc()};
    if (f->decoded && f->packed && f->rgb && f->canvas) return f;
    dc_fail(ctx, DC_ERR_MEMORY, "out of memory for a video's frame");
    ff_frame_free(f);
    return NULL;
}

void ff_frame_free(dc_video_frame *f) {
    if (!f) return;
    av_frame_free(&f->decoded);
    av_frame_free(&f->packed);
    av_frame_free(&f->rgb);
    av_frame_free(&f->canvas);
    sws_freeContext(f->to_rgb.context);
    sws_freeContext(f->to_canvas.context);
    sws_freeContext(f->to_packed.context);
    free(f);
}

/* Leaves the pixels undefined. An encoder may still hold the last ones. */
static bool reserve(dc_ctx *ctx, AVFrame *p, int width, int height, enum AVPixelFormat format) {
    if (p->width == width && p->height == height && av_frame_is_writable(p)) return true;
    av_frame_unref(p);
    p->width = width;
    p->height = height;
    p->format = format;
    if (av_frame_get_buffer(p, 0) >= 0) return true;
    dc_fail(ctx, DC_ERR_MEMORY, "out of memory for a frame of %d x %d", width, height);
    return false;
}

/* What a video leaves unsaid is taken as FFmpeg's own program takes it: BT.601, and the limited
 * range except in grey and JPEG's formats. */
static picture_kind kind_of(const AVFrame *p) {
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(p->format);
    bool usually_full = format->nb_components < 3 || strncmp(format->name, "yuvj", 4) == 0;
    bool is_full = p->color_range ? p->color_range == AVCOL_RANGE_JPEG : usually_full;
    return (picture_kind){p->width, p->height, p->format, p->colorspace, is_full};
}

static bool convert(dc_ctx *ctx, ff_scaler *s, const AVFrame *from, AVFrame *to) {
    const picture_kind a = kind_of(from), b = kind_of(to);
    if (!s->context || memcmp(&a, &s->from, sizeof a) != 0 || memcmp(&b, &s->to, sizeof b) != 0) {
        sws_freeContext(s->context);
        /* Without these two flags, RGB comes out up to 3 levels too dark. */
        int flags = SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT;
        flags |= b.format == AV_PIX_FMT_YUV420P ? SWS_AREA : SWS_BILINEAR; /* a quarter faster */
        *s = (ff_scaler){sws_getContext(a.width, a.height, a.format, b.width, b.height, b.format,
                                        flags, NULL, NULL, NULL),
                         a, b};
        if (s->context)
            sws_setColorspaceDetails(s->context, sws_getCoefficients(a.matrix), a.is_full_range,
                                     sws_getCoefficients(b.matrix), b.is_full_range, 0, 1 << 16,
                                     1 << 16);
    }
    if (s->context && sws_scale(s->context, (const uint8_t *const *)from->data, from->linesize, 0,
                                from->height, to->data, to->linesize) >= 0)
        return true;
    dc_fail(ctx, DC_ERR_DATA, "FFmpeg cannot convert a frame of %d x %d from %s to %s", a.width,
            a.height, av_get_pix_fmt_name(a.format), av_get_pix_fmt_name(b.format));
    return false;
}

static void copy_upright(dc_image *to, const AVFrame *from, ff_turn turn) {
    enum { STRIP = 64 }; /* so that the rows which a turn reads stay in the cache */
    ptrdiff_t right = turn.transposes ? from->linesize[0] : 3;
    ptrdiff_t down = turn.transposes ? 3 : from->linesize[0];
    const uint8_t *corner = from->data[0] + (turn.reverses_x ? (to->width - 1) * right : 0) +
                            (turn.reverses_y ? (to->height - 1) * down : 0);
    if (turn.reverses_x) right = -right;
    if (turn.reverses_y) down = -down;
    for (int left = 0, count; left < to->width; left += count) {
        count = right == 3 ? to->width : DC_MIN(STRIP, to->width - left);
        for (int y = 0; y < to->height; y++) {
            uint8_t *out = to->pixels + ((size_t)y * to->width + left) * 3;
            const uint8_t *in = corner + y * down + left * right;
            if (right == 3)
                memcpy(out, in, (size_t)count * 3);
            else
                for (int x = 0; x < count; x++) memcpy(out + 3 * x, in + x * right, 3);
        }
    }
}

dc_status ff_unpack(dc_ctx *ctx, dc_video_frame *f, dc_image *image) {
    int width = f->decoded->width, height = f->decoded->height;
    bool swaps = f->turn.transposes;
    if (dc_image_reserve(ctx, image, "a frame", swaps ? height : width, swaps ? width : height) &&
        reserve(ctx, f->rgb, width, height, AV_PIX_FMT_RGB24) &&
        convert(ctx, &f->to_rgb, f->decoded, f->rgb))
        copy_upright(image, f->rgb, f->turn);
    av_frame_unref(f->decoded);
    return dc_ctx_status(ctx);
}

/* A canvas that is a pixel larger repeats the last column or row. */
static void copy_to_canvas(AVFrame *canvas, const dc_image *image) {
    size_t row = (size_t)image->width * 3;
    for (int y = 0; y < canvas->height; y++) {
        uint8_t *out = canvas->data[0] + (ptrdiff_t)y * canvas->linesize[0];
        memcpy(out, image->pixels + DC_MIN(y, image->height - 1) * row, row);
        if (canvas->width > image->width) memcpy(out + row, out + row - 3, 3);
    }
}

/* Scales the image to fit, and puts it in the middle, between black bars. */
static void fit_to_canvas(dc_ctx *ctx, dc_video_frame *f, const dc_image *image) {
    AVFrame *canvas = f->canvas, *small = av_frame_alloc();
    double scale =
        fmin((double)canvas->width / image->width, (double)canvas->height / image->height);
    int width = (int)fmax(round(scale * image->width), 1);
    int height = (int)fmax(round(scale * image->height), 1);
    if (!small) {
        dc_fail(ctx, DC_ERR_MEMORY, "out of memory for a video's frame");
    } else if (reserve(ctx, small, width, height, AV_PIX_FMT_RGB24) &&
               reserve(ctx, f->rgb, image->width, image->height, AV_PIX_FMT_RGB24)) {
        copy_to_canvas(f->rgb, image);
        ptrdiff_t stride = canvas->linesize[0];
        uint8_t *corner = canvas->data[0] + (canvas->height - height) / 2 * stride +
                          (canvas->width - width) / 2 * 3;
        memset(canvas->data[0], 0, stride * canvas->height);
        if (convert(ctx, &f->to_canvas, f->rgb, small))
            av_image_copy_plane(corner, (int)stride, small->data[0], small->linesize[0], 3 * width,
                                height);
    }
    av_frame_free(&small);
}

dc_status ff_pack(dc_ctx *ctx, dc_video_frame *f, const dc_image *image,
                  const dc_frame_facts *first) {
    int width = ff_written_side(first->width), height = ff_written_side(first->height);
    if (!reserve(ctx, f->canvas, width, height, AV_PIX_FMT_RGB24) ||
        !reserve(ctx, f->packed, width, height, AV_PIX_FMT_YUV420P))
        return dc_ctx_status(ctx);
    if (image->width == first->width && image->height == first->height)
        copy_to_canvas(f->canvas, image);
    else
        fit_to_canvas(ctx, f, image);
    if (dc_ok(ctx)) convert(ctx, &f->to_packed, f->canvas, f->packed);
    return dc_ctx_status(ctx);
}
