/* Sums buckets of floats over the ranks. On a GPU that is done by NCCL, on a stream of its own and
 * beside the queued work. NCCL is never captured, since each rank replays a graph of its own. */
#ifndef DC_DEVICE_REDUCER_H
#define DC_DEVICE_REDUCER_H

#include "device/device.h"
#include "ranks/ranks.h"

typedef struct dc_reducer dc_reducer;
struct dc_reducer {
    dc_device *device;
    dc_ranks *ranks; /* the device's; or NULL, which leaves nothing to add */
    /* All but `sum` are NULL where work is done at once. */
    /* Queues, or captures, the point at which a bucket is whole. */
    void (*mark)(dc_reducer *r, int bucket);
    /* Waits on the host for the last such point that was queued. */
    void (*wait_for)(dc_reducer *r, int bucket);
    /* Collective. Queues the sum, to start at that point. */
    void (*sum)(dc_reducer *r, int bucket, float *values, size_t count);
    /* Makes the device's later work wait for the sums. */
    void (*join)(dc_reducer *r);
    void (*close)(dc_reducer *r);
};

/* Collective, and without an error at the start. The caller owns the result, NULL on failure. */
dc_reducer *dc_reducer_new(dc_device *device, dc_ranks *ranks, int bucket_count);
/* Accepts NULL. */
void dc_reducer_free(dc_reducer *r);

/* Collective. Queues one sum over device->ranks, in place, in line with the device's other work. */
void dc_device_sum_over_ranks(dc_device *device, float *values, size_t count);

/* reducer_cuda.c. The result needs freeing even after an error. */
dc_reducer *dc_gpu_reducer_new(dc_device *device, dc_ranks *ranks, int bucket_count);

/* A GPU's one NCCL communicator, among device->ranks. The library is loaded when the first is made,
 * so one GPU needs none. NCCL runs its sums in the order in which they were queued, whatever their
 * streams, so that order must be the same in every rank. */

#define DC_NCCL_LIBRARY "libnccl.so.2"

/* Makes the communicator, which is collective, unless the device has it. Returns whether it has. */
bool dc_nccl_open(dc_device *device);
/* Waits for the device, and frees the communicator if there is one. */
void dc_nccl_close(dc_device *device);
/* Collective. Queues the sum, in place, on a cudaStream_t. The communicator is open. */
void dc_nccl_sum(dc_device *device, float *values, size_t count, void *stream);

#endif
