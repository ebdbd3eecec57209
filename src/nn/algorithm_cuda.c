/* Chooses an algorithm for each problem, once for the device. */
#include <math.h>

#include "base/text/text.h"
#include "nn/algorithm.h"

enum { MOST_TIMED = 6 };

typedef struct {
    dc_gpu *gpu;
    const void *problem;
    const dc_algorithm_source *const *sources;
    uint64_t hash; /* of the problem and its kind */
} request;

static void release_algorithm(void *algorithm) {
    const dc_algorithm *r = algorithm;
    if (r->state) r->release(r->state);
}

static int offered(const request *r, int most, dc_algorithm *out) {
    int count = 0;
    for (int source = 0; r->sources[source] && !count; source++) {
        count = r->sources[source]->offer(r->gpu, r->problem, most, out);
        for (int i = 0; i < count; i++) out[i].choice.library = source;
    }
    return count;
}

static bool rebuild(const request *r, const dc_choice *choice, dc_algorithm *out) {
    for (unsigned source = 0; choice && r->sources[source]; source++)
        if (source == choice->library)
            return r->sources[source]->rebuild(r->gpu, r->problem, choice, out);
    return false;
}

typedef struct {
    const dc_algorithm *algorithm;
    const dc_launch *launch;
} trial;

static void queue_trial(void *user) {
    const trial *t = user;
    t->algorithm->run(t->algorithm->state, t->launch, true);
}

static double time_algorithm(const dc_algorithm *algorithm, const dc_launch *k) {
    bool runs = dc_ok(k->device->ctx) && algorithm->run(algorithm->state, k, false);
    return runs ? dc_gpu_time(k->device, queue_trial, &(trial){algorithm, k}) : INFINITY;
}

/* Points the launch at operands in `memory`, if that is given. Returns the bytes they take. */
static size_t place_operands(dc_launch *k, char *memory) {
    size_t used = 0;
    for (int i = 0; i < DC_MAX_OUTPUTS; i++) {
        if (!k->out_spec[i].rank) continue;
        k->out[i] = memory ? memory + used : NULL;
        used += DC_ROUND_UP(dc_spec_size(k->out_spec[i]), DC_ALIGNMENT);
    }
    for (int i = 0; i < DC_MAX_INPUTS; i++) {
        if (!k->in_spec[i].rank) continue;
        k->in[i] = memory ? memory + used : NULL;
        used += DC_ROUND_UP(dc_spec_size(k->in_spec[i]), DC_ALIGNMENT);
    }
    return used;
}

/* Releases the others. The trials run in the arena, which holds nothing between plans' runs. */
static dc_algorithm fastest(dc_launch k, dc_algorithm *candidates, int count) {
    dc_device *device = k.device;
    size_t operands = place_operands(&k, NULL), workspace = 0;
    for (int i = 0; i < count; i++) workspace = DC_MAX(workspace, candidates[i].workspace);
    if (dc_device_reserve_arena(device, operands + workspace) == DC_OK) {
        dc_device_fill(device, device->arena, 0x2C, operands); /* small in every float type */
        place_operands(&k, device->arena);
        k.scratch = device->arena + operands;
    }
    dc_algorithm best = {0};
    double best_time = INFINITY;
    for (int i = 0; i < count; i++) {
        double time = time_algorithm(&candidates[i], &k);
        release_algorithm(time < best_time ? &best : &candidates[i]);
        if (time < best_time) best = candidates[i];
        best_time = fmin(best_time, time);
    }
    return best;
}

/* Covers all that the libraries' lists depend on, so a stale choice is never found. */
static uint64_t key_of(const request *r) {
    const dc_gpu *gpu = r->gpu;
    char text[512] = "";
    dc_append(text, sizeof text, "%s %s %zu %zu %d %zu %llx", dc_version(), gpu->card,
              cudnnGetVersion(), cublasLtGetVersion(), gpu->device.options.precision,
              gpu->device.options.workspace_limit, (unsigned long long)r->hash);
    if (gpu->excluded.count)
        dc_append(text, sizeof text, " %llx",
                  (unsigned long long)dc_hash(&gpu->excluded, sizeof gpu->excluded));
    return dc_hash(text, strlen(text));
}

static dc_algorithm search(const request *r, const dc_launch *k) {
    dc_algorithm found[MOST_TIMED] = {0};
    if (!k->device->options.timed_search) {
        offered(r, 1, found);
        return found[0];
    }
    uint64_t key = key_of(r);
    if (rebuild(r, dc_choices_find(k->device->ctx, &r->gpu->choices, key), found)) return found[0];
    dc_algorithm best = fastest(*k, found, offered(r, MOST_TIMED, found));
    /* This run takes just what a later one will find, so that both give the same bits. */
    if (!best.state || !rebuild(r, &best.choice, found)) return best;
    dc_choices_add(key, &best.choice);
    release_algorithm(&best);
    return found[0];
}

const dc_algorithm *dc_algorithm_for(const dc_launch *k, const char *kind, size_t size,
                                     const dc_algorithm_source *const *sources) {
    request r = {dc_gpu_of(k->device), k->attrs, sources,
                 dc_hash(kind, strlen(kind)) ^ dc_hash(k->attrs, size)};
    const dc_algorithm *known = dc_memo_find(&r.gpu->algorithms, &r.hash, sizeof r.hash);
    if (known) return known;
    dc_algorithm algorithm = search(&r, k);
    if (algorithm.state)
        known = dc_memo_add(k->device->ctx, &r.gpu->algorithms, &r.hash, sizeof r.hash, &algorithm,
                            sizeof algorithm, release_algorithm);
    if (!known) release_algorithm(&algorithm);
    return known;
}
