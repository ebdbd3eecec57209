/* What a kernel's launcher is given. */
#ifndef DC_AUTOGRAD_CORE_LAUNCH_H
#define DC_AUTOGRAD_CORE_LAUNCH_H

#include "autograd/core/spec.h"
#include "device/device.h"

enum { DC_MAX_INPUTS = 16, DC_MAX_OUTPUTS = 16 };

/* A launcher queues work on the device and returns. It never allocates, waits or reads device
 * memory from the host, since on a GPU it is called once, to be captured in a graph. Outputs and
 * scratch memory start with arbitrary content. */
typedef struct dc_launch {
    dc_device *device;
    const void *in[DC_MAX_INPUTS]; /* NULL for an optional input that is absent */
    void *out[DC_MAX_OUTPUTS];
    dc_spec in_spec[DC_MAX_INPUTS], out_spec[DC_MAX_OUTPUTS];
    int64_t count; /* elements of out[0] */
    const void *attrs;
    void *scratch;        /* as many bytes as the op's `prepare` asked for */
    const void *prepared; /* whatever `prepare` left here */
} dc_launch;

#define DC_ATTRS_AS(type, k) (*(const type *)(k)->attrs)

/* Declares the two launchers of an op: name_cpu and name_cuda. */
#define DC_DECLARE_KERNELS(name)                                                                   \
    DC_BEGIN_C void name##_cpu(const dc_launch *k);                                                \
    void name##_cuda(const dc_launch *k);                                                          \
    DC_END_C struct dc_kernels_declared

#endif
