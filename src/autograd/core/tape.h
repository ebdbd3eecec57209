/* The tape and its tensors, as the library sees them. detc/tensor.h says how they work. */
#ifndef DC_AUTOGRAD_CORE_TAPE_H
#define DC_AUTOGRAD_CORE_TAPE_H

#include <detc/ops.h>

#include "autograd/core/buffer.h"

/* What makes a tensor [capacity,C] sparse. All zeros for any other. */
typedef struct {
    struct dc_sites *sites; /* see nn/sparse/sites.h */
    dc_tensor *count;       /* int32 [1]: the rows in use, which are the first */
} dc_sparsity;

struct dc_tensor {
    dc_spec spec;
    bool needs_grad;
    bool is_constant;         /* as from dc_constant: it promotes no other float */
    const char *label;        /* or NULL; see dc_label */
    int classes;              /* for dc_labels */
    const dc_buffer *compute; /* or NULL: a parameter's values in dc_compute_dtype, kept current */
    dc_sparsity sparse;
    /* The rest belongs to the engine. */
    bool kept;
    int id;                      /* among the tape's tensors */
    dc_tensor *storage;          /* itself, unless this is a view */
    const struct dc_node *maker; /* NULL for a leaf */
    int readers;                 /* of a storage, while a plan is being made */
    dc_tensor *grad;
    int grad_summed_by;      /* 1 + the node in which dc_add_grad made `grad`, or 0 */
    const dc_buffer *buffer; /* for a leaf */
    void *data;              /* in a storage, once it has an address */
};

dc_device *dc_tape_device(const dc_tape *t);
/* Both accept NULL, which is never sound. */
dc_status dc_tape_status(const dc_tape *t);
bool dc_tape_ok(const dc_tape *t);
bool dc_grad_is_enabled(const dc_tape *t);
/* The type that products take and give at the device's precision. */
dc_dtype dc_compute_dtype(const dc_device *device);
/* That of the convolution kernels' feature maps: the same, but always f32 on the CPU. */
dc_dtype dc_feature_dtype(const dc_device *device);

/* Zeroed host memory that lasts as long as the tape's tensors do; NULL after an error. */
void *dc_tape_alloc(dc_tape *t, size_t size);

/* The leaf that stands for a buffer, which must outlast the tape. A parameter gets a gradient. */
dc_tensor *dc_input(dc_tape *t, const dc_buffer *buffer);
dc_tensor *dc_param(dc_tape *t, const dc_buffer *buffer);

/* x->compute as a tensor, at no cost. Its gradient goes to x as it is, in whichever type. */
dc_tensor *dc_compute_copy(dc_tape *t, dc_tensor *x);

/* dc_reshape, for a tensor of any type. */
dc_tensor *dc_reshape_to(dc_tape *t, dc_tensor *x, dc_spec spec);
/* dc_backward, given y's gradient. */
void dc_backward_from(dc_tape *t, dc_tensor *y, dc_tensor *dy);

/* Names x, so that a comparison or a debugger can find it among the tape's tensors. Returns x. */
DC_PRINTF(3) dc_tensor *dc_label(dc_tape *t, dc_tensor *x, const char *format, ...);
/* In the order of their making; NULL past the last. */
dc_tensor *dc_tape_tensor(const dc_tape *t, int index);

/* On a tape without a plan, queues the nodes that have not run, giving each tensor memory of its
 * own. dc_read starts with this, and then copies as dc_buffer_read does. */
dc_status dc_tape_run(dc_tape *t);

#endif
