/* Timing work on a GPU. It is captured with events in between and replayed, which leaves out the
 * host's time to launch it: for small kernels that is most of the time. */
#include <math.h>
#include <stdlib.h>

#include "device/gpu.h"

typedef struct {
    dc_device *device;
    const dc_schedule *schedule;
    cudaEvent_t *marks; /* one before each step, and one after the last */
} marked_work;

static void queue_marked(void *user, int only_step) {
    const marked_work *work = user;
    (void)only_step;
    for (int i = 0; i <= work->schedule->count; i++) {
        dc_cuda_ok(
            work->device,
            cudaEventRecordWithFlags(work->marks[i], work->device->stream, cudaEventRecordExternal),
            "timing");
        if (i < work->schedule->count) work->schedule->queue(work->schedule->user, i);
    }
}

void dc_gpu_profile(dc_device *device, const dc_schedule *schedule, double *seconds) {
    int count = schedule->count;
    marked_work work = {device, schedule, dc_alloc(device->ctx, count + 1, sizeof(cudaEvent_t))};
    if (!work.marks) return;
    for (int i = 0; i <= count; i++) dc_cuda_ok(device, cudaEventCreate(&work.marks[i]), "timing");
    dc_schedule in_order = {1, (int[]){0, 0}, NULL, queue_marked, &work, NULL};
    void *graph = dc_ok(device->ctx) ? dc_gpu_capture(device, &in_order) : NULL;
    if (graph) {
        dc_gpu_replay(device, graph);
        dc_device_wait(device);
        dc_gpu_release_graph(graph);
    }
    for (int i = 0; i < count && dc_ok(device->ctx); i++) {
        float milliseconds = 0;
        dc_cuda_ok(device, cudaEventElapsedTime(&milliseconds, work.marks[i], work.marks[i + 1]),
                   "timing");
        seconds[i] = 1e-3 * milliseconds;
    }
    for (int i = 0; i <= count; i++)
        if (work.marks[i]) cudaEventDestroy(work.marks[i]);
    free(work.marks);
}

enum { WARM_UP, TIMED, STAGES, TIMED_CALLS = 3 };

typedef struct {
    void (*queue)(void *user);
    void *user;
} repeated_work;

static void queue_stage(void *user, int stage) {
    const repeated_work *work = user;
    for (int i = 0; i < (stage == TIMED ? TIMED_CALLS : 1); i++) work->queue(work->user);
}

double dc_gpu_time(dc_device *device, void (*queue)(void *user), void *user) {
    repeated_work work = {queue, user};
    double seconds[STAGES] = {INFINITY, INFINITY};
    dc_gpu_profile(device, &(dc_schedule){.count = STAGES, .queue = queue_stage, .user = &work},
                   seconds);
    return seconds[TIMED] / TIMED_CALLS;
}
