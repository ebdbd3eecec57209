#include "autograd/download.h"

#include <stdlib.h>

#include "device/backend.h"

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
