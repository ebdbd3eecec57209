#include "parity/replay.h"

#include <zlib.h>

#include "autograd/ops/ops.h"
#include "base/random.h"
#include "engine/setup/weights.h"
#include "parity/stages.h"

typedef struct {
    parity_case c;
    const dc_parameters *all;
    dc_optimizer *optimizer;
    dc_tape *tape;   /* of the newest plan */
    dc_pool pool;    /* owns the next two */
    float **before;  /* each trained parameter's values before the step */
    float **changes; /* what the steps have added to them, nudges apart */
    parity_distance change;
} replay;

static int64_t count_of(const dc_parameter *p) {
    return dc_spec_count(p->spec);
}

static parity_array read_buffer(replay *r, const dc_parameter *p, const dc_buffer *from) {
    parity_array a = parity_array_new(&r->c.oracle, count_of(p));
    if (a.count) dc_parameter_read(p, from, a.values);
    return a;
}

static parity_array read_moment(replay *r, const dc_parameter *p) {
    return read_buffer(r, p, dc_optimizer_slot(r->optimizer, p->entry, DC_FIRST_MOMENT));
}

static void draw_start(replay *r, const dc_parameter *p) {
    parity_array spread = parity_take(&r->c.oracle, "start/%s", p->name);
    parity_array a = parity_array_new(&r->c.oracle, count_of(p));
    if (spread.count != 2 || !a.count) return;
    uLong name = crc32(0, (const Bytef *)p->name, strlen(p->name));
    uint64_t key = dc_random_key(r->c.setup->settings.seed, name);
    for (int64_t i = 0; i < a.count; i++)
        a.values[i] =
            (float)(spread.values[0] + spread.values[1] * (2 * dc_random_uniform(key, i) - 1));
    dc_parameter_write(p, &p->entry->values, a.values);
}

static void give_start(replay *r) {
    const dc_setup *s = r->c.setup;
    if (s->model->facts.pretrained) dc_weights_initialise(s->model, 0);
    r->optimizer = dc_setup_new_optimizer(s);
    r->before = dc_pool_alloc(s->ctx, &r->pool, r->all->count, sizeof(float *));
    r->changes = dc_pool_alloc(s->ctx, &r->pool, r->all->count, sizeof(float *));
    for (int i = 0; i < r->all->count && dc_ok(s->ctx); i++) {
        const dc_parameter *p = &r->all->items[i];
        if (parity_has(&r->c.oracle, "start/%s", p->name)) draw_start(r, p);
        if (!dc_entry_trains(p->entry)) continue;
        r->before[i] = dc_pool_alloc(s->ctx, &r->pool, count_of(p), sizeof(float));
        r->changes[i] = dc_pool_alloc(s->ctx, &r->pool, count_of(p), sizeof(float));
    }
}

/* Visits each parameter that trains. */
typedef void visit_fn(replay *r, const dc_parameter *p, int index, int step);

static void visit_trained(replay *r, visit_fn *visit, int step) {
    for (int i = 0; i < r->all->count && dc_ok(r->c.oracle.ctx); i++) {
        if (dc_entry_trains(r->all->items[i].entry)) visit(r, &r->all->items[i], i, step);
        dc_pool_release(&r->c.oracle.pool);
    }
}

/* The nudges keep every ReLU's inputs clear of zero, where rounding would decide its gradient. */
static void begin_step(replay *r, const dc_parameter *p, int index, int step) {
    dc_parameter_read(p, &p->entry->values, r->before[index]);
    if (!parity_has(&r->c.oracle, "%d/nudge/%s", step, p->name)) return;
    parity_array nudge = parity_take(&r->c.oracle, "%d/nudge/%s", step, p->name);
    for (int64_t i = 0; i < DC_MIN(nudge.count, count_of(p)); i++)
        r->before[index][i] += nudge.values[i];
    dc_parameter_write(p, &p->entry->values, r->before[index]);
}

static parity_distance compare(replay *r, parity_array ours, const char *kind,
                               const dc_parameter *p) {
    parity_oracle *o = &r->c.oracle;
    return parity_compare_sketch(o, ours, parity_take(o, "%s/%s", kind, p->name));
}

/* The tape has gradients only of folded values, but the first step leaves the stored parameter's
 * in its moment. */
static void compare_gradient(replay *r, const dc_parameter *p, int index) {
    const dc_update_rule *rule = &r->c.setup->settings.rule;
    const dc_settings *s = &r->c.setup->settings;
    float decay = p->entry->of_norm ? s->norm_weight_decay : s->weight_decay;
    parity_array g = read_moment(r, p);
    for (int64_t i = 0; i < g.count; i++)
        g.values[i] = rule->kind == DC_SGD ? g.values[i] - decay * r->before[index][i]
                                           : g.values[i] / (1 - rule->momentum);
    parity_note(r->c.table, "Each parameter's gradient",
                parity_relative_error(compare(r, g, "gradient", p)), "%s", p->name);
}

static void end_step(replay *r, const dc_parameter *p, int index, int step) {
    if (step == 0) compare_gradient(r, p, index);
    parity_array now = read_buffer(r, p, &p->entry->values);
    for (int64_t i = 0; i < now.count; i++)
        r->changes[index][i] += now.values[i] - r->before[index][i];
}

