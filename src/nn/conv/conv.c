#include "nn/conv/conv.h"

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/conv/absorb.h"
#include "nn/conv/conv_kernels.h"
#include "nn/operands.h"
#include "nn/pool/resample.h"
#include "nn/pool/resample_kernels.h"
#include "nn/relu_backward.h"

static size_t prepare(dc_launch *k) {
    size_t (*on_gpu)(dc_launch *) = DC_IF_CUDA(dc_conv_prepare_cuda);
    if (on_gpu && dc_is_gpu(k->device)) return on_gpu(k);
    bool grouped = DC_ATTRS_AS(dc_conv_problem, k).groups > 1;
    return dc_widening_size(k) +
           (grouped ? dc_grouped_conv_prepare_cpu(k) : dc_conv_prepare_cpu(k));
}

static void run_on_cpu(const dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    dc_run_widened(k, p->groups > 1 ? dc_grouped_conv_cpu : dc_conv_cpu,
                   p->pass != DC_CONV_FORWARD && p->has_addend);
}

#define KERNELS                                                                                    \
    .cpu = run_on_cpu, .cuda = DC_IF_CUDA(dc_conv_cuda), .prepare = prepare,                       \
    .lower = DC_IF_CUDA(dc_conv_lower_cuda)

static const dc_op input_grad_op = {.name = "conv_input_grad", KERNELS, .carries = 1};
static const dc_op weight_grad_op = {.name = "conv_weight_grad", KERNELS, .carries = 1};

/* Adds to the gradient of `of`, one factor of the convolution, given the other. */
static void add_factor_grad(dc_tape *t, dc_conv_problem p, dc_conv_pass pass, dc_tensor *of,
                            dc_tensor *dz, dc_tensor *other) {
    if (!of->needs_grad) return;
    dc_tensor *so_far = dc_take_grad(of);
    if (so_far) so_far = dc_cast(t, so_far, p.dtype);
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
    dc_relu_grads grads = {dy, NULL};
    if (p->has_bias)
        grads = dc_relu_backward(t, dc_cast(t, dy, p->result_dtype), p->relu ? node->out[0] : NULL,
                                 p->dtype);
    else
        grads.values = dc_cast(t, dy, p->dtype);
    add_factor_grad(t, *p, DC_CONV_INPUT_GRAD, x, grads.values, weight);
    add_factor_grad(t, *p, DC_CONV_WEIGHT_GRAD, weight, grads.values, x);
    if (p->has_bias) dc_add_grad(t, node->in[DC_PRODUCT_BIAS], grads.column_sums);
    if (p->has_addend) dc_add_grad(t, node->in[DC_PRODUCT_ADDEND], grads.values);
}

static void merge_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "merge_groups_grad", DC_KERNELS(dc_merge_groups)};
    dc_group_merge m = DC_ATTRS_AS(dc_group_merge, node);
    dc_spec spec = dc_spec_as(node->in[0]->spec, dy->spec.dtype);
    m.backward = true;
    dc_add_grad(t, node->in[0], dc_record(t, &op, spec, DC_INPUTS(dy), DC_ATTRS(m)));
}

/* The ONNX forms. A problem may be restated as a product of rows, so they take the kernel's size
 * from the weight. */

static int exported_channels(dc_exporter *e, const dc_tensor *x) {
    int channels = dc_export_value(e, x).channels;
    return channels ? channels : x->spec.dim[3];
}

/* x as a map of so many channels: padding is cut off, or put back. */
static const char *map_with_channels(dc_exporter *e, const dc_tensor *x, int channels) {
    const char *map = dc_export_map(e, x);
    int lacking = channels - exported_channels(e, x);
    if (lacking < 0) return dc_onnx(e->graph, "Slice(%s, [0], [%d], [1])", map, channels);
    return lacking ? dc_onnx(e->graph, "Pad(%s, [0, 0, 0, 0, 0, %d, 0, 0])", map, lacking) : map;
}

static const char *export_weight(dc_exporter *e, const dc_tensor *weight, int channels) {
    dc_export_in_form(e, weight, (dc_exported){.channels = channels});
    return map_with_channels(e, weight, channels);
}

/* It has no emitter, as export_groups reads past it. */
static const dc_op merge_op = {
    .name = "merge_groups", DC_KERNELS(dc_merge_groups), .backward = merge_backward};

typedef struct {
    const char *map, *weight, *bias;
    int stride, groups;
} operands;

