#include <stdlib.h>

#include "autograd/core/op.h"
#include "autograd/plan/transfer.h"
#include "autograd/plan/transfer_kernels.h"
#include "device/backend.h"

enum { SLOTS = 3, MOST_JOINED_BYTES = 64 << 10, WORTH_TWO_COPIES = 256 << 10 };

struct dc_feed {
    dc_device *device;
    size_t size;
    char *memory;
    /* SLOTS copies in pinned memory, and as many on the device, where they arrive while an earlier
     * step still reads `memory`. Both are NULL where the host writes `memory` itself. */
    char *staging, *landing;
    void *sent[SLOTS];
    int slot, count;
    bool has_begun; /* to send this slot */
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

size_t dc_feed_fill(dc_feed *feed, const void *bytes, size_t size) {
    dc_device *device = feed->device;
    const int last = feed->count - 1;
    char *to = dc_feed_next(feed, last);
    feed->has_begun = feed->staging && size >= WORTH_TWO_COPIES && device->backend->is_idle(device);
    const size_t rest = feed->has_begun ? DC_ROUND_UP(size / 3, DC_ALIGNMENT) : size;
    if (feed->has_begun) {
        memcpy(to + rest, (const char *)bytes + rest, size - rest);
        dc_device_copy(device, (char *)feed->buffers[last].data + rest, to + rest, size - rest);
    }
    memcpy(to, bytes, rest);
    return rest;
}

void dc_feed_send(dc_feed *feed, size_t last_size) {
    dc_device *device = feed->device;
    if (!feed->staging) return;
    size_t size = offset_of(feed, feed->count - 1) + last_size;
    const char *from = dc_feed_next(feed, 0);
    if (!feed->has_begun && !device->backend->is_idle(device)) {
        char *landing = feed->landing + feed->slot * feed->size;
        device->backend->upload(device, landing, from, size);
        from = landing;
    }
    dc_device_copy(device, feed->memory, from, size);
    device->backend->mark(device, &feed->sent[feed->slot]);
    feed->slot = (feed->slot + 1) % SLOTS;
    feed->has_begun = false;
    if (feed->sent[feed->slot]) device->backend->wait_for(device, feed->sent[feed->slot]);
}

static size_t room_for(const dc_tensor *x) {
    return DC_ROUND_UP(dc_spec_size(x->spec), DC_JOINED_MULTIPLE * sizeof(uint32_t));
}

DC_DEFINE_EACH(dc_join_words, dc_join_attrs);

/* A GPU writes a few small tensors to pinned memory sooner with one kernel than with a copy each.
 * Returns false, having queued nothing, for any others. */
static bool join(const dc_download *d, dc_tensor *const *x, int count, size_t size) {
    static const dc_op op = {.name = "join_words", DC_KERNELS(dc_join_words)};
    if (count > DC_MOST_JOINED || size > MOST_JOINED_BYTES) return false;
    dc_join_attrs a = {0};
    dc_launch k = {d->device, .out = {d->memory}, .attrs = &a};
    for (int i = 0; i < count; i++) {
        if (dc_spec_size(x[i]->spec) % sizeof(uint32_t)) return false;
        k.in[i] = x[i]->storage->data;
        a.words[i] = (int)(dc_spec_size(x[i]->spec) / sizeof(uint32_t));
        k.count += DC_ROUND_UP(a.words[i], DC_JOINED_MULTIPLE);
    }
    if (k.count) dc_launch_op(&op, &k);
    return true;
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
    const bool is_joined = join(d, x, count, size);
    char *to = d->memory;
    for (int i = 0; i < count; to += room_for(x[i++])) {
        values[i] = to;
        if (!is_joined) dc_device_copy(device, to, x[i]->storage->data, dc_spec_size(x[i]->spec));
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