/* A parameter may change by only a few units in its last place, so changes are judged together. */
static void compare_outcome(replay *r, const dc_parameter *p, int index, int step) {
    (void)step;
    parity_distance d = compare(r, read_moment(r, p), "moment", p);
    parity_note(r->c.table, "Each parameter's momentum at the end", parity_relative_error(d), "%s",
                p->name);
    d = compare(r, (parity_array){r->changes[index], count_of(p)}, "change", p);
    r->change.difference += d.difference;
    r->change.size += d.size;
    parity_array now = read_buffer(r, p, &p->entry->values);
    d.size = 0;
    for (int64_t i = 0; i < now.count; i++) d.size += (double)now.values[i] * now.values[i];
    parity_note(r->c.table, "Each parameter at the end", parity_relative_error(d), "%s", p->name);
}

/* The trainer's step, which also keeps the labelled tensors. */
static dc_boxes record(void *user, dc_tape *t, const dc_scene *scene, dc_tensor *rate) {
    replay *r = user;
    dc_losses losses = dc_model_losses(r->c.setup->model, t, scene);
    dc_tensor *total = losses.value[0], *x;
    for (int i = 0; (x = dc_tape_tensor(t, i)); i++)
        if (x->label) dc_keep(x);
    for (int i = 1; i < losses.count; i++) total = dc_add(t, total, losses.value[i]);
    dc_optimizer_minimize(t, r->optimizer, total, rate, NULL);
    dc_losses_release(&losses);
    r->tape = t;
    return (dc_boxes){0};
}

static void run_step(replay *r, const dc_runner_options *options, dc_batch batch, int step) {
    const dc_settings *s = &r->c.setup->settings;
    visit_trained(r, begin_step, step);
    dc_parameters_refresh(r->all);
    dc_runner *runner = dc_runner_new(r->c.setup->device, options);
    if (runner) dc_runner_step(runner, batch, (float)dc_rate_at(&s->schedule, 1, step));
    if (dc_ok(r->c.oracle.ctx)) parity_compare_stages(&r->c, r->tape, step);
    dc_runner_free(runner);
    visit_trained(r, end_step, step);
}

/* Gives the set's images in turn, again and again. NULL on failure. */
static dc_loader *start_loading(replay *r, const dc_dataset *set, const dc_split_settings *split,
                                int batches) {
    dc_ctx *ctx = r->c.oracle.ctx;
    int count = batches * split->batch_size;
    int *indices = dc_pool_alloc(ctx, &r->pool, count, sizeof *indices);
    if (!indices || !dc_ok(ctx)) return NULL;
    for (int i = 0; i < count; i++) indices[i] = i % set->image_count;
    dc_loader_options options = {.indices = indices,
                                 .count = count,
                                 .key = r->c.setup->settings.seed,
                                 .batch_size = split->batch_size,
                                 .transform = split->transform};
    dc_loader *loader;
    return dc_loader_new(ctx, &loader, set, &options) == DC_OK ? loader : NULL;
}

static void train(replay *r, const dc_dataset *set) {
    const dc_split_settings *split = &r->c.setup->settings.train;
    dc_runner_options options = {.batch_size = split->batch_size,
                                 .max_targets = set->object_count,
                                 .image_bytes = dc_largest_image(set),
                                 .normalisation = split->normalisation,
                                 .record = record,
                                 .user = r};
    parity_array steps = parity_take(&r->c.oracle, "steps");
    dc_loader *loader = steps.count ? start_loading(r, set, split, (int)steps.values[0]) : NULL;
    dc_batch batch;
    for (int step = 0; loader && dc_loader_next(r->c.oracle.ctx, loader, &batch); step++)
        run_step(r, &options, batch, step);
    dc_loader_free(loader);
    visit_trained(r, compare_outcome, 0);
    parity_note(r->c.table, "The change in all parameters", parity_relative_error(r->change),
                "all");
}

static void detect(replay *r, const dc_dataset *set) {
    dc_loader *loader = start_loading(r, set, &r->c.setup->settings.test, 1);
    dc_inference *inference = dc_inference_new(r->c.setup, dc_largest_image(set));
    dc_batch batch;
    if (loader && inference && dc_loader_next(r->c.oracle.ctx, loader, &batch) &&
        dc_inference_queue(inference, batch) == DC_OK)
        parity_compare_detections(&r->c, dc_inference_take(inference));
    dc_inference_free(inference);
    dc_loader_free(loader);
}

dc_status parity_replay(const dc_setup *setup, const char *oracle_path, parity_table *table) {
    dc_ctx *ctx = setup->ctx;
    replay r = {.c = {setup, {.ctx = ctx, .path = oracle_path}, table},
                .all = &setup->model->parameters};
    dc_dataset *set = dc_setup_open_split(setup, &setup->settings.train, NULL);
    if (set && dc_weight_file_open_verbatim(ctx, &r.c.oracle.file, oracle_path) == DC_OK) {
        give_start(&r);
        train(&r, set);
        detect(&r, set);
        parity_expect_all_taken(&r.c.oracle);
    }
    dc_weight_file_free(r.c.oracle.file);
    dc_pool_release(&r.c.oracle.pool);
    dc_pool_release(&r.pool);
    dc_optimizer_free(r.optimizer);
    dc_dataset_free(set);
    return dc_ctx_status(ctx);
}
