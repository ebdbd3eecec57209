#include "device/gpu.h"
#include "device/memory.h"

static bool succeeded(dc_ctx *ctx, int gpu, cudaError_t status, const char *what) {
    if (status == cudaSuccess) return true;
    cudaGetLastError(); /* or it would be blamed on the next kernel */
    dc_fail(ctx, status == cudaErrorMemoryAllocation ? DC_ERR_MEMORY : DC_ERR_DEVICE,
            "GPU %d: %s failed: %s", gpu, what, cudaGetErrorString(status));
    return false;
}

void dc_gpu_expect_memory(dc_ctx *ctx, int gpu, const void *address, const char *function) {
    struct cudaPointerAttributes where;
    if (!succeeded(ctx, gpu, cudaPointerGetAttributes(&where, address), "looking up an address") ||
        where.type == cudaMemoryTypeManaged)
        return;
    if (where.type != cudaMemoryTypeDevice)
        dc_fail(ctx, DC_ERR_USAGE, "%s: an address is not in the memory of GPU %d", function, gpu);
    else if (where.device != gpu)
        dc_fail(ctx, DC_ERR_USAGE, "%s: the memory is on GPU %d, and must be on GPU %d", function,
                where.device, gpu);
}

void dc_gpu_follow(dc_device *device, void *stream) {
    cudaEvent_t event = dc_gpu_of(device)->uploaded;
    cudaError_t status = cudaEventRecord(event, stream);
    if (status == cudaSuccess) status = cudaStreamWaitEvent(device->stream, event, 0);
    dc_cuda_ok(device, status, "waiting for the program's stream");
}

void *dc_gpu_memory_new(dc_ctx *ctx, int gpu, size_t size) {
    void *memory = NULL;
    cudaError_t status = cudaSetDevice(gpu);
    if (status == cudaSuccess) status = cudaMalloc(&memory, size);
    return succeeded(ctx, gpu, status, "allocating memory") ? memory : NULL;
}

/* cudaFree does not promise to wait, and another library's kernels may still read the memory. */
void dc_gpu_memory_free(void *memory) {
    dc_gpu_hold_captures();
    cudaDeviceSynchronize();
    cudaFree(memory);
    dc_gpu_allow_captures();
}

void dc_gpu_memory_read(dc_ctx *ctx, int gpu, const void *memory, size_t size, void *to) {
    succeeded(ctx, gpu, cudaMemcpy(to, memory, size, cudaMemcpyDeviceToHost), "copying memory");
}