static const char *conv_of(dc_onnx_graph *g, const dc_node *node, operands o) {
    const dc_conv_problem *p = node->attrs;
    const int *w = node->in[DC_PRODUCT_SECOND]->spec.dim;
    return dc_onnx(g,
                   "Conv<kernel_shape=[%d, %d], strides=[%d, %d], pads=[%d, %d, %d, %d], "
                   "dilations=[%d, %d], group=%d>(%s, %s%s%s)",
                   w[1], w[2], o.stride, o.stride, p->pad, p->pad, p->pad, p->pad, p->dilation,
                   p->dilation, o.groups, o.map, o.weight, o.bias ? ", " : "",
                   o.bias ? o.bias : "");
}

/* ONNX takes the groups as they were before merging, and has no room for their padding. */
static const char *export_groups(dc_exporter *e, const dc_node *node, const char *bias) {
    dc_onnx_graph *g = e->graph;
    const dc_conv_problem *p = node->attrs;
    const dc_tensor *weight = node->in[DC_PRODUCT_SECOND];
    const dc_node *maker = e->producers[weight->id];
    const dc_group_merge *merge = maker && maker->op == &merge_op ? maker->attrs : NULL;
    int in = merge ? merge->groups * merge->in : p->in;
    int out = merge ? merge->groups * merge->out : p->out;
    operands o = {map_with_channels(e, node->in[DC_PRODUCT_FIRST], in),
                  merge ? export_weight(e, maker->in[0], merge->in) : dc_export_map(e, weight),
                  bias, p->stride, merge ? merge->groups : p->groups};
    if (out == p->out) return conv_of(g, node, o);
    o.weight = dc_onnx(g, "Slice(%s, [0], [%d])", o.weight, out);
    if (bias) o.bias = dc_onnx(g, "Slice(%s, [0], [%d])", bias, out);
    return dc_onnx(g, "Pad(%s, [0, 0, 0, 0, 0, %d, 0, 0])", conv_of(g, node, o), p->out - out);
}

/* A strided 1x1 convolution is recorded as a subsampling and a product. ONNX has the stride. */
static const char *export_conv(dc_exporter *e, const dc_node *node, const char *bias) {
    const dc_conv_problem *p = node->attrs;
    const dc_tensor *x = node->in[DC_PRODUCT_FIRST];
    const dc_node *before = e->producers[x->id];
    operands o = {.bias = bias, .stride = p->stride, .groups = 1};
    if (dc_conv_is_product(p) && before && before->op == &dc_subsample_op) {
        o.stride = DC_ATTRS_AS(dc_window, before).stride;
        x = before->in[0];
    }
    o.map = dc_export_map(e, x);
    o.weight = export_weight(e, node->in[DC_PRODUCT_SECOND], exported_channels(e, x));
    return conv_of(e->graph, node, o);
}

static const char *export_product(dc_exporter *e, const dc_node *node, const char *bias) {
    const dc_tensor *x = node->in[DC_PRODUCT_FIRST], *weight = node->in[DC_PRODUCT_SECOND];
    int channels = exported_channels(e, x);
    dc_export_in_form(e, weight, (dc_exported){.flat = true, .channels = channels});
    const char *rows =
        exported_channels(e, weight) == channels
            ? dc_export_rows(e, weight)
            : dc_onnx(e->graph, "Flatten(%s)", map_with_channels(e, weight, channels));
    return dc_onnx(e->graph, "Gemm<transB=1>(%s, %s%s%s)", dc_export_rows(e, x), rows,
                   bias ? ", " : "", bias ? bias : "");
}

static void onnx(dc_exporter *e, const dc_node *node) {
    const dc_conv_problem *p = node->attrs;
    const dc_tensor *addend = node->in[DC_PRODUCT_ADDEND];
    const dc_node *weight_maker = e->producers[node->in[DC_PRODUCT_SECOND]->id];
    const int *out = node->out[0]->spec.dim;
    bool grouped = p->groups > 1 || (weight_maker && weight_maker->op == &merge_op);
    bool flat = !grouped && dc_conv_is_product(p) && out[1] * out[2] == 1;
    const char *bias = p->has_bias ? dc_export_value(e, node->in[DC_PRODUCT_BIAS]).name : NULL;
    const char *y = (grouped ? export_groups : flat ? export_product : export_conv)(e, node, bias);
    if (addend)
        y = dc_onnx(e->graph, "%s + %s", y, (flat ? dc_export_rows : dc_export_map)(e, addend));
    if (p->relu) y = dc_onnx(e->graph, "Relu(%s)", y);
    dc_export_set(e, node->out[0], (dc_exported){.name = y, .flat = flat});
}

