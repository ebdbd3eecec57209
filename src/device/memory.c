#include "device/memory.h"

#include <stdlib.h>
#include <string.h>

#ifdef DC_WITH_CUDA
#define ON_GPU(ctx, call) call
#else
#define ON_GPU(ctx, call) dc_fail(ctx, DC_ERR_DEVICE, "this detc was built without CUDA")
#endif

bool dc_expect_memory_on(dc_ctx *ctx, int gpu, const void *address, const char *function) {
    (void)function;
    if (address && gpu != DC_CPU) ON_GPU(ctx, dc_gpu_expect_memory(ctx, gpu, address, function));
    return dc_ok(ctx);
}

void dc_device_follow(dc_device *device, void *stream) {
    (void)stream;
    if (dc_is_gpu(device) && dc_ok(device->ctx)) ON_GPU(device->ctx, dc_gpu_follow(device, stream));
}

void *dc_memory_new(dc_ctx *ctx, int gpu, size_t size) {
    if (!ctx || !dc_ok(ctx)) return NULL;
    if (gpu == DC_CPU) return dc_alloc(ctx, DC_MAX(size, 1), 1);
    void *memory = NULL;
    dc_device_scope scope = dc_device_scope_enter(gpu);
    ON_GPU(ctx, memory = dc_gpu_memory_new(ctx, gpu, DC_MAX(size, 1)));
    dc_device_scope_leave(scope);
    return memory;
}

void dc_memory_free(int gpu, void *memory) {
    if (gpu == DC_CPU || !memory) {
        free(memory);
        return;
    }
    dc_device_scope scope = dc_device_scope_enter(gpu);
    ON_GPU(NULL, dc_gpu_memory_free(memory));
    dc_device_scope_leave(scope);
}

dc_status dc_memory_read(dc_ctx *ctx, int gpu, const void *memory, size_t size, void *to) {
    if (!ctx) return DC_ERR_USAGE;
    if (!size || !dc_ok(ctx)) return dc_ctx_status(ctx);
    if (!memory || !to)
        return dc_fail(ctx, DC_ERR_USAGE, "%s: `%s` is NULL", __func__, to ? "memory" : "to");
    dc_device_scope scope = dc_device_scope_enter(gpu);
    if (gpu == DC_CPU)
        memcpy(to, memory, size);
    else if (dc_expect_memory_on(ctx, gpu, memory, __func__))
        ON_GPU(ctx, dc_gpu_memory_read(ctx, gpu, memory, size, to));
    dc_device_scope_leave(scope);
    return dc_ctx_status(ctx);
}
