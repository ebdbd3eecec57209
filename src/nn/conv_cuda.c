/* Chooses a routine for each convolution problem, once for the device. */
#include <math.h>

#include "base/text.h"
#include "nn/routine.h"

enum { MOST_TIMED = 6 };

/* In order of preference: the first that offers anything is used. */
static const dc_routine_library *const libraries[] = {&dc_cublas_routines, &dc_cudnn_routines,
                                                      &dc_cudnn_unfused_routines};

static void release_routine(void *routine) {
    const dc_routine *r = routine;
    if (r->state) r->release(r->state);
}

static int offered(dc_gpu *gpu, const dc_conv_problem *p, int most, dc_routine *out) {
    int count = 0;
    for (int library = 0; library < DC_COUNT(libraries) && !count; library++) {
        count = libraries[library]->offer(gpu, p, most, out);
        for (int i = 0; i < count; i++) out[i].choice.library = library;
    }
    return count;
}

static bool rebuild(dc_gpu *gpu, const dc_conv_problem *p, const dc_choice *choice,
                    dc_routine *out) {
    return choice && choice->library < DC_COUNT(libraries) &&
           libraries[choice->library]->rebuild(gpu, p, choice, out);
}

typedef struct {
    const dc_routine *routine;
    const dc_launch *launch;
} trial;

static void queue_trial(void *user) {
    const trial *t = user;
    t->routine->run(t->routine->state, t->launch, true);
}

static double time_routine(const dc_routine *routine, const dc_launch *k) {
    bool runs = dc_ok(k->device->ctx) && routine->run(routine->state, k, false);
    return runs ? dc_gpu_time(k->device, queue_trial, &(trial){routine, k}) : INFINITY;
}

/* Points the launch at operands in `memory`, if that is given. Returns the bytes they take. */
static size_t place_operands(dc_launch *k, char *memory) {
    size_t used = DC_ROUND_UP(dc_spec_size(k->out_spec[0]), DC_ALIGNMENT);
    k->out[0] = memory;
    for (int i = 0; i <= DC_CONV_BIAS; i++) {
        if (!k->in_spec[i].rank) continue;
        k->in[i] = memory ? memory + used : NULL;
        used += DC_ROUND_UP(dc_spec_size(k->in_spec[i]), DC_ALIGNMENT);
    }
    return used;
}

/* Releases the others. The trials run in the arena, which holds nothing between plans' runs. */
static dc_routine fastest(dc_launch k, dc_routine *candidates, int count) {
    dc_device *device = k.device;
    size_t operands = place_operands(&k, NULL), workspace = 0;
    for (int i = 0; i < count; i++) workspace = DC_MAX(workspace, candidates[i].workspace);
    if (dc_device_reserve_arena(device, operands + workspace) == DC_OK) {
        dc_device_fill(device, device->arena, 0x3C, operands); /* about 0.01 in either float type */
        place_operands(&k, device->arena);
        k.scratch = device->arena + operands;
    }
    dc_routine best = {0};
    double best_time = INFINITY;
    for (int i = 0; i < count; i++) {
        double time = time_routine(&candidates[i], &k);
        release_routine(time < best_time ? &best : &candidates[i]);
        if (time < best_time) best = candidates[i];
        best_time = fmin(best_time, time);
    }
    return best;
}

/* Covers all that the libraries' lists depend on, so a stale choice is never found. */
static uint64_t key_of(const dc_gpu *gpu, const dc_conv_problem *p) {
    char text[512] = "";
    dc_append(text, sizeof text, "%s %s %zu %zu %d %zu %llx", dc_version(), gpu->card,
              cudnnGetVersion(), cublasLtGetVersion(), gpu->device.options.precision,
              gpu->device.options.workspace_limit, (unsigned long long)dc_hash(p, sizeof *p));
    if (gpu->excluded.count)
        dc_append(text, sizeof text, " %llx",
                  (unsigned long long)dc_hash(&gpu->excluded, sizeof gpu->excluded));
    return dc_hash(text, strlen(text));
}

static dc_routine search(const dc_launch *k) {
    dc_gpu *gpu = dc_gpu_of(k->device);
    const dc_conv_problem *p = k->attrs;
    dc_routine routines[MOST_TIMED] = {0};
    if (!k->device->options.timed_search) {
        offered(gpu, p, 1, routines);
        return routines[0];
    }
    uint64_t key = key_of(gpu, p);
    if (rebuild(gpu, p, dc_choices_find(k->device->ctx, &gpu->choices, key), routines))
        return routines[0];
    dc_routine best = fastest(*k, routines, offered(gpu, p, MOST_TIMED, routines));
    /* This run takes just what a later one will find, so that both give the same bits. */
    if (!best.state || !rebuild(gpu, p, &best.choice, routines)) return best;
    dc_choices_add(key, &best.choice);
    release_routine(&best);
    return routines[0];
}

size_t dc_conv_prepare_cuda(dc_launch *k) {
    dc_device *device = k->device;
    dc_memo *routines = &dc_gpu_of(device)->routines;
    const dc_conv_problem *p = k->attrs;
    const dc_routine *known = dc_memo_find(routines, p, sizeof *p);
    if (!known) {
        dc_routine routine = search(k);
        if (routine.state)
            known = dc_memo_add(device->ctx, routines, p, sizeof *p, &routine, sizeof routine,
                                release_routine);
        else
            dc_fail(
                device->ctx, DC_ERR_DEVICE,
                "%s: cuDNN and cuBLASLt have no %s kernel for a %dx%d convolution from %d to %d "
                "channels within gpu.workspace_limit_mib%s",
                device->name, dc_precision_names[device->options.precision], p->kernel_height,
                p->kernel_width, p->in, p->out,
                dc_gpu_of(device)->excluded.count
                    ? ", but for excluded engines (" DC_EXCLUDE_ENGINES ")"
                    : "");
        if (!known) release_routine(&routine);
    }
    k->prepared = known;
    return known ? known->workspace : 0;
}

void dc_conv_cuda(const dc_launch *k) {
    const dc_routine *routine = k->prepared;
    routine->run(routine->state, k, true);
}
