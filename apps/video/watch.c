#include "video/watch.h"

#include <detc/track.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "base/os/output.h"
#include "base/os/system.h"
#include "cli.h"
#include "video/pipeline.h"

/* A GPU gets single frames, so that each has the boxes that it would have as an image. It takes
 * several predictors to keep it busy with those. */
enum { GPU_PREDICTORS = 3, CPU_SLOTS = 4 };
static const double longest_lag_s = 0.5;

typedef struct {
    dc_ctx *ctx; /* for whichever thread holds the slot */
    dc_video_frame *frame;
    dc_frame_facts facts;
    int64_t number;
    dc_image image;
    cli_findings found;
} slot;

struct cli_watcher {
    dc_ctx *ctx;
    cli_watch_options options;
    int slot_count, predictor_count;
    slot slots[CLI_MOST_SLOTS];
    dc_ctx *predictor_ctx[GPU_PREDICTORS];
    dc_predictor *predictors[GPU_PREDICTORS];
};

/* One video. Each group of fields belongs to one stage while the pipeline runs. */
typedef struct {
    cli_watcher *watcher;
    const dc_video_codec *codec;
    const dc_video_source *source;
    const char *drawn;
    dc_video_facts facts;
    double start;
    atomic_bool is_abandoned;

    dc_video_reader *reader;
    dc_frame_facts first;
    int64_t decoded, skipped;
    double last_time, last_return, lag;

    dc_tracker *tracker;
    int64_t reported, tracks;
    bool has_changed_size;
    cli_bar bar;

    dc_ctx *writer_ctx;
    dc_video_writer *writer;
    dc_output output;
} video;

static bool stops(void *user) {
    const video *v = user;
    return v->is_abandoned || cli_is_interrupted();
}

/* What a later stage returns, so that the first does not wait for frames that nobody wants. */
static bool go_on_if(video *v, bool is_well) {
    if (!is_well) v->is_abandoned = true;
    return is_well;
}

/* A live source does not wait. The lag grows while the later stages hold this one up, and shrinks
 * by each frame's duration. Frames are skipped while it is long. */
static bool decode(void *user, int index, int thread) {
    video *v = user;
    slot *s = &v->watcher->slots[index];
    (void)thread;
    if (v->facts.is_live && v->decoded) v->lag += dc_seconds() - v->last_return;
    for (; !stops(v) && v->codec->read(v->reader, s->frame, &s->facts); v->skipped++) {
        s->number = v->decoded++;
        if (!s->number) v->first = s->facts;
        v->lag = fmax(v->lag - (s->facts.time - v->last_time), 0);
        v->last_time = s->facts.time;
        v->last_return = dc_seconds();
        if (v->lag <= longest_lag_s) return true;
    }
    return false;
}

static bool unpack(void *user, int index, int thread) {
    video *v = user;
    slot *s = &v->watcher->slots[index];
    (void)thread;
    return go_on_if(v, v->codec->unpack(s->ctx, s->frame, &s->image) == DC_OK);
}

static bool detect(void *user, int index, int thread) {
    video *v = user;
    cli_watcher *w = v->watcher;
    slot *s = &w->slots[index];
    double least = w->options.least_score;
    return go_on_if(v, !cli_is_interrupted() &&
                           cli_find(w->predictor_ctx[thread], w->predictors[thread], &s->image,
                                    least, v->tracker ? dc_tracker_weakest_score() : least,
                                    &s->found) == DC_OK);
}

static void track(dc_ctx *ctx, video *v, slot *s) {
    int count = (int)s->found.results.count;
    float *boxes = dc_alloc(ctx, count, sizeof(float[4]));
    int32_t *labels = dc_alloc(ctx, count, sizeof *labels);
    s->found.tracks = dc_alloc(ctx, count, sizeof *s->found.tracks);
    if (boxes && labels && s->found.tracks) {
        for (int i = 0; i < count; i++) {
            const dc_result *r = &s->found.results.items[i];
            dc_corners_of(r->x, r->y, r->w, r->h, boxes + 4 * i);
            labels[i] = r->label;
        }
        dc_tracker_update_frame(v->tracker, s->image.width, s->image.height, boxes, labels, count,
                                s->found.count, s->found.tracks);
        for (int i = 0; i < count; i++) v->tracks = DC_MAX(v->tracks, s->found.tracks[i]);
    }
    free(boxes);
    free(labels);
}

