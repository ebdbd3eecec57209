#include "nn/conv/conv.h"

#include "autograd/op.h"
#include "nn/conv/conv_kernels.h"
#include "nn/pool/resample.h"
#include "nn/relu_backward.h"

static bool is_grouped(const dc_launch *k) {
    return DC_ATTRS_AS(dc_conv_problem, k).groups > 1;
}

static size_t prepare(dc_launch *k) {
    size_t (*on_gpu)(dc_launch *) = DC_IF_CUDA(dc_conv_prepare_cuda);
    if (on_gpu && dc_is_gpu(k->device)) return on_gpu(k);
    return is_grouped(k) ? dc_conv_groups_prepare_cpu(k) : dc_conv_prepare_cpu(k);
}

static void run_on_cpu(const dc_launch *k) {
    (is_grouped(k) ? dc_conv_groups_cpu : dc_conv_cpu)(k);
}

#define KERNELS .cpu = run_on_cpu, .cuda = DC_IF_CUDA(dc_conv_cuda), .prepare = prepare

static const dc_op input_grad_op = {.name = "conv_input_grad", KERNELS, .carries = 1};
static const dc_op weight_grad_op = {.name = "conv_weight_grad", KERNELS, .carries = 1};

/* Adds to the gradient of `of`, one factor of the convolution, given the other. */
static void add_factor_grad(dc_tape *t, dc_conv_problem p, dc_conv_pass pass, dc_tensor *of,
                            dc_tensor *dz, dc_tensor *other) {
    if (!of->needs_grad) return;
    dc_tensor *so_far = dc_take_grad(of);
    p.pass = pass;
    p.result_dtype = p.dtype;
    p.has_addend = so_far != NULL;
    p.has_bias = p.relu = false;
    const dc_op *op = pass == DC_CONV_INPUT_GRAD ? &input_grad_op : &weight_grad_op;
    dc_add_grad(t, of, dc_record(t, op, of->spec, DC_INPUTS(so_far, dz, other), DC_ATTRS(p)));
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    const dc_conv_problem *p = node->attrs;
    dc_tensor *x = node->in[DC_PRODUCT_FIRST], *weight = node->in[DC_PRODUCT_SECOND];
    dc_relu_grads grads = dc_relu_backward(t, dy, p->relu ? node->out[0] : NULL, p->dtype);
    add_factor_grad(t, *p, DC_CONV_INPUT_GRAD, x, grads.values, weight);
    add_factor_grad(t, *p, DC_CONV_WEIGHT_GRAD, weight, grads.values, x);
    dc_add_grad(t, node->in[DC_PRODUCT_BIAS], grads.column_sums);
    if (p->has_addend) dc_add_grad(t, node->in[DC_PRODUCT_ADDEND], grads.values);
}

static const dc_op op = {.name = "conv", KERNELS, .backward = backward};

static bool check(dc_tape *t, const dc_tensor *x, const dc_tensor *weight, const dc_tensor *bias,
                  const dc_conv_options *options) {
    const dc_device *device = dc_tape_device(t);
    const int *in = x->spec.dim, *w = weight->spec.dim, multiple = device->channel_multiple;
    dc_dtype features = dc_feature_dtype(device);
    bool f32_result = bias->spec.dtype == DC_F32 && !options->residual && !options->relu;
    dc_expect_spec(t, &op, x, DC_SPEC(features, in[0], in[1], in[2], w[3] * options->groups));
    dc_expect_spec(t, &op, weight, DC_SPEC(features, w[0], w[1], w[2], w[3]));
    dc_expect_spec(t, &op, bias, DC_SPEC(f32_result ? DC_F32 : features, w[0]));
    dc_expect(t, &op, w[0] % multiple == 0 && w[3] % multiple == 0,
              "%d and %d channels are not both multiples of %d", w[3], w[0], multiple);
    dc_expect(t, &op,
              options->groups == 1 ||
                  (options->pad > 0 && w[0] % (multiple * options->groups) == 0),
              "%d groups need a pad, and each a multiple of %d of the %d outputs", options->groups,
              multiple, w[0]);
    return dc_expect(t, &op,
                     options->stride > 0 && options->pad >= 0 && w[1] <= in[1] + 2 * options->pad &&
                         w[2] <= in[2] + 2 * options->pad,
                     "a %dx%d kernel with stride %d and pad %d does not fit a %dx%d image", w[1],
                     w[2], options->stride, options->pad, in[1], in[2]);
}

/* Restates the problem as a product of rows, if it is one. */
static dc_conv_problem simplified(dc_conv_problem p) {
    bool pointwise = p.kernel_height == 1 && p.kernel_width == 1;
    bool whole = p.kernel_height == p.height && p.kernel_width == p.width;
    if (p.pad != 0 || !(pointwise || whole)) return p;
    p.images *= p.out_height * p.out_width;
    p.in *= p.kernel_height * p.kernel_width;
    p.height = p.width = p.out_height = p.out_width = 1;
    p.kernel_height = p.kernel_width = p.stride = 1;
    return p;
}

dc_tensor *dc_fused_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                         dc_conv_options options) {
    if (!options.stride) options.stride = 1;
    if (options.groups < 1) options.groups = 1;
    if (!check(t, x, weight, bias, &options)) return dc_placeholder(t);
    const int *w = weight->spec.dim;
    if (w[1] == 1 && w[2] == 1 && options.pad == 0 && options.stride > 1) {
        x = dc_subsample(t, x, options.stride);
        options.stride = 1;
    }
    const int *in = x->spec.dim;
    dc_conv_problem p = {
        .pass = DC_CONV_FORWARD,
        .images = in[0],
        .height = in[1],
        .width = in[2],
        .in = in[3],
        .out_height = (in[1] + 2 * options.pad - w[1]) / options.stride + 1,
        .out_width = (in[2] + 2 * options.pad - w[2]) / options.stride + 1,
        .out = w[0],
        .kernel_height = w[1],
        .kernel_width = w[2],
        .stride = options.stride,
        .pad = options.pad,
        .dtype = x->spec.dtype,
        .result_dtype = bias->spec.dtype,
        .has_addend = options.residual != NULL,
        .has_bias = true,
        .relu = options.relu,
        .groups = options.groups,
    };
    dc_spec y = DC_SPEC(bias->spec.dtype, p.images, p.out_height, p.out_width, p.out);
    if (options.residual) dc_expect_spec(t, &op, options.residual, y);
    p = simplified(p);
    return dc_record(t, &op, y, DC_INPUTS(options.residual, x, weight, bias), DC_ATTRS(p));
}
