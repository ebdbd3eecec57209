#ifndef DC_AUTOGRAD_REARRANGE_KERNELS_H
#define DC_AUTOGRAD_REARRANGE_KERNELS_H

#include "autograd/each.h"

/* For each axis of the output: which of the input's it is, and that one's size and stride. */
typedef struct {
    dc_spec out;
    dc_dtype in_dtype;
    int axis[DC_MAX_RANK], size[DC_MAX_RANK], stride[DC_MAX_RANK];
} dc_rearrange_attrs;

/* Where in the input value i of the output comes from, or -1 if it is padding. */
DC_HOST_DEVICE int dc_rearrange_source(const dc_rearrange_attrs *a, int i) {
    int from = 0;
    for (int axis = a->out.rank - 1; axis >= 0; axis--) {
        int index = i % a->out.dim[axis];
        if (index >= a->size[axis]) return -1;
        from += index * a->stride[axis];
        i /= a->out.dim[axis];
    }
    return from;
}

DC_HOST_DEVICE void dc_rearrange_move(const dc_operands *o, const dc_rearrange_attrs *a, int from,
                                      int i) {
    dc_store_float(o->out[0], a->out.dtype, i,
                   from < 0 ? 0 : dc_load_float(o->in[0], a->in_dtype, from));
}

DC_HOST_DEVICE void dc_rearrange_at(const dc_operands *o, const dc_rearrange_attrs *a, int i) {
    dc_rearrange_move(o, a, dc_rearrange_source(a, i), i);
}

DC_DECLARE_KERNELS(dc_rearrange);

#endif
