#include "device/reducer.h"

#include <stdlib.h>

void dc_device_sum_over_ranks(dc_device *device, float *values, size_t count) {
    if (!dc_is_gpu(device)) dc_ranks_sum(device->ranks, values, count);
#ifdef DC_WITH_CUDA
    if (dc_is_gpu(device) && device->ranks && dc_nccl_open(device))
        dc_nccl_sum(device, values, count, device->stream);
#endif
}

static void sum_on_host(dc_reducer *r, int bucket, float *values, size_t count) {
    (void)bucket;
    dc_ranks_sum(r->ranks, values, count);
}

static dc_reducer *start(dc_device *device, dc_ranks *ranks, int bucket_count) {
#ifdef DC_WITH_CUDA
    if (dc_is_gpu(device)) return dc_gpu_reducer_new(device, ranks, bucket_count);
#endif
    (void)bucket_count;
    dc_reducer *r = dc_alloc(device->ctx, 1, sizeof *r);
    if (r) *r = (dc_reducer){device, ranks, .sum = sum_on_host};
    return r;
}

dc_reducer *dc_reducer_new(dc_device *device, dc_ranks *ranks, int bucket_count) {
    dc_reducer *r = start(device, ranks, bucket_count);
    dc_ranks_abandon_on_error(device->ctx, ranks);
    if (dc_ok(device->ctx)) return r;
    dc_reducer_free(r);
    return NULL;
}

void dc_reducer_free(dc_reducer *r) {
    if (r && r->close) r->close(r);
    free(r);
}
