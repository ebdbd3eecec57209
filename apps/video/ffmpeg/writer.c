/* Encoding frames into an MP4 file. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "video/ffmpeg/ffmpeg.h"

#include "base/os/disk.h"

enum { TICKS_A_SECOND = 90000 };

struct dc_video_writer {
    const char *path;
    AVFormatContext *format;
    AVCodecContext *encoder;
    AVPacket *packet;
    int64_t next_tick;
};

#if LIBAVFORMAT_VERSION_MAJOR < 61
typedef uint8_t written_byte;
#else
typedef const uint8_t written_byte;
#endif

static int write_bytes(void *stream, written_byte *bytes, int size) {
    return fwrite(bytes, 1, size, stream) == (size_t)size ? size : AVERROR(errno);
}

static int64_t seek_bytes(void *stream, int64_t offset, int whence) {
    if (whence & AVSEEK_SIZE) return AVERROR(ENOSYS);
    int64_t position = dc_os_fseek(stream, offset, whence & ~AVSEEK_FORCE);
    return position >= 0 ? position : AVERROR(errno);
}

static dc_status check(dc_ctx *ctx, const dc_video_writer *w, int code) {
    if (code < 0) dc_fail(ctx, DC_ERR_IO, "%s: cannot write: %s", w->path, av_err2str(code));
    return dc_ctx_status(ctx);
}

/* A build of FFmpeg may lack the first two. Asking for any H.264 encoder could give one that needs
 * special hardware. */
static const AVCodec *find_encoder(void) {
    static const char *const names[] = {"libx264", "libopenh264", "mpeg4"};
    const AVCodec *codec = NULL;
    for (int i = 0; i < DC_COUNT(names) && !codec; i++)
        codec = avcodec_find_encoder_by_name(names[i]);
    return codec;
}

static int open_encoder(dc_video_writer *w, const dc_video_facts *video,
                        const dc_frame_facts *first) {
    const AVCodec *codec = find_encoder();
    if (!codec) return AVERROR_ENCODER_NOT_FOUND;
    AVCodecContext *e = w->encoder = avcodec_alloc_context3(codec);
    if (!e) return AVERROR(ENOMEM);
    e->width = ff_written_side(first->width);
    e->height = ff_written_side(first->height);
    e->sample_aspect_ratio = av_d2q(first->pixel_shape, 255);
    e->pix_fmt = AV_PIX_FMT_YUV420P;
    e->colorspace = AVCOL_SPC_SMPTE170M; /* BT.601, which readers that ignore this tag assume */
    e->color_range = AVCOL_RANGE_MPEG;
    e->framerate = av_d2q(video->rate, 100000);
    e->time_base = (AVRational){1, codec->id == AV_CODEC_ID_MPEG4 ? 60000 : TICKS_A_SECOND};
    e->gop_size = (int)ceil(2 * video->rate);
    e->max_b_frames = 0;
    e->thread_count = 0;
    e->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    AVDictionary *options = NULL;
    if (strcmp(codec->name, "libx264") == 0) {
        /* A fixed quantiser spares the look ahead, which takes half the time, in one thread. The
         * other three cost little, and keep the file small. */
        av_dict_set(&options, "preset", "ultrafast", 0);
        av_dict_set(&options, "x264-params", "qp=22:cabac=1:deblock=1:8x8dct=1", 0);
    } else {
        e->bit_rate = (int64_t)fmin(0.25 * e->width * e->height * video->rate, 1e8);
    }
    int code = avcodec_open2(e, codec, &options);
    av_dict_free(&options);
    return code;
}

/* An MP4 file's index stays in memory until the end, and the file is useless without it. So a video
 * that may have no end is written in fragments, each with an index of its own. */
static int open_file(dc_video_writer *w, FILE *stream, const dc_video_facts *video) {
    int code = avformat_alloc_output_context2(&w->format, NULL, "mp4", NULL);
    if (code < 0) return code;
    bool seeks = dc_os_fseek(stream, 0, SEEK_CUR) == 0 && !dc_os_appends(stream);
    uint8_t *buffer = av_malloc(FF_IO_BUFFER_SIZE);
    if (buffer)
        w->format->pb = avio_alloc_context(buffer, FF_IO_BUFFER_SIZE, 1, stream, NULL, write_bytes,
                                           seeks ? seek_bytes : NULL);
    if (!w->format->pb) av_free(buffer);
    AVStream *track = avformat_new_stream(w->format, NULL);
    w->packet = av_packet_alloc();
    if (!w->format->pb || !track || !w->packet) return AVERROR(ENOMEM);
    track->time_base = w->encoder->time_base;
    track->avg_frame_rate = w->encoder->framerate;
    track->sample_aspect_ratio = w->encoder->sample_aspect_ratio;
    AVDictionary *options = NULL;
    if (!seeks || !video->frames)
        av_dict_set(&options, "movflags", "frag_keyframe+empty_moov+skip_trailer", 0);
    code = avcodec_parameters_from_context(track->codecpar, w->encoder);
    if (code >= 0) code = avformat_write_header(w->format, &options);
    av_dict_free(&options);
    return code;
}

dc_video_writer *ff_create(dc_ctx *ctx, FILE *stream, const char *path, const dc_video_facts *video,
                           const dc_frame_facts *first) {
    dc_video_writer *w = dc_alloc(ctx, 1, sizeof *w);
    if (!w) return NULL;
    w->path = path;
    if (check(ctx, w, open_encoder(w, video, first)) == DC_OK &&
        check(ctx, w, open_file(w, stream, video)) == DC_OK)
        return w;
    ff_finish(ctx, w);
    return NULL;
}

/* NULL takes out what the encoder still holds. */
static int encode(dc_video_writer *w, const AVFrame *frame) {
    int code = avcodec_send_frame(w->encoder, frame);
    while (code >= 0 && (code = avcodec_receive_packet(w->encoder, w->packet)) >= 0) {
        w->packet->duration =
            av_rescale_q(1, av_inv_q(w->encoder->framerate), w->encoder->time_base);
        av_packet_rescale_ts(w->packet, w->encoder->time_base, w->format->streams[0]->time_base);
        code = av_interleaved_write_frame(w->format, w->packet);
    }
    return code == AVERROR(EAGAIN) || code == AVERROR_EOF ? 0 : code;
}

dc_status ff_write(dc_ctx *ctx, dc_video_writer *w, dc_video_frame *frame, double time) {
    frame->packed->pts = DC_MAX(llround(time * w->encoder->time_base.den), w->next_tick);
    w->next_tick = frame->packed->pts + 1;
    return check(ctx, w, encode(w, frame->packed));
}

dc_status ff_finish(dc_ctx *ctx, dc_video_writer *w) {
    if (!w) return dc_ctx_status(ctx);
    if (dc_ok(ctx) && check(ctx, w, encode(w, NULL)) == DC_OK)
        check(ctx, w, av_write_trailer(w->format));
    if (w->format) ff_free_io(&w->format->pb);
    avformat_free_context(w->format);
    avcodec_free_context(&w->encoder);
    av_packet_free(&w->packet);
    free(w);
    return dc_ctx_status(ctx);
}
