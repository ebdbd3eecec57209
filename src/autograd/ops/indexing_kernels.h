/* Kernels that pick `count` of the `length` values along an axis, or add them back. An index out of
 * range picks zero, and adds nothing. */
#ifndef DC_AUTOGRAD_OPS_INDEXING_KERNELS_H
#define DC_AUTOGRAD_OPS_INDEXING_KERNELS_H

#include "autograd/core/each.h"
#include "autograd/ops/values.h"

typedef struct {
    dc_axis_shape shape; /* of the tensor that is picked from */
    int axis, count;
    bool shared;   /* the indices are [count], for every line; otherwise [outer,count,inner] */
    bool smallest; /* for top-k */
} dc_indexing_attrs;

DC_HOST_DEVICE bool dc_is_index(int32_t index, int length) {
    return (uint32_t)index < (uint32_t)length;
}

/* A GPU sorts lines of keys in scratch memory, each padded to a power of two, in whole tiles. */
enum { DC_SORT_TILE = 2048 };

static inline int64_t dc_sorted_width(int length) {
    int64_t width = 1;
    while (width < length) width *= 2;
    return width;
}

static inline int64_t dc_sorted_count(int64_t lines, int length) {
    return DC_ROUND_UP(lines * dc_sorted_width(length), DC_SORT_TILE);
}

DC_HOST_DEVICE uint64_t dc_sort_key(const void *x, dc_dtype dtype, int64_t i, int position,
                                    bool smallest) {
    uint32_t order = dc_order_of(x, dtype, i);
    return dc_key_of(smallest ? ~order : order, position);
}

/* (x [outer,length,inner], indices) -> [outer,count,inner] */
DC_DECLARE_KERNELS(dc_gather);
/* (floats [outer,count,inner], indices) -> [outer,length,inner]. Each sum is in the indices' order,
 * and in fp32. */
DC_DECLARE_KERNELS(dc_scatter);
/* x [outer,length,inner] -> values and indices, both [outer,count,inner] */
DC_DECLARE_KERNELS(dc_topk);

#endif
