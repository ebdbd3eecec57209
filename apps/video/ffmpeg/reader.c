/* Decoding a file, a camera or a stream, and finding out whether it was whole. */
#include <errno.h>
#include <libavdevice/version.h>
#include <libavutil/cpu.h>
#include <libavutil/opt.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/library.h"
#include "base/os/system.h"
#include "video/ffmpeg/ffmpeg.h"

enum { PATIENCE_S = 30, MOST_PIXELS = 1 << 26, MOST_THREADS = 8, USUAL_RATE = 25 };

struct dc_video_reader {
    const dc_video_source *source;
    int fd;
    bool (*stops)(void *);
    void *user;
    AVIOContext *io;
    AVFormatContext *format;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    double period; /* of a frame, in seconds */
    double deadline;

    int64_t frames;
    double time, clock_offset; /* the last frame's, and what turns a time stamp into it */
    double reached;            /* the end of the latest packet, of sound too */
    int64_t packet_end;        /* its place in the file */
    bool is_hdr, is_drained;
    int ending; /* why no more packets come, or 0 */
    atomic_bool is_damaged;
    char damage[160]; /* the first sign of it */
};

static void note_damage(dc_video_reader *r, const char *text) {
    if (!atomic_exchange(&r->is_damaged, true))
        snprintf(r->damage, sizeof r->damage, "%.*s", (int)strcspn(text, "\n"), text);
}

/* FFmpeg carries on past most damage, and only its log tells. Nothing is printed. */
static void on_log(void *object, int level, const char *format, va_list arguments) {
    if (!object || level > AV_LOG_ERROR) return;
    const AVClass *class = *(const AVClass **)object;
    dc_video_reader *r = class == avcodec_get_class()    ? ((AVCodecContext *)object)->opaque
                         : class == avformat_get_class() ? ((AVFormatContext *)object)->opaque
                                                         : NULL;
    if (!r) return;
    char text[sizeof r->damage];
    vsnprintf(text, sizeof text, format, arguments);
    note_damage(r, text);
}

static bool is_overdue(const dc_video_reader *r) {
    return r->source->kind != DC_VIDEO_FILE && dc_seconds() > r->deadline;
}

static int gives_up(void *reader) {
    const dc_video_reader *r = reader;
    return r->stops(r->user) || is_overdue(r);
}

/* A pipe may stay silent for ever, and Ctrl-C must still work. */
static int read_bytes(void *reader, uint8_t *bytes, int size) {
    const dc_video_reader *r = reader;
    while (!dc_os_poll(r->fd, 100))
        if (gives_up(reader)) return AVERROR_EXIT;
    int64_t count = dc_os_read(r->fd, bytes, size);
    return count > 0 ? (int)count : count == 0 ? AVERROR_EOF : AVERROR(errno);
}

static int64_t seek_bytes(void *reader, int64_t offset, int whence) {
    const dc_video_reader *r = reader;
    dc_file_info info;
    if (whence & AVSEEK_SIZE) return dc_os_fstat(r->fd, &info) ? info.size : AVERROR(errno);
    int64_t position = dc_os_lseek(r->fd, offset, whence & ~AVSEEK_FORCE);
    return position >= 0 ? position : AVERROR(errno);
}

static int use_descriptor(dc_video_reader *r) {
    uint8_t *buffer = av_malloc(FF_IO_BUFFER_SIZE);
    if (!buffer) return AVERROR(ENOMEM);
    r->format->pb = r->io =
        avio_alloc_context(buffer, FF_IO_BUFFER_SIZE, 0, r, read_bytes, NULL,
                           dc_os_lseek(r->fd, 0, SEEK_CUR) == 0 ? seek_bytes : NULL);
    if (!r->io) av_free(buffer);
    return r->io ? 0 : AVERROR(ENOMEM);
}

/* libavdevice brings as many libraries again as the rest of FFmpeg, so only a camera loads it. */
static const AVInputFormat *camera_format(dc_ctx *ctx, const char *name) {
    void *library = dc_library_open("libavdevice.so." AV_STRINGIFY(LIBAVDEVICE_VERSION_MAJOR));
    void (*register_all)(void) = dc_library_symbol(library, "avdevice_register_all");
    if (register_all) register_all();
    const AVInputFormat *format = av_find_input_format("video4linux2");
    if (!format)
        dc_fail(ctx, DC_ERR_IO, "%s: a camera needs FFmpeg's libavdevice; install libavdevice%d",
                name, LIBAVDEVICE_VERSION_MAJOR);
    return format;
}

