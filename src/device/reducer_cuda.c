#include "device/gpu.h"
#include "device/reducer.h"

typedef struct {
    dc_reducer reducer;
    cudaStream_t stream;
    int bucket_count;
    cudaEvent_t events[]; /* each bucket's, and then the end of the sums */
} gpu_reducer;

/* In a graph, an external event becomes a node, for which other streams can wait once the graph has
 * been launched. Outside a capture, that flag is an error. */
static void mark(dc_reducer *r, int bucket) {
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t status = cudaStreamIsCapturing(r->device->stream, &capture);
    unsigned flags =
        capture == cudaStreamCaptureStatusNone ? cudaEventRecordDefault : cudaEventRecordExternal;
    if (status == cudaSuccess)
        status =
            cudaEventRecordWithFlags(((gpu_reducer *)r)->events[bucket], r->device->stream, flags);
    dc_cuda_ok(r->device, status, "marking a bucket");
}

static void wait_for(dc_reducer *r, int bucket) {
    r->device->backend->wait_for(r->device, ((gpu_reducer *)r)->events[bucket]);
}

static void sum(dc_reducer *r, int bucket, float *values, size_t count) {
    gpu_reducer *g = (gpu_reducer *)r;
    if (dc_cuda_ok(r->device, cudaStreamWaitEvent(g->stream, g->events[bucket], 0),
                   "waiting for a bucket") &&
        r->ranks)
        dc_nccl_sum(r->device, values, count, g->stream);
}

static void join(dc_reducer *r) {
    gpu_reducer *g = (gpu_reducer *)r;
    cudaEvent_t summed = g->events[g->bucket_count];
    cudaError_t status = cudaEventRecord(summed, g->stream);
    if (status == cudaSuccess) status = cudaStreamWaitEvent(r->device->stream, summed, 0);
    dc_cuda_ok(r->device, status, "waiting for the sums");
}

static void close_all(dc_reducer *r) {
    gpu_reducer *g = (gpu_reducer *)r;
    cudaStreamSynchronize(r->device->stream); /* which has joined ours */
    for (int i = 0; i <= g->bucket_count; i++)
        if (g->events[i]) cudaEventDestroy(g->events[i]);
    if (g->stream) cudaStreamDestroy(g->stream);
}

dc_reducer *dc_gpu_reducer_new(dc_device *device, dc_ranks *ranks, int bucket_count) {
    gpu_reducer *g = dc_alloc(device->ctx, 1, sizeof *g + (bucket_count + 1) * sizeof(cudaEvent_t));
    if (!g) return NULL;
    g->reducer = (dc_reducer){device, ranks, mark, wait_for, sum, join, close_all};
    g->bucket_count = bucket_count;
    /* The sums go first, or they would queue behind the backward pass that they are to overlap. */
    int lowest = 0, highest = 0;
    cudaError_t status = cudaDeviceGetStreamPriorityRange(&lowest, &highest);
    if (status == cudaSuccess)
        status = cudaStreamCreateWithPriority(&g->stream, cudaStreamNonBlocking, highest);
    for (int i = 0; i <= bucket_count && status == cudaSuccess; i++)
        status = cudaEventCreateWithFlags(&g->events[i], cudaEventDisableTiming);
    dc_cuda_ok(device, status, "creating a stream and its events");
    if (ranks) dc_nccl_open(device);
    return &g->reducer;
}
