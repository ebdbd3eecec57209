/* A GPU's one NCCL communicator, among device->ranks. The library is loaded when the first is made,
 * so one GPU needs none. NCCL runs its sums in the order in which they were queued, whatever their
 * streams, so that order must be the same in every rank. */
#ifndef DC_DEVICE_NCCL_LINK_H
#define DC_DEVICE_NCCL_LINK_H

#include "device/device.h"

#define DC_NCCL_LIBRARY "libnccl.so.2"

/* Makes the communicator, which is collective, unless the device has it. Returns whether it has. */
bool dc_nccl_open(dc_device *device);
/* Waits for the device, and frees the communicator if there is one. */
void dc_nccl_close(dc_device *device);
/* Collective. Queues the sum, in place, on a cudaStream_t. The communicator is open. */
void dc_nccl_sum(dc_device *device, float *values, size_t count, void *stream);

#endif
