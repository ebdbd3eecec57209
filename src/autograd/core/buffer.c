#include "autograd/core/buffer.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_uint_fast64_t writes;

uint64_t dc_buffer_clock(void) {
    return writes;
}

/* A const buffer is one whose memory stays where it is. */
void dc_buffer_touch(const dc_buffer *buffer) {
    ((dc_buffer *)buffer)->written_at = ++writes;
}

dc_buffer dc_buffer_new(dc_device *device, dc_spec spec) {
    dc_buffer buffer = {device, spec, .data = dc_device_alloc(device, dc_spec_size(spec))};
    dc_device_fill(device, buffer.data, 0, dc_spec_size(spec));
    return buffer;
}

dc_buffer dc_buffer_part(const dc_buffer *whole, size_t offset, dc_spec spec) {
    return (dc_buffer){whole->device, spec,
                       .data = whole->data ? (char *)whole->data + offset : NULL};
}

void dc_buffer_free(dc_buffer *buffer) {
    if (buffer->data) dc_device_free(buffer->device, buffer->data, dc_spec_size(buffer->spec));
    *buffer = (dc_buffer){0};
}

static dc_status transfer(const dc_buffer *buffer, void *to, const void *from) {
    dc_device_copy(buffer->device, to, from, dc_spec_size(buffer->spec));
    return dc_device_wait(buffer->device);
}

static bool is_half(const dc_buffer *buffer) {
    return dc_dtype_size(buffer->spec.dtype) == sizeof(uint16_t);
}

dc_status dc_buffer_write(const dc_buffer *buffer, const void *values) {
    dc_buffer_touch(buffer);
    if (!is_half(buffer)) return transfer(buffer, buffer->data, values);
    int64_t count = dc_spec_count(buffer->spec);
    uint16_t *halves = dc_alloc(buffer->device->ctx, count, sizeof *halves);
    if (!halves) return dc_ctx_status(buffer->device->ctx);
    for (int64_t i = 0; i < count; i++)
        dc_store_float(halves, buffer->spec.dtype, i, ((const float *)values)[i]);
    dc_status status = transfer(buffer, buffer->data, halves);
    free(halves);
    return status;
}

dc_status dc_buffer_read(const dc_buffer *buffer, void *values) {
    if (!is_half(buffer)) return transfer(buffer, values, buffer->data);
    int64_t count = dc_spec_count(buffer->spec);
    uint16_t *halves = dc_alloc(buffer->device->ctx, count, sizeof *halves);
    if (!halves) return dc_ctx_status(buffer->device->ctx);
    dc_status status = transfer(buffer, halves, buffer->data);
    for (int64_t i = 0; i < count; i++)
        ((float *)values)[i] = dc_load_float(halves, buffer->spec.dtype, i);
    free(halves);
    return status;
}
