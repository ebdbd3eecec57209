#include "predictor_pool.h"

#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "base/memo.h"
#include "base/os/thread.h"
#include "cli.h"

/* The others go on while one predictor plans a new size, as far as there is room for their results.
 * A size gets another predictor each time that it has come up so often. */
enum { PREDICTORS = 6, SLOTS = 256, MOST_BYTES = 256 << 20, IMAGES_FOR_A_PLAN = 48 };

typedef struct {
    cli_pool_result result;
    int predictor;
    bool is_done;
} slot;

typedef struct {
    cli_pool *pool;
    dc_ctx *ctx; /* NULL until it has started */
    dc_thread thread;
    dc_condition has_work;
    int waiting;
} worker;

typedef struct {
    int images;
    unsigned planners; /* a bit for each predictor that has had this size */
    int planner_count;
} size_record;

struct cli_pool {
    dc_ctx *ctx;
    dc_detector *detector;
    double least_score;
    dc_memo sizes;
    size_t bytes; /* of the images that have not been taken */
    int64_t taken;
    cli_pool_result last;
    dc_mutex lock; /* for the rest */
    dc_condition has_result;
    bool stops;
    int64_t added;
    slot slots[SLOTS];
    worker workers[PREDICTORS];
};

static slot *next_for(const worker *w) {
    cli_pool *p = w->pool;
    for (int64_t i = DC_MAX(p->added - SLOTS, 0); w->waiting && i < p->added; i++) {
        slot *s = &p->slots[i % SLOTS];
        if (!s->is_done && &p->workers[s->predictor] == w) return s;
    }
    return NULL;
}

/* An image that fails is left with the predictor's number, and the others with -1. */
static void *work(void *argument) {
    worker *w = argument;
    cli_pool *p = w->pool;
    dc_predictor *predictor = dc_predictor_new_pooled(w->ctx, p->detector);
    dc_mutex_lock(&p->lock);
    for (bool is_well = true; is_well && !p->stops;) {
        slot *s = next_for(w);
        if (!s) {
            dc_condition_wait(&w->has_work, &p->lock);
            continue;
        }
        dc_mutex_unlock(&p->lock);
        is_well = predictor && cli_find(w->ctx, predictor, &s->result.image, p->least_score,
                                        p->least_score, &s->result.found) == DC_OK;
        dc_mutex_lock(&p->lock);
        if (is_well) s->predictor = -1;
        s->is_done = true;
        w->waiting--;
        dc_condition_signal(&p->has_result);
    }
    dc_mutex_unlock(&p->lock);
    dc_predictor_free(predictor);
    return NULL;
}

static void start(cli_pool *p, worker *w) {
    w->pool = p;
    w->ctx = cli_thread_context(p->ctx);
    dc_condition_init(&w->has_work);
    const int fault = w->ctx ? dc_thread_start(&w->thread, work, w) : 0;
    if (!fault) return;
    dc_fail(p->ctx, DC_ERR_MEMORY, "cannot start a thread: %s", strerror(fault));
    dc_ctx_free(w->ctx);
    w->ctx = NULL;
}

cli_pool *cli_pool_new(dc_ctx *ctx, dc_detector *detector, double least_score) {
    cli_pool *p = dc_alloc(ctx, 1, sizeof *p);
    if (!p) return NULL;
    p->ctx = ctx;
    p->detector = detector;
    p->least_score = least_score;
    dc_mutex_init(&p->lock);
    dc_condition_init(&p->has_result);
    for (int i = 0; i < PREDICTORS && dc_ok(ctx); i++) start(p, &p->workers[i]);
    if (dc_ok(ctx)) return p;
    cli_pool_free(p);
    return NULL;
}

void cli_pool_free(cli_pool *pool) {
    if (!pool) return;
    dc_mutex_lock(&pool->lock);
    pool->stops = true;
    for (int i = 0; i < PREDICTORS && pool->workers[i].ctx; i++)
        dc_condition_signal(&pool->workers[i].has_work);
    dc_mutex_unlock(&pool->lock);
    for (worker *w = pool->workers; w < pool->workers + PREDICTORS && w->ctx; w++) {
        dc_thread_join(w->thread);
        dc_ctx_free(w->ctx);
    }
    for (slot *s = pool->slots; s < pool->slots + SLOTS; s++) {
        dc_image_release(&s->result.image);
        cli_findings_release(&s->result.found);
    }
    dc_image_release(&pool->last.image);
    cli_findings_release(&pool->last.found);
    dc_memo_release(&pool->sizes);
    free(pool);
}

static size_t bytes_of(const dc_image *image) {
    return (size_t)image->width * image->height * 3;
}

bool cli_pool_is_due(cli_pool *p) {
    dc_mutex_lock(&p->lock);
    const bool is_done = p->taken < p->added && p->slots[p->taken % SLOTS].is_done;
    dc_mutex_unlock(&p->lock);
    return is_done || p->added - p->taken == SLOTS || p->bytes > MOST_BYTES;
}

/* The least busy of those that have planned the size, or of the others if it deserves one more. */
static int choose_predictor(const cli_pool *p, size_record *size) {
    const bool spreads = size->planner_count < PREDICTORS &&
                         size->images++ >= size->planner_count * IMAGES_FOR_A_PLAN;
    int best = -1;
    for (int i = 0; i < PREDICTORS; i++)
        if ((size->planners >> i & 1) != spreads &&
            (best < 0 || p->workers[i].waiting < p->workers[best].waiting))
            best = i;
    size->planners |= 1U << best;
    size->planner_count += spreads;
    return best;
}

void cli_pool_add(cli_pool *p, const dc_sample *sample, int tag) {
    const int key[] = {sample->geometry.canvas_height, sample->geometry.canvas_width};
    size_record *size = dc_memo_find(&p->sizes, key, sizeof key);
    if (!size)
        size =
            dc_memo_add(p->ctx, &p->sizes, key, sizeof key, &(size_record){0}, sizeof *size, NULL);
    slot *s = &p->slots[p->added % SLOTS];
    if (!size || !dc_image_reserve(p->ctx, &s->result.image, "an image", sample->image.width,
                                   sample->image.height))
        return;
    memcpy(s->result.image.pixels, sample->image.pixels, bytes_of(&sample->image));
    s->result.tag = tag;
    p->bytes += bytes_of(&sample->image);
    dc_mutex_lock(&p->lock);
    s->is_done = false;
    s->predictor = choose_predictor(p, size);
    p->workers[s->predictor].waiting++;
    p->added++;
    dc_condition_signal(&p->workers[s->predictor].has_work);
    dc_mutex_unlock(&p->lock);
}

cli_pool_result *cli_pool_take(cli_pool *p) {
    if (p->taken == p->added || !dc_ok(p->ctx)) return NULL;
    slot *s = &p->slots[p->taken++ % SLOTS];
    dc_image_release(&p->last.image);
    cli_findings_release(&p->last.found);
    dc_mutex_lock(&p->lock);
    while (!s->is_done) dc_condition_wait(&p->has_result, &p->lock);
    dc_mutex_unlock(&p->lock);
    p->bytes -= bytes_of(&s->result.image);
    p->last = s->result;
    s->result = (cli_pool_result){0};
    if (s->predictor < 0) return &p->last;
    const dc_ctx *failed = p->workers[s->predictor].ctx;
    dc_fail(p->ctx, dc_ctx_status(failed), "%s", dc_error(failed));
    return NULL;
}