static void note_size(dc_ctx *ctx, video *v, const slot *s) {
    if (v->has_changed_size ||
        (s->facts.width == v->first.width && s->facts.height == v->first.height))
        return;
    v->has_changed_size = true;
    cli_bar_clear(&v->bar);
    dc_note(ctx,
            "%s: the size changes from %d x %d to %d x %d at frame %" PRId64
            "; boxes are in each frame's own pixels%s",
            v->source->name, v->first.width, v->first.height, s->facts.width, s->facts.height,
            s->number, v->drawn ? ", and the drawn video keeps the first size" : "");
}

/* Rows on a terminal show the progress themselves. */
static void show_progress(video *v) {
    if (!v->facts.frames || cli_is_terminal() || !cli_bar_is_due(&v->bar)) return;
    int64_t total = DC_MAX(v->facts.frames, v->reported);
    double rate = (double)v->reported / (dc_seconds() - v->start);
    if (total <= INT32_MAX)
        cli_bar_draw(&v->bar, "", (int)v->reported, (int)total, rate, "eta",
                     (double)(total - v->reported) / rate);
}

/* This stage alone uses the command's context. With nobody to read the rows, only a drawn video is
 * worth the work. */
static bool report(void *user, int index, int thread) {
    video *v = user;
    cli_watcher *w = v->watcher;
    slot *s = &w->slots[index];
    (void)thread;
    note_size(w->ctx, v, s);
    if (v->tracker) track(w->ctx, v, s);
    if (!dc_ok(w->ctx)) return go_on_if(v, false);
    cli_rows_print(w->options.rows, v->source->name, s->number, &s->found);
    fflush(stdout);
    v->reported++;
    show_progress(v);
    return go_on_if(v, v->drawn || !ferror(stdout));
}

static bool draw(void *user, int index, int thread) {
    video *v = user;
    slot *s = &v->watcher->slots[index];
    (void)thread;
    if (cli_findings_draw(s->ctx, v->watcher->options.detector, &s->found, &s->image) == DC_OK)
        v->codec->pack(s->ctx, s->frame, &s->image, &v->first);
    return go_on_if(v, dc_ok(s->ctx));
}

static bool encode(void *user, int index, int thread) {
    video *v = user;
    slot *s = &v->watcher->slots[index];
    (void)thread;
    if (!v->writer)
        v->writer =
            v->codec->create(v->writer_ctx, v->output.stream, v->drawn, &v->facts, &v->first);
    if (v->writer) v->codec->write(v->writer_ctx, v->writer, s->frame, s->facts.time);
    return go_on_if(v, dc_ok(v->writer_ctx));
}

static void pass_on_error(dc_ctx *to, dc_ctx *from) {
    if (!dc_ok(from)) dc_fail(to, dc_ctx_status(from), "%s", dc_error(from));
    dc_clear_error(from);
}

/* Whatever stopped the other stages, the frames that were encoded are kept. Returns whether there
 * is a file. */
static bool finish_file(video *v) {
    dc_ctx *ctx = v->writer_ctx;
    bool is_empty = !v->writer && dc_ok(ctx);
    if (is_empty) dc_fail(ctx, DC_ERR_DATA, "there is no frame"); /* which discards the file */
    v->codec->finish(ctx, v->writer);
    bool is_written = dc_output_close(ctx, &v->output) == DC_OK;
    if (!is_empty) pass_on_error(v->watcher->ctx, ctx);
    return is_written;
}

static void summarise(const video *v, bool is_written) {
    if (v->skipped)
        dc_note(v->watcher->ctx,
                "%s: %" PRId64 " of %" PRId64 " frames were skipped, to keep up with the source",
                v->source->name, v->skipped, v->decoded);
    char tracks[48] = "";
    if (v->tracker)
        snprintf(tracks, sizeof tracks, ", %" PRId64 " track%s", v->tracks,
                 v->tracks == 1 ? "" : "s");
    cli_say(stderr, "%s: %" PRId64 " frame%s at %.1f frames/s%s%s%s", v->source->name, v->reported,
            v->reported == 1 ? "" : "s", (double)v->reported / (dc_seconds() - v->start), tracks,
            is_written ? "; drawn as " : "", is_written ? v->drawn : "");
}

