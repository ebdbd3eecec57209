/* A buffer is device memory that outlasts tapes and plans: a weight, optimiser state, an input. */
#ifndef DC_AUTOGRAD_CORE_BUFFER_H
#define DC_AUTOGRAD_CORE_BUFFER_H

#include "autograd/core/spec.h"
#include "device/device.h"

typedef struct {
    dc_device *device;
    dc_spec spec;
    void *data;
    uint64_t written_at; /* by dc_buffer_clock */
    bool is_weight;      /* it is seldom written, and never without dc_buffer_touch */
} dc_buffer;

/* Filled with zeros; `data` is NULL after an error. */
dc_buffer dc_buffer_new(dc_device *device, dc_spec spec);
/* Some of a buffer's memory, which that still owns. Without memory it has none either. */
dc_buffer dc_buffer_part(const dc_buffer *whole, size_t offset, dc_spec spec);
/* Accepts a zeroed struct, and leaves one. */
void dc_buffer_free(dc_buffer *buffer);

/* Counts the writes to all buffers, so that a gradient can tell that its op saw other values. */
uint64_t dc_buffer_clock(void);
void dc_buffer_touch(const dc_buffer *buffer);

/* Both wait. On the host, the values of every float type are floats. */
dc_status dc_buffer_write(const dc_buffer *buffer, const void *values);
dc_status dc_buffer_read(const dc_buffer *buffer, void *values);

#endif