static const dc_op op = {.name = "conv",
                         KERNELS,
                         .backward = backward,
                         .onnx = onnx,
                         .absorb = dc_conv_absorb,
                         .weights = DC_PRODUCT_WEIGHTS};

bool dc_is_conv(const dc_node *node) {
    return node->op == &op;
}

bool dc_expect_conv(dc_tape *t, const dc_tensor *x, const dc_tensor *weight, const dc_tensor *bias,
                    dc_conv_options *o) {
    if (!o->stride) o->stride = 1;
    if (!o->dilation) o->dilation = 1;
    if (o->groups < 1) o->groups = 1;
    if (!dc_tape_ok(t)) return false;
    const int *in = x->spec.dim, *w = weight->spec.dim;
    const int multiple = dc_tape_device(t)->channel_multiple;
    dc_dtype dtype = weight->spec.dtype;
    bool bare = !o->residual && !o->relu, depthwise = w[3] == 1 && w[0] == o->groups;
    dc_expect_operand(t, &op, weight, 4, "a weight [O,kh,kw,I]");
    dc_expect_spec(t, &op, x, DC_SPEC(dtype, in[0], in[1], in[2], w[3] * o->groups));
    dc_expect(t, &op, bias || bare, "a residual or a ReLU needs a bias");
    if (bias)
        dc_expect_spec(t, &op, bias,
                       DC_SPEC(bare && bias->spec.dtype == DC_F32 ? DC_F32 : dtype, w[0]));
    dc_expect(t, &op,
              depthwise ? w[0] % multiple == 0
                        : w[3] % multiple == 0 && w[0] % (multiple * o->groups) == 0,
              "%d groups of %d and %d channels are not padded to multiples of %d", o->groups, w[3],
              w[0] / o->groups, multiple);
    return dc_expect(t, &op,
                     o->stride > 0 && o->pad >= 0 && o->dilation > 0 &&
                         dc_conv_out_size(in[1], w[1], o) > 0 &&
                         dc_conv_out_size(in[2], w[2], o) > 0,
                     "a %dx%d kernel with stride %d and pad %d does not fit a %dx%d image", w[1],
                     w[2], o->stride, o->pad, in[1], in[2]);
}

/* Restates the problem as a product of rows, if it is one. */
static dc_conv_problem simplified(dc_conv_problem p) {
    bool pointwise = p.kernel_height == 1 && p.kernel_width == 1;
    bool whole = p.kernel_height == p.height && p.kernel_width == p.width && p.dilation == 1;
    if (p.pad != 0 || p.groups > 1 || !(pointwise || whole)) return p;
    p.images *= p.out_height * p.out_width;
    p.in *= p.kernel_height * p.kernel_width;
    p.height = p.width = p.out_height = p.out_width = 1;
    p.kernel_height = p.kernel_width = p.stride = p.dilation = 1;
    return p;
}

dc_tensor *dc_fused_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                         dc_conv_options options) {
    if (!dc_expect_conv(t, x, weight, bias, &options)) return dc_placeholder(t);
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
        .out_height = dc_conv_out_size(in[1], w[1], &options),
        .out_width = dc_conv_out_size(in[2], w[2], &options),
        .out = w[0],
        .kernel_height = w[1],
        .kernel_width = w[2],
        .stride = options.stride,
        .pad = options.pad,
        .dilation = options.dilation,
        .dtype = x->spec.dtype,
        .result_dtype = (bias ? bias : x)->spec.dtype,
        .has_addend = options.residual != NULL,
        .has_bias = bias != NULL,
        .relu = options.relu,
        .groups = options.groups,
    };
    dc_spec y = DC_SPEC(p.result_dtype, p.images, p.out_height, p.out_width, p.out);
    if (options.residual) dc_expect_spec(t, &op, options.residual, y);
    p = simplified(p);
    return dc_record(t, &op, y, DC_INPUTS(options.residual, x, weight, bias), DC_ATTRS(p));
}

/* Narrow groups suit neither tensor cores nor our padding, so neighbours run as one wider group,
 * whose weight is zero between them. A depthwise convolution has kernels of its own, and needs none
 * of that. Returns how many groups are left. */
