#ifndef DC_AUTOGRAD_REDUCE_KERNELS_H
#define DC_AUTOGRAD_REDUCE_KERNELS_H

#include <math.h>

#include "autograd/each.h"

/* One pass reduces runs of this many values. A longer axis takes several passes, so its sum is a
 * tree: accurate, parallel, and in an order that the shape alone decides. */
enum { DC_REDUCE_RUN = 64 };

/* [outer, length, inner] to [outer, runs, inner]. */
typedef struct {
    bool is_max;
    int length, runs, inner;
    float factor; /* of the result */
} dc_reduce_attrs;

DC_HOST_DEVICE void dc_reduce_at(const dc_operands *o, const dc_reduce_attrs *a, int i) {
    int row = i / a->inner, begin = row % a->runs * DC_REDUCE_RUN;
    int count = DC_MIN(DC_REDUCE_RUN, a->length - begin);
    const float *x =
        dc_floats_in(o, 0) + (row / a->runs * a->length + begin) * a->inner + i % a->inner;
    float result = x[0];
    for (int j = 1; j < count; j++) {
        float value = x[j * a->inner];
        if (!a->is_max)
            result += value;
        else if (value > result || isnan(value))
            result = value;
    }
    dc_floats_out(o, 0)[i] = a->factor * result;
}

DC_DECLARE_KERNELS(dc_reduce);

#endif
