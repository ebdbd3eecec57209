#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/system.h"
#include "device/backend.h"
#include "device/device.h"

void openblas_set_num_threads(int count); /* not in every cblas.h */

static void open_cpu(dc_device *device) {
#ifdef DC_SERIAL_BLAS
    openblas_set_num_threads(1);
#endif
    device->processors = omp_get_max_threads();
    snprintf(device->name, sizeof device->name, "the CPU (%d thread%s)", device->processors,
             device->processors == 1 ? "" : "s");
    if (!device->options.emulates_precision) device->options.precision = DC_PRECISION_FP32;
    device->options.memory_limit = 0;
    device->channel_multiple = 4;
}

static void *alloc(dc_device *device, size_t size) {
    (void)device;
    return dc_aligned_alloc(DC_ALIGNMENT, size);
}

static void release(dc_device *device, void *memory) {
    (void)device;
    dc_aligned_free(memory);
}

static void fill(dc_device *device, void *memory, int byte, size_t size) {
    (void)device;
    memset(memory, byte, size);
}

static void copy(dc_device *device, void *to, const void *from, size_t size) {
    (void)device;
    memcpy(to, from, size);
}

static void profile(dc_device *device, const dc_schedule *schedule, double *seconds) {
    (void)device;
    for (int step = 0; step < schedule->count; step++) {
        double start = dc_seconds();
        schedule->queue(schedule->user, step);
        seconds[step] = dc_seconds() - start;
    }
}

const dc_backend dc_cpu_backend = {
    .size = sizeof(dc_device),
    .open = open_cpu,
    .alloc = alloc,
    .release = release,
    .fill = fill,
    .copy = copy,
    .profile = profile,
};
