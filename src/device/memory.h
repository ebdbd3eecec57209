/* Memory that belongs to a program, and not to one of our devices. */
#ifndef DC_DEVICE_MEMORY_H
#define DC_DEVICE_MEMORY_H

#include <detc/device_memory.h>

#include "device/device.h"

/* Fails the context, naming `function`, unless the address is NULL or one that kernels on that GPU
 * can use. The GPU is current. Returns whether the context is free of errors. */
bool dc_expect_memory_on(dc_ctx *ctx, int gpu, const void *address, const char *function);
/* Work that is queued from now on waits for what a program has queued on its cudaStream_t. */
void dc_device_follow(dc_device *device, void *stream);

/* memory_cuda.c */
void dc_gpu_expect_memory(dc_ctx *ctx, int gpu, const void *address, const char *function);
void dc_gpu_follow(dc_device *device, void *stream);
void *dc_gpu_memory_new(dc_ctx *ctx, int gpu, size_t size);
void dc_gpu_memory_free(void *memory);
void dc_gpu_memory_read(dc_ctx *ctx, int gpu, const void *memory, size_t size, void *to);

#endif
