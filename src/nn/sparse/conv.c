/* The four kinds of sparse convolution, which differ only in how they link two lists of sites. */
#include "autograd/ops/ops.h"
#include "nn/operands.h"
#include "nn/sparse/product.h"

static bool check(dc_tape *t, const dc_op *op, const dc_tensor *x, const dc_tensor *weight,
                  const dc_tensor *bias) {
    if (!dc_expect_sparse(t, op, x)) return false;
    const int axes = x->sparse.sites->axes;
    return dc_expect_operand(t, op, weight, axes + 2,
                             axes == 2 ? "a weight [O,kh,kw,I] for a 2D grid"
                                       : "a weight [O,kd,kh,kw,I] for a 3D grid") &&
           dc_expect_fit(t, op, x->spec.dim[1] == dc_spec_columns(weight->spec), x, weight,
                         "their last axes must be equal") &&
           dc_expect_bias(t, op, bias, weight, weight->spec.dim[0]);
}

static dc_tensor *float_conv(dc_tape *t, dc_link link, dc_tensor *x, dc_tensor *weight,
                             dc_tensor *bias, dc_spec filters) {
    const dc_device *device = dc_tape_device(t);
    const dc_dtype result = dc_autocast_dtype(t, DC_INPUTS(x, weight));
    const bool lacks_bf16 = dc_is_gpu(device) && device->architecture < 80;
    const dc_dtype dtype = result == DC_BF16 && lacks_bf16 ? DC_F32 : result;
    const int multiple = dc_is_gpu(device) ? 16 / (int)dc_dtype_size(dtype) : 1;
    const int in = DC_ROUND_UP(filters.dim[2], multiple),
              out = DC_ROUND_UP(filters.dim[0], multiple);
    x = dc_rearrange(t, x, NULL, DC_SPEC(dtype, x->spec.dim[0], in));
    /* A gradient that is cut takes the type of what was padded, which must then be the master's. */
    if (in == filters.dim[2] && out == filters.dim[0]) weight = dc_cast(t, weight, dtype);
    weight = dc_rearrange(t, dc_reshape(t, weight, filters.rank, filters.dim), NULL,
                          DC_SPEC(dtype, out, filters.dim[1], in));
    if (bias) bias = dc_rearrange(t, bias, NULL, DC_SPEC(DC_F32, out));
    dc_tensor *y = dc_multiply_along(t, link, x, weight, bias, NULL, false, dtype);
    return dc_rearrange(t, y, NULL, DC_SPEC(result, y->spec.dim[0], filters.dim[0]));
}

static dc_tensor *convolve(dc_tape *t, dc_link link, dc_tensor *x, dc_tensor *weight,
                           dc_tensor *bias) {
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    dc_tensor *y = dc_int8_conv(t, link, x, weight, bias);
    if (!y)
        y = float_conv(t, link, x, weight, bias,
                       DC_SPEC(weight->spec.dtype, weight->spec.dim[0],
                               dc_window_offsets(&link.window), x->spec.dim[1]));
    return dc_on_sites(t, y, link.out);
}

static dc_window window_of(const dc_tensor *weight, const int *stride, const int *pad,
                           const int *dilation) {
    return dc_window_of(weight->spec.rank - 2, weight->spec.dim + 1, stride, pad, dilation);
}

dc_tensor *dc_submanifold_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                               const int *dilation) {
    static const dc_op op = {.name = "submanifold_conv"};
    if (!check(t, &op, x, weight, bias)) return dc_placeholder(t);
    dc_window w = window_of(weight, NULL, NULL, dilation);
    dc_expect_window(t, &op, &w);
    for (int i = 0; i < DC_GRID_AXES; i++)
        if (dc_expect(t, &op, w.size[i] % 2, "a centred kernel has odd sizes, not %d", w.size[i]))
            w.pad[i] = w.size[i] / 2 * w.dilation[i];
    return convolve(t, (dc_link){x->sparse.sites, x->sparse.sites, w, true}, x, weight, bias);
}

dc_tensor *dc_sparse_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                          const int *stride, const int *pad, const int *dilation, int capacity) {
    static const dc_op op = {.name = "sparse_conv"};
    if (!check(t, &op, x, weight, bias)) return dc_placeholder(t);
    const dc_window w = window_of(weight, stride, pad, dilation);
    return convolve(t, dc_link_through(t, &op, x->sparse.sites, w, false, NULL, capacity), x,
                    weight, bias);
}

dc_tensor *dc_sparse_conv_transpose(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                    const int *stride, const int *pad, const int *output_pad,
                                    const int *dilation, int capacity) {
    static const dc_op op = {.name = "sparse_conv_transpose"};
    if (!check(t, &op, x, weight, bias)) return dc_placeholder(t);
    const dc_window w = window_of(weight, stride, pad, dilation);
    return convolve(t, dc_link_through(t, &op, x->sparse.sites, w, true, output_pad, capacity), x,
                    weight, bias);
}

dc_tensor *dc_sparse_inverse_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias) {
    static const dc_op op = {.name = "sparse_inverse_conv"};
    if (!check(t, &op, x, weight, bias) ||
        !dc_expect(t, &op, x->sparse.sites->origin.in,
                   "no convolution or pool made these sites, so there is none to go back through"))
        return dc_placeholder(t);
    const dc_link origin = x->sparse.sites->origin;
    const dc_window w = window_of(weight, NULL, NULL, NULL);
    for (int i = 0; i < DC_GRID_AXES; i++)
        dc_expect(t, &op, w.size[i] == origin.window.size[i],
                  "its kernel has the size %d, but the one that made these sites had %d", w.size[i],
                  origin.window.size[i]);
    return convolve(t, dc_link_reversed(origin), x, weight, bias);
}