static void run_stages(video *v) {
    cli_watcher *w = v->watcher;
    int converters = w->options.on_gpu ? DC_MIN(DC_CEIL_DIV(omp_get_num_procs(), 2), 8) : 1;
    const cli_stage stages[] = {{decode, 1}, {unpack, converters}, {detect, w->predictor_count},
                                {report, 1}, {draw, converters},   {encode, 1}};
    if (w->options.rows->has_tracks) v->tracker = dc_tracker_new_at_rate(w->ctx, v->facts.rate);
    if (v->drawn && !(v->writer_ctx = dc_ctx_new()))
        dc_fail(w->ctx, DC_ERR_MEMORY, "out of memory");
    if (dc_ok(w->ctx) && (!v->drawn || dc_output_open(w->ctx, &v->output, v->drawn) == DC_OK)) {
        v->start = dc_seconds();
        cli_pipeline_run(w->ctx, stages, DC_COUNT(stages) - (v->drawn ? 0 : 2), w->slot_count, v);
        cli_bar_clear(&v->bar);
        bool is_written = v->drawn && finish_file(v);
        if (v->reported) summarise(v, is_written);
    }
    for (int i = 0; i < w->predictor_count; i++) pass_on_error(w->ctx, w->predictor_ctx[i]);
    for (int i = 0; i < w->slot_count; i++) pass_on_error(w->ctx, w->slots[i].ctx);
    dc_tracker_free(v->tracker);
    dc_ctx_free(v->writer_ctx);
}

bool cli_watch(cli_watcher *watcher, const dc_video_source *source, const char *drawn,
               int64_t *frames) {
    dc_ctx *ctx = watcher->ctx;
    video v = {watcher, watcher->options.codec, source, drawn, .bar = {.on_stderr = true}};
    bool is_stdin = strcmp(source->address, "-") == 0;
    int fd = is_stdin ? DC_STDIN : -1;
    if (source->kind == DC_VIDEO_FILE && !is_stdin) fd = dc_file_open(ctx, source->address);
    if (dc_ok(ctx) && !stops(&v)) v.reader = v.codec->open(ctx, source, fd, stops, &v, &v.facts);
    if (v.reader) run_stages(&v);
    bool is_other_fault = v.reader && !dc_ok(ctx);
    v.codec->close(ctx, v.reader);
    if (fd >= 0 && !is_stdin) dc_os_close(fd);
    *frames += v.reported;
    if (dc_ok(ctx) || is_other_fault) return true;
    fprintf(stderr, "error: %s\n", dc_error(ctx));
    dc_clear_error(ctx);
    return false;
}

cli_watcher *cli_watcher_new(dc_ctx *ctx, const cli_watch_options *options) {
    cli_watcher *w = dc_alloc(ctx, 1, sizeof *w);
    if (!w) return NULL;
    *w = (cli_watcher){ctx, *options, options->on_gpu ? CLI_MOST_SLOTS : CPU_SLOTS,
                       .predictor_count = options->on_gpu ? GPU_PREDICTORS : 1};
    for (slot *s = w->slots; s < w->slots + w->slot_count; s++)
        *s = (slot){cli_thread_context(ctx), .frame = options->codec->frame_new(ctx)};
    for (int i = 0; i < w->predictor_count && dc_ok(ctx); i++) {
        w->predictor_ctx[i] = cli_thread_context(ctx);
        w->predictors[i] = dc_predictor_new(w->predictor_ctx[i], options->detector, 1);
        pass_on_error(ctx, w->predictor_ctx[i]);
    }
    if (dc_ok(ctx)) return w;
    cli_watcher_free(w);
    return NULL;
}

void cli_watcher_free(cli_watcher *watcher) {
    if (!watcher) return;
    for (int i = 0; i < watcher->predictor_count; i++) {
        dc_predictor_free(watcher->predictors[i]);
        dc_ctx_free(watcher->predictor_ctx[i]);
    }
    for (slot *s = watcher->slots; s < watcher->slots + watcher->slot_count; s++) {
        watcher->options.codec->frame_free(s->frame);
        dc_image_release(&s->image);
        cli_findings_release(&s->found);
        dc_ctx_free(s->ctx);
    }
    free(watcher);
}
