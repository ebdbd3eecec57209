/* A tensor's type and shape. Tensors are dense and row-major; feature maps are [N,H,W,C]. */
#ifndef DC_AUTOGRAD_CORE_SPEC_H
#define DC_AUTOGRAD_CORE_SPEC_H

#include "autograd/core/dtype.h"
#include "base/context.h"

DC_BEGIN_C

enum { DC_MAX_RANK = 6 };

typedef struct {
    dc_dtype dtype;
    int rank, dim[DC_MAX_RANK];
} dc_spec;

#define DC_SPEC(type, ...) ((dc_spec){(type), DC_COUNT(((int[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline int64_t dc_spec_count(dc_spec spec) {
    int64_t count = 1;
    for (int i = 0; i < spec.rank; i++) count *= spec.dim[i];
    return count;
}

static inline size_t dc_spec_size(dc_spec spec) {
    return (size_t)dc_spec_count(spec) * dc_dtype_size(spec.dtype);
}

/* The last dimension, and the product of the others. */
static inline int dc_spec_columns(dc_spec spec) {
    return spec.dim[spec.rank - 1];
}

static inline int64_t dc_spec_rows(dc_spec spec) {
    spec.rank--;
    return dc_spec_count(spec);
}

static inline dc_spec dc_spec_as(dc_spec spec, dc_dtype dtype) {
    spec.dtype = dtype;
    return spec;
}

bool dc_spec_equal(dc_spec a, dc_spec b);

static inline bool dc_same_shape(dc_spec a, dc_spec b) {
    return dc_spec_equal(a, dc_spec_as(b, a.dtype));
}

/* The f32 spec of a caller's shape. If no tensor can have it, it fails the context, naming `what`.
 * Returns dc_ok(ctx). */
bool dc_spec_of_shape(dc_ctx *ctx, const char *what, int rank, const int *dims, dc_spec *out);

typedef struct {
    char text[80];
} dc_spec_name;
/* As "bf16[1,152,200,256]". */
dc_spec_name dc_spec_format(dc_spec spec);

DC_END_C
#endif