/* A file may be a playlist in disguise. It can open nothing else, and a URL can open no file. */
static int open_input(dc_video_reader *r, const AVInputFormat *format) {
    static const char network[] = "http,https,httpproxy,tls,tcp,udp,rtp,rtmp,rtmps,srt,crypto";
    r->format = avformat_alloc_context();
    if (!r->format) return AVERROR(ENOMEM);
    r->format->opaque = r;
    r->format->interrupt_callback = (AVIOInterruptCB){gives_up, r};
    if (r->source->kind == DC_VIDEO_CAMERA) r->format->flags |= AVFMT_FLAG_NONBLOCK;
    int code = r->fd >= 0 ? use_descriptor(r) : 0;
    if (code < 0) return code;
    AVDictionary *options = NULL;
    av_dict_set(&options, "protocol_whitelist", r->source->kind == DC_VIDEO_URL ? network : "none",
                0);
    av_dict_set(&options, "rtsp_flags", "prefer_tcp", 0);
    av_dict_set(&options, "tls_verify", "1", 0);
    code = avformat_open_input(&r->format, r->source->address, (AVInputFormat *)format, &options);
    av_dict_free(&options);
    return code < 0 ? code : avformat_find_stream_info(r->format, NULL);
}

static int open_decoder(dc_video_reader *r, bool is_live) {
    const AVCodec *codec = avcodec_find_decoder(r->stream->codecpar->codec_id);
    if (!codec) return AVERROR_DECODER_NOT_FOUND;
    r->decoder = avcodec_alloc_context3(codec);
    r->packet = av_packet_alloc();
    if (!r->decoder || !r->packet) return AVERROR(ENOMEM);
    int code = avcodec_parameters_to_context(r->decoder, r->stream->codecpar);
    r->decoder->opaque = r;
    r->decoder->pkt_timebase = r->stream->time_base;
    r->decoder->max_pixels = MOST_PIXELS;
    /* Each thread holds back a frame. */
    r->decoder->thread_count = DC_MIN(av_cpu_count(), is_live ? 2 : MOST_THREADS);
    return code < 0 ? code : avcodec_open2(r->decoder, codec, NULL);
}

/* In seconds, or 0 if it is unknown. */
static double duration_of(const dc_video_reader *r) {
    return r->format->duration > 0 ? (double)r->format->duration / AV_TIME_BASE : 0;
}

static dc_video_facts facts_of(const dc_video_reader *r) {
    double rate = av_q2d(r->stream->avg_frame_rate);
    if (!(rate > 0 && rate < 1000)) rate = av_q2d(av_guess_frame_rate(r->format, r->stream, NULL));
    if (!(rate >= 0.001 && rate < 1000)) rate = USUAL_RATE;
    bool has_end = duration_of(r) > 0 || (r->format->pb && avio_size(r->format->pb) > 0);
    return (dc_video_facts){rate, llround(duration_of(r) * rate),
                            r->source->kind != DC_VIDEO_FILE && !has_end};
}

static void fail(dc_ctx *ctx, const dc_video_reader *r, const char *what, int code) {
    const char *name = r->source->name;
    if (r->stops(r->user)) return;
    if (code == AVERROR_EXIT)
        dc_fail(ctx, DC_ERR_IO, "%s: nothing has arrived for %d s", name, PATIENCE_S);
    else if (strstr(r->damage, "moov atom not found"))
        dc_fail(
            ctx, DC_ERR_DATA,
            "%s: the file is cut short, or is no video: it lacks the index (moov) without which "
            "no frame of an MP4 file can be read",
            name);
    else if (*r->damage && r->source->kind != DC_VIDEO_URL) /* it may quote a password */
        dc_fail(ctx, DC_ERR_DATA, "%s: %s: %s", name, what, r->damage);
    else
        dc_fail(ctx, DC_ERR_DATA, "%s: %s: %s", name, what, av_err2str(code));
}

static void free_reader(dc_video_reader *r) {
    avcodec_free_context(&r->decoder);
    avformat_close_input(&r->format);
    ff_free_io(&r->io);
    av_packet_free(&r->packet);
    free(r);
}

