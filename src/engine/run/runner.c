#include "engine/run/runner.h"

#include <stdlib.h>

#include "engine/run/batch_inputs.h"
#include "engine/run/plan_cache.h"

struct dc_runner {
    dc_device *device;
    dc_runner_options options;
    dc_feed *feed;
    dc_plan_cache plans;
    int64_t plans_made;
};

size_t dc_largest_image(const dc_dataset *set) {
    size_t largest = 0;
    for (const dc_dataset_image *i = set->images; i < set->images + set->image_count; i++)
        largest = DC_MAX(largest, (size_t)i->width * i->height * 3);
    return largest;
}

static void release_plans_and_feed(dc_runner *r) {
    dc_plan_cache_release(&r->plans);
    dc_feed_free(r->feed);
    r->feed = NULL;
}

static dc_batch_room room_of(const dc_runner *r) {
    return (dc_batch_room){r->options.batch_size, r->options.max_targets, r->options.image_bytes};
}

static void make_feed(dc_runner *r) {
    release_plans_and_feed(r);
    r->feed = dc_batch_feed_new(r->device, room_of(r));
}

dc_runner *dc_runner_new(dc_device *device, const dc_runner_options *options) {
    dc_runner *r = dc_ok(device->ctx) ? dc_alloc(device->ctx, 1, sizeof *r) : NULL;
    if (!r) return NULL;
    r->device = device;
    r->options = *options;
    make_feed(r);
    if (r->feed) return r;
    free(r);
    return NULL;
}

void dc_runner_free(dc_runner *runner) {
    if (runner) release_plans_and_feed(runner);
    free(runner);
}

static void record(const dc_runner *r, dc_sized_plan *p) {
    dc_tape *t = dc_tape_new(r->device);
    if (!t) return;
    dc_tensor *in[DC_BATCH_INPUTS];
    for (int i = 0; i < DC_BATCH_INPUTS; i++) in[i] = dc_input(t, dc_feed_buffer(r->feed, i));
    dc_scene scene = {
        .images = dc_preprocess(t, in[DC_INPUT_PIXELS], in[DC_INPUT_FRAMES], p->height, p->width,
                                &r->options.normalisation),
        .frames = in[DC_INPUT_FRAMES],
        .truth = {.xyxy = in[DC_INPUT_TRUTH_XYXY],
                  .count = in[DC_INPUT_TRUTH_COUNT],
                  .label = in[DC_INPUT_TRUTH_LABEL]},
        .true_masks = in[DC_INPUT_PIXELS],
    };
    dc_label(t, scene.images, "images");
    p->results = r->options.record(r->options.user, t, &scene, in[DC_INPUT_RATE]);
    if (dc_plan_new(&p->plan, t) != DC_OK) *p = (dc_sized_plan){0};
}

/* Its plan is NULL after an error. */
static dc_sized_plan *find_plan(dc_runner *r, int height, int width) {
    dc_sized_plan *p = dc_plan_cache_entry(&r->plans, height, width);
    if (p->plan) return p;
    record(r, p);
    r->plans_made++;
    return p;
}

dc_status dc_runner_prepare(dc_runner *runner, int height, int width) {
    if (dc_ok(runner->device->ctx)) find_plan(runner, height, width);
    return dc_ctx_status(runner->device->ctx);
}

int64_t dc_runner_plans_made(const dc_runner *runner) {
    return runner->plans_made;
}

dc_boxes dc_runner_step(dc_runner *r, dc_batch batch, float rate) {
    int height = 0, width = 0;
    size_t bytes = 0;
    for (const dc_sample *s = batch.samples; s < batch.samples + batch.count; s++) {
        height = DC_MAX(height, s->geometry.canvas_height);
        width = DC_MAX(width, s->geometry.canvas_width);
        bytes = DC_MAX(bytes, dc_sample_bytes(s));
    }
    if (bytes > r->options.image_bytes) {
        /* Doubling, so that images which keep growing seldom cost the plans. */
        size_t most = INT32_MAX / r->options.batch_size;
        r->options.image_bytes = DC_MAX(bytes, DC_MIN(2 * r->options.image_bytes, most));
        make_feed(r);
    }
    dc_sized_plan *p = dc_ok(r->device->ctx) ? find_plan(r, height, width) : NULL;
    if (!p || !p->plan) return (dc_boxes){0};
    dc_plan_cache_count_run(&r->plans, p, r->device->options.graph_limit);
    *(float *)dc_feed_next(r->feed, DC_INPUT_RATE) = rate;
    dc_batch_send(r->device->ctx, r->feed, room_of(r), batch, &r->options.jitter);
    dc_plan_run(p->plan);
    return p->results;
}
