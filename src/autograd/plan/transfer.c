#include <stdlib.h>

#include "autograd/plan/transfer.h"
#include "device/backend.h"

enum { SLOTS = 3 };

struct dc_feed {
    dc_device *device;
    size_t size;
    char *memory;
    /* SLOTS copies in pinned memory, and as many on the device, where they arrive while an earlier
     * step still reads `memory`. Both are NULL where the host writes `memory` itself. */
    char *staging, *landing;
    void *sent[SLOTS];
    int slot, count;
    dc_buffer buffers[];
};

static size_t aligned_size(dc_spec spec) {
    return DC_ROUND_UP(dc_spec_size(spec), DC_ALIGNMENT);
}

dc_feed *dc_feed_new(dc_device *device, const dc_spec *specs, int count) {
    dc_feed *feed = dc_alloc(device->ctx, 1, sizeof *feed + count * sizeof(dc_buffer));
    if (!feed) return NULL;
    feed->device = device;
    feed->count = count;
    for (int i = 0; i < count; i++) feed->size += aligned_size(specs[i]);
    feed->memory = dc_device_alloc(device, feed->size);
    if (device->backend->upload) feed->landing = dc_device_alloc(device, SLOTS * feed->size);
    if (feed->landing) feed->staging = device->backend->alloc_pinned(device, SLOTS * feed->size);
    if (!dc_ok(device->ctx)) {
        dc_feed_free(feed);
        return NULL;
    }
    char *data = feed->memory;
    for (int i = 0; i < count; data += aligned_size(specs[i++]))
        feed->buffers[i] = (dc_buffer){device, specs[i], .data = data};
    return feed;
}

void dc_feed_free(dc_feed *feed) {
    if (!feed) return;
    dc_device_free(feed->device, feed->memory, feed->size);
    dc_device_free(feed->device, feed->landing, SLOTS * feed->size);
    for (int i = 0; i < SLOTS; i++)
        if (feed->sent[i]) feed->device->backend->release_marker(feed->sent[i]);
    if (feed->staging) feed->device->backend->release_pinned(feed->staging);
    free(feed);
}

const dc_buffer *dc_feed_buffer(const dc_feed *feed, int index) {
    return &feed->buffers[index];
}

static size_t offset_of(const dc_feed *feed, int index) {
    return (size_t)((char *)feed->buffers[index].data - feed->memory);
}

void *dc_feed_next(dc_feed *feed, int index) {
    return (feed->staging ? feed->staging + feed->slot * feed->size : feed->memory) +
           offset_of(feed, index);
}

void dc_feed_send(dc_feed *feed, size_t last_size) {
    dc_device *device = feed->device;
    if (!feed->staging) return;
    size_t size = offset_of(feed, feed->count - 1) + last_size;
    char *landing = feed->landing + feed->slot * feed->size;
    device->backend->upload(device, landing, dc_feed_next(feed, 0), size);
    dc_device_copy(device, feed->memory, landing, size);
    device->backend->mark(device, &feed->sent[feed->slot]);
    feed->slot = (feed->slot + 1) % SLOTS;
    if (feed->sent[feed->slot]) device->backend->wait_for(device, feed->sent[feed->slot]);
}

static size_t room_for(const dc_tensor *x) {
    return DC_ROUND_UP(dc_spec_size(x->spec), 16);
}

void dc_download_start(dc_download *d, dc_tensor *const *x, int count, const void **values) {
    dc_device *device = d->device;
    size_t size = 0;
    for (int i = 0; i < count; i++) size += room_for(x[i]);
    if (size > d->size && dc_ok(device->ctx)) {
        dc_download_release(d);
        d->memory = device->backend->alloc_pinned ? device->backend->alloc_pinned(device, size)
                                                  : dc_alloc(device->ctx, size, 1);
        d->size = d->memory ? size : 0;
    }
    if (!dc_ok(device->ctx)) return;
    char *to = d->memory;
    for (int i = 0; i < count; to += room_for(x[i++])) {
        values[i] = to;
        dc_device_copy(device, to, x[i]->storage->data, dc_spec_size(x[i]->spec));
    }
    if (device->backend->mark) device->backend->mark(device, &d->marker);
}

dc_status dc_download_wait(dc_download *d) {
    if (d->marker) d->device->backend->wait_for(d->device, d->marker);
    return dc_ctx_status(d->device->ctx);
}

void dc_download_release(dc_download *d) {
    const dc_backend *backend = d->device->backend;
    dc_download_wait(d);
    if (d->marker) backend->release_marker(d->marker);
    if (d->memory) (backend->release_pinned ? backend->release_pinned : free)(d->memory);
    *d = (dc_download){.device = d->device};
}