static bool start(dc_ctx *ctx, dc_video_reader *r, dc_video_facts *facts) {
    const char *name = r->source->name;
    const AVInputFormat *format =
        r->source->kind == DC_VIDEO_CAMERA ? camera_format(ctx, name) : NULL;
    if (!dc_ok(ctx)) return false;
    int code = open_input(r, format);
    if (code < 0) {
        fail(ctx, r, "cannot open as a video", code);
        return false;
    }
    int index = av_find_best_stream(r->format, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    if (index < 0 || r->format->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC) {
        dc_fail(ctx, DC_ERR_DATA, "%s: there is no video track in it", name);
        return false;
    }
    r->stream = r->format->streams[index];
    *facts = facts_of(r);
    r->period = 1 / facts->rate;
    code = open_decoder(r, facts->is_live);
    if (code < 0)
        dc_fail(ctx, DC_ERR_DATA, "%s: cannot decode its %s: %s", name,
                avcodec_get_name(r->stream->codecpar->codec_id), av_err2str(code));
    return code >= 0;
}

dc_video_reader *ff_open(dc_ctx *ctx, const dc_video_source *source, int fd, bool (*stops)(void *),
                         void *user, dc_video_facts *facts) {
    dc_video_reader *r = dc_alloc(ctx, 1, sizeof *r);
    if (!r) return NULL;
    *r = (dc_video_reader){source, fd, stops, user, .deadline = dc_seconds() + PATIENCE_S};
    av_log_set_callback(on_log);
    if (start(ctx, r, facts)) return r;
    free_reader(r);
    return NULL;
}

static int next_packet(dc_video_reader *r) {
    r->deadline = dc_seconds() + PATIENCE_S;
    for (int code;; av_packet_unref(r->packet)) {
        if (gives_up(r)) return AVERROR_EXIT;
        if ((code = av_read_frame(r->format, r->packet)) == AVERROR(EAGAIN)) {
            dc_sleep(0.002);
            continue;
        }
        if (code < 0 && gives_up(r)) return AVERROR_EXIT;
        /* Many demuxers call any failure to read the end. */
        if (code < 0) return r->format->pb && r->format->pb->error ? r->format->pb->error : code;
        const AVPacket *p = r->packet;
        const AVStream *s = r->format->streams[p->stream_index];
        int64_t stamp = p->pts != AV_NOPTS_VALUE ? p->pts : p->dts;
        if (stamp != AV_NOPTS_VALUE)
            r->reached = fmax(r->reached, ((double)stamp + p->duration) * av_q2d(s->time_base));
        r->packet_end = p->pos + p->size;
        if (p->flags & AV_PKT_FLAG_CORRUPT) note_damage(r, "a packet is incomplete");
        if (s == r->stream && p->size) return 0;
    }
}

static bool decode(dc_video_reader *r, AVFrame *frame) {
    enum { MOST_FAILURES = 1000 }; /* in a row, and with no new packet */
    for (int failures = 0; failures < MOST_FAILURES;) {
        int code = avcodec_receive_frame(r->decoder, frame);
        if (code >= 0) return true;
        if (code == AVERROR_EOF || (code == AVERROR(EAGAIN) && r->ending)) break;
        failures = code == AVERROR(EAGAIN) ? 0 : failures + 1;
        if (code == AVERROR(EAGAIN)) {
            r->ending = next_packet(r);
            code = avcodec_send_packet(r->decoder, r->ending ? NULL : r->packet);
            av_packet_unref(r->packet);
        }
        if (code < 0) note_damage(r, "a frame cannot be decoded");
    }
    r->is_drained = true;
    return false;
}

static const int32_t *display_matrix(const dc_video_reader *r, const AVFrame *frame) {
    const AVFrameSideData *own = av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (own) return (const int32_t *)own->data;
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 31, 100)
    return (const int32_t *)av_stream_get_side_data(r->stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#else
    const AVCodecParameters *p = r->stream->codecpar;
    const AVPacketSideData *data = av_packet_side_data_get(
        p->coded_side_data, p->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return data ? (const int32_t *)data->data : NULL;
#endif
}

/* The matrix shows the stored point (x, y) at (m[0] x + m[3] y, m[1] x + m[4] y). */
static ff_turn turn_of(const int32_t *m) {
    if (!m) return (ff_turn){0};
    if (llabs(m[1]) > llabs(m[0])) return (ff_turn){true, m[3] < 0, m[1] < 0};
    return (ff_turn){false, m[0] < 0, m[4] < 0};
}

/* Time stamps may be missing, and may start again or leap where two recordings were joined. */
static double time_of(dc_video_reader *r, const AVFrame *frame) {
    double expected = r->frames ? r->time + r->period : 0;
    if (frame->best_effort_timestamp == AV_NOPTS_VALUE) return expected;
    double stamp = (double)frame->best_effort_timestamp * av_q2d(r->stream->time_base);
    double step = stamp + r->clock_offset - r->time;
    double longest = r->format->iformat->flags & AVFMT_TS_DISCONT ? 10 + r->period : 3600;
    if (!r->frames || step <= 0 || step > longest) r->clock_offset = expected - stamp;
    return stamp + r->clock_offset;
}

bool ff_read(dc_video_reader *r, dc_video_frame *frame, dc_frame_facts *facts) {
    AVFrame *f = frame->decoded;
    if (!decode(r, f)) return false;
    if (f->decode_error_flags || f->flags & AV_FRAME_FLAG_CORRUPT)
        note_damage(r, "a frame is incomplete");
    r->is_hdr |= f->color_trc == AVCOL_TRC_SMPTE2084 || f->color_trc == AVCOL_TRC_ARIB_STD_B67;
    r->time = time_of(r, f);
    r->frames++;
    frame->turn = turn_of(display_matrix(r, f));
    double shape = av_q2d(av_guess_sample_aspect_ratio(r->format, r->stream, f));
    if (!(shape > 0)) shape = 1;
    *facts = frame->turn.transposes ? (dc_frame_facts){f->height, f->width, r->time, 1 / shape}
                                    : (dc_frame_facts){f->width, f->height, r->time, shape};
    return true;
}

/* Only a duration that the header states counts. Some count it from 0, not from the first frame. */
static bool ends_early(const dc_video_reader *r) {
    return r->format->duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
           r->reached + fmax(2.5 * r->period, 0.2) < duration_of(r);
}

/* Two formats that state no length, and whose demuxers drop a last part in silence. */
static bool ends_within_a_packet(const dc_video_reader *r) {
    int64_t size = r->io ? avio_size(r->io) : 0, unit = 0;
    if (size <= 0) return false;
    if (strcmp(r->format->iformat->name, "yuv4mpegpipe") == 0) return r->packet_end < size;
    av_opt_get_int(r->format, "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &unit);
    return unit > 0 && size % unit != 0;
}

static void judge(dc_ctx *ctx, dc_video_reader *r) {
    if (ends_within_a_packet(r)) note_damage(r, "it ends within a packet");
    const char *name = r->source->name, *plural = r->frames == 1 ? "" : "s";
    long long frames = r->frames;
    bool ended = r->ending == AVERROR_EOF || r->ending == AVERROR_INVALIDDATA;
    if (!frames)
        fail(ctx, r, "no frame can be decoded", r->ending);
    else if (r->ending == AVERROR(EIO) && r->source->kind == DC_VIDEO_URL && facts_of(r).is_live)
        dc_note(ctx, "%s: the server closed the stream after %lld frame%s", name, frames, plural);
    else if (!ended && r->ending)
        fail(ctx, r, "the video broke off", r->ending);
    else if (ends_early(r))
        dc_note(ctx, "%s: the video is cut short: it ends after %lld frame%s, at %.1f s of %.1f s",
                name, frames, plural, r->time + r->period, duration_of(r));
    else if (r->is_damaged || r->ending != AVERROR_EOF)
        dc_note(ctx, "%s: the video is cut short or damaged (%s); %lld frame%s could be read", name,
                *r->damage ? r->damage : "invalid data", frames, plural);
}

void ff_close(dc_ctx *ctx, dc_video_reader *r) {
    if (!r) return;
    avcodec_free_context(&r->decoder); /* its threads may still be logging */
    if (r->is_hdr)
        dc_note(ctx,
                "%s: HDR is not tone-mapped, so the model saw paler colours than a player shows",
                r->source->name);
    if (r->is_drained && !r->stops(r->user)) judge(ctx, r);
    free_reader(r);
}