static int merged_group_count(const dc_group_merge *m, int multiple) {
    enum { LEAST_WIDTH = 32 };
    int in = DC_ROUND_UP(m->groups * m->in, multiple),
        out = DC_ROUND_UP(m->groups * m->out, multiple);
    if (m->in == 1 && m->out == 1) return in;
    for (int n = DC_CEIL_DIV(LEAST_WIDTH, DC_MAX(m->in, m->out)); n < m->groups; n++) {
        int count = in / (n * m->in);
        if (n * m->in % multiple == 0 && n * m->out % multiple == 0 && count * n * m->in == in &&
            count * n * m->out == out)
            return count;
    }
    return 1;
}

dc_tensor *dc_grouped_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias, int in,
                           int out, dc_conv_options options) {
    if (!dc_expect(t, &merge_op, in > 0 && out > 0 && options.groups > 0,
                   "the groups must not be empty"))
        return dc_placeholder(t);
    const int *w = weight->spec.dim, multiple = dc_tape_device(t)->channel_multiple;
    dc_group_merge m = {options.groups, in, out, .taps = w[1] * w[2], .stored = DC_MAX(w[3], in)};
    dc_spec spec =
        DC_SPEC(x->spec.dtype, DC_ROUND_UP(m.groups * out, multiple), w[1], w[2], m.stored);
    dc_expect_spec(t, &merge_op, weight, spec);
    options.groups = merged_group_count(&m, multiple);
    spec.dim[3] = m.merged = DC_ROUND_UP(m.groups * in, multiple) / options.groups;
    if (m.merged != in || m.stored != in)
        weight = dc_record(t, &merge_op, spec, DC_INPUTS(weight), DC_ATTRS(m));
    return dc_fused_conv(t, x, weight, bias, options);
}

static void stem_onnx(dc_exporter *e, const dc_node *node) {
    const char *weight = export_weight(e, node->in[1], exported_channels(e, node->in[0]));
    const char *y =
        dc_onnx(e->graph,
                "MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(Relu("
                "Conv<strides=[2, 2], pads=[3, 3, 3, 3]>(%s, %s, %s)))",
                dc_export_map(e, node->in[0]), weight, dc_export_value(e, node->in[2]).name);
    dc_export_set(e, node->out[0], (dc_exported){.name = y});
}

/* With so few input channels the libraries run at a tenth of their speed, so the usual case (7x7,
 * to 64 channels, frozen, in 16 bits) has a kernel of its own that does all three steps. */
static bool stem_has_kernel(const dc_device *device, const dc_tensor *images,
                            const dc_tensor *weight, const dc_tensor *bias) {
    dc_dtype dtype = images->spec.dtype;
    dc_spec usual = DC_SPEC(dtype, DC_STEM_OUT, DC_STEM_KERNEL, DC_STEM_KERNEL, DC_STEM_PADDED);
    return dtype != DC_F32 && device->architecture >= (dtype == DC_F16 ? 75 : 80) &&
           dc_spec_equal(weight->spec, usual) &&
           dc_spec_equal(bias->spec, DC_SPEC(dtype, DC_STEM_OUT)) &&
           !(images->needs_grad || weight->needs_grad || bias->needs_grad);
}

dc_tensor *dc_stem(dc_tape *t, dc_tensor *images, dc_tensor *weight, dc_tensor *bias) {
    static const dc_op stem_op = {
        .name = "stem", .cuda = DC_IF_CUDA(dc_stem_cuda), .onnx = stem_onnx};
    if (!dc_tape_ok(t)) return dc_placeholder(t);
    if (!stem_has_kernel(dc_tape_device(t), images, weight, bias)) {
        dc_conv_options options = {.stride = 2, .pad = weight->spec.dim[1] / 2, .relu = true};
        return dc_max_pool2d(t, dc_fused_conv(t, images, weight, bias, options), 3, 2, 1);
    }
    const int *dim = images->spec.dim;
    dc_dtype dtype = images->spec.dtype;
    dc_expect_spec(t, &stem_op, images, DC_SPEC(dtype, dim[0], dim[1], dim[2], DC_STEM_PADDED));
    dc_spec y = DC_SPEC(dtype, dim[0], DC_CEIL_DIV(dim[1], 4), DC_CEIL_DIV(dim[2], 4), DC_STEM_OUT);
    return dc_record(t, &stem_op, y, DC_INPUTS(images, weight, bias), DC_NO_ATTRS);
}
