/* A device is the CPU or one GPU: its memory, and one queue of work. One thread uses it at a time.
 * Calls report failure through the device's context, and do nothing once that holds an error. */
#ifndef DC_DEVICE_DEVICE_H
#define DC_DEVICE_DEVICE_H

#include <detc/ranks.h>
#include <detc/tensor.h>

#include "base/context.h"

DC_BEGIN_C

enum { DC_ALIGNMENT = 256 };

extern const char *const dc_precision_names[]; /* by dc_precision, then NULL */

typedef struct {
    int gpu;                 /* an index, or DC_CPU */
    dc_precision precision;  /* for GPUs, see dc_card_precision */
    bool emulates_precision; /* or the CPU takes fp32, whatever is asked */
    bool timed_search;   /* time the libraries' algorithms, rather than take their first choice */
    bool library_convs;  /* leave convolutions and products to the libraries, though ours are faster
                          */
    size_t memory_limit; /* bytes; 0 for all there is */
    size_t workspace_limit; /* bytes for any one convolution or product; 0 for the default */
    size_t graph_limit;     /* bytes for the graphs of one kind of step, over all image sizes */
    /* Threads that are not ours may use the GPU. A capture that one spoils is then no error. */
    bool hosted;
    /* Other queues keep the GPU busy, so a kernel should take little of it rather than end soon.
     * That changes no bit of inference. */
    bool pooled;
} dc_device_options;

/* Is told the time of each op that a plan runs. */
typedef struct {
    void (*add)(void *user, const char *op, double seconds);
    void *user;
} dc_profiler;

/* Encloses our work on a host program's thread. CUDA calls go to the GPU that is current there, so
 * entering makes `gpu` current, unless that is DC_CPU. Leaving puts back the GPU that the host had,
 * and the host's OpenMP thread count, which OpenBLAS lowers to the most that it was built for. */
typedef struct {
    int gpu, threads;
    void *before;
} dc_device_scope;

/* Bad data that a kernel has met. It fills this in, and the host words the error when it next
 * waits. The first stays until then. */
typedef struct dc_fault {
    int32_t kind; /* 0 while there is none */
    int32_t numbers[11];
    const char *op;
    void (*report)(dc_ctx *ctx, const struct dc_fault *fault);
} dc_fault;

struct dc_device {
    dc_ctx *ctx;
    const struct dc_backend *backend;
    dc_device_options options;
    char name[128];
    int channel_multiple; /* kernels want feature maps whose channels are a multiple of this */
    int processors;       /* a GPU's multiprocessors, or the CPU's threads */
    int architecture;     /* of the code that a GPU runs, as 75 for sm_75; 0 on the CPU */
    bool is_hopper;       /* of compute capability 9.0, which has convolution kernels of its own */
    size_t allocated, peak;
    char *arena; /* where plans take turns to keep their tensors */
    size_t arena_size;
    const dc_tape *arena_user;  /* whose results it holds, or NULL */
    struct dc_derived *derived; /* a list of the weights that its plans have derived */
    void *stream;               /* a GPU's cudaStream_t */
    dc_fault *fault;            /* a GPU's, once dc_device_expect_faults has been called */
    dc_profiler profiler;       /* the owner sets it, or leaves it zero */
    dc_ranks *ranks;            /* borrowed; NULL for a process that is alone */
    struct dc_nccl *nccl;       /* among those ranks' GPUs, from its first use */
    dc_device_scope scope;      /* between dc_device_enter and dc_device_leave */
};

/* The caller owns *out, which is NULL on failure. */
DC_MUST_CHECK dc_status dc_device_open(dc_ctx *ctx, dc_device **out, dc_device_options options);

dc_device_scope dc_device_scope_enter(int gpu);
void dc_device_scope_leave(dc_device_scope scope);

static inline bool dc_is_gpu(const dc_device *device) {
    return device->options.gpu != DC_CPU;
}

static inline bool dc_uses_hopper_kernels(const dc_device *device) {
    return device->is_hopper && !device->options.library_convs;
}

/* Uninitialised and aligned to DC_ALIGNMENT, or NULL with an error. */
void *dc_device_alloc(dc_device *device, size_t size);
/* Waits for queued work. Accepts NULL, and works after an error. */
void dc_device_free(dc_device *device, void *memory, size_t size);
/* Makes the arena at least this large. Growing it moves it, and loses what it held. */
dc_status dc_device_reserve_arena(dc_device *device, size_t size);

/* Gives a GPU its `fault`, in host memory that kernels can write. */
void dc_device_expect_faults(dc_device *device);

/* Both are queued. Either side of a copy may be host memory, which is in use until a wait. */
void dc_device_fill(dc_device *device, void *memory, int byte, size_t size);
void dc_device_copy(dc_device *device, void *to, const void *from, size_t size);

DC_END_C
#endif
