#include "autograd/core/spec.h"

#include "base/text/text.h"

const dc_dtype_traits dc_dtypes[] = {[DC_F32] = {"f32", 4, true},
                                     [DC_BF16] = {"bf16", 2, true},
                                     [DC_F16] = {"f16", 2, true},
                                     [DC_I32] = {"i32", 4, false},
                                     [DC_U8] = {"u8", 1, false}};

bool dc_spec_equal(dc_spec a, dc_spec b) {
    return a.dtype == b.dtype && a.rank == b.rank &&
           memcmp(a.dim, b.dim, (size_t)a.rank * sizeof a.dim[0]) == 0;
}

dc_spec_name dc_spec_format(dc_spec spec) {
    dc_spec_name name = {""};
    dc_append(name.text, sizeof name.text, "%s", dc_dtypes[spec.dtype].name);
    for (int i = 0; i < spec.rank; i++)
        dc_append(name.text, sizeof name.text, "%c%d", i ? ',' : '[', spec.dim[i]);
    dc_append(name.text, sizeof name.text, "]");
    return name;
}

bool dc_spec_of_shape(dc_ctx *ctx, const char *what, int rank, const int *dims, dc_spec *out) {
    dc_spec spec = {.dtype = DC_F32, .rank = dims ? rank : 0};
    if (spec.rank < 1 || spec.rank > DC_MAX_RANK)
        dc_fail(ctx, DC_ERR_USAGE, "%s: a tensor has 1 to %d axes, not %d", what, DC_MAX_RANK,
                spec.rank);
    int64_t count = 1;
    for (int i = 0; i < spec.rank && dc_ok(ctx); i++) {
        count *= spec.dim[i] = dims[i];
        if (dims[i] < 1)
            dc_fail(ctx, DC_ERR_USAGE, "%s: axis %d has the size %d, and needs at least 1", what, i,
                    dims[i]);
        if (count > INT32_MAX)
            dc_fail(ctx, DC_ERR_USAGE, "%s: a tensor holds at most %d values", what, INT32_MAX);
    }
    *out = dc_ok(ctx) ? spec : DC_SPEC(DC_F32, 1);
    return dc_ok(ctx);
}
