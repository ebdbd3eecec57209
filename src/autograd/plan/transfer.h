/* Buffers that the host refills before each step. They lie side by side, so that one copy sends
 * them all, and the host writes a later step's values while the device works on an earlier one. */
#ifndef DC_AUTOGRAD_PLAN_TRANSFER_H
#define DC_AUTOGRAD_PLAN_TRANSFER_H

#include "autograd/core/buffer.h"
#include "autograd/core/tape.h"

typedef struct dc_feed dc_feed;

/* The caller owns the result, which is NULL on failure. */
dc_feed *dc_feed_new(dc_device *device, const dc_spec *specs, int count);
/* Accepts NULL. */
void dc_feed_free(dc_feed *feed);

const dc_buffer *dc_feed_buffer(const dc_feed *feed, int index);
/* Where to write a buffer's next values. It holds stale ones. */
void *dc_feed_next(dc_feed *feed, int index);
/* Writes the last buffer's next values. A device that is idle gets the later part at once, which
 * then travels while the rest is written. Returns the `last_size` that is left to send. */
size_t dc_feed_fill(dc_feed *feed, const void *bytes, size_t size);
/* Queues the copy, with only the first `last_size` bytes of the last buffer. It waits only when
 * the device has fallen several steps behind. */
void dc_feed_send(dc_feed *feed, size_t last_size);

/* Copies tensors to the host behind the work that is queued, so that the host can queue more. */

/* A zeroed value with a device is ready, and can be used again and again. */
typedef struct {
    dc_device *device;
    char *memory;
    size_t size;
    void *marker;
} dc_download;

/* Queues the copying of kept tensors, and sets values[i] to where x[i] will be, as it lies. */
void dc_download_start(dc_download *d, dc_tensor *const *x, int count, const void **values);
dc_status dc_download_wait(dc_download *d);
void dc_download_release(dc_download *d);

#endif
