#include "nn/conv/quantized/quantized.h"

#include "autograd/plan/lowering.h"
#include "nn/conv/quantized/quantized_kernels.h"

const char *const dc_byte_format_names[] = {"fp8", "int8", NULL};

bool dc_expect_byte_format(dc_device *device, dc_byte_format format) {
    int (*architecture)(void) = DC_IF_CUDA(dc_quantized_conv_architecture_cuda);
    const int least = format == DC_FP8 ? 89 : 75;
    if (architecture && dc_is_gpu(device) && architecture() < least)
        dc_fail(device->ctx, DC_ERR_DEVICE,
                "%s cannot compute in %s, which takes sm_%d or newer, and a build for it; %sset "
                "quantization=null to "
                "run the model in floats",
                device->name, dc_byte_format_names[format - DC_FP8], least,
                format == DC_FP8 ? "quantize it to int8, or " : "");
    return dc_ok(device->ctx);
}

bool dc_can_quantize(dc_spec weight) {
    return weight.rank == 4 && weight.dim[1] == weight.dim[2] &&
           weight.dim[0] % DC_QUANTIZED_MULTIPLE == 0 && weight.dim[3] % DC_QUANTIZED_MULTIPLE == 0;
}

static const dc_op quantize_op = {.name = "quantize",
                                  DC_KERNELS(dc_quantize),
                                  .lower = dc_quantized_lower,
                                  .lower_stage = DC_LOWER_BYTES};

const dc_quantization *dc_quantization_by(const dc_node *node) {
    return node->op == &quantize_op ? node->attrs : NULL;
}

/* A kernel as large as the image makes a product of rows. */
static dc_conv_shape shape_of(const int *x, const int *w, const dc_conv_options *o) {
    dc_conv_shape s = {x[0], dc_conv_out_size(x[1], w[1], o), dc_conv_out_size(x[2], w[2], o), w[0],
                       .source = {x[1], x[2], x[3], w[1], o->stride, o->pad, o->dilation}};
    if (w[1] == x[1] && w[2] == x[2] && !o->pad)
        s.source = (dc_conv_source){1, 1, x[1] * x[2] * x[3], 1, 1, 0, 1};
    s.addend_height = o->residual ? s.height : 0;
    s.addend_width = o->residual ? s.width : 0;
    return s;
}

dc_tensor *dc_quantized_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                             dc_conv_options options, dc_quantization input) {
    static const dc_op weight_op = {.name = "quantize_weight", DC_KERNELS(dc_quantize_weight)};
    static const dc_op op = {.name = "quantized_conv",
                             DC_KERNELS(dc_quantized_conv),
                             .prepare = dc_quantized_conv_prepare_cpu,
                             .lower = DC_IF_CUDA(dc_conv_lower_cuda),
                             .weights = DC_PRODUCT_WEIGHTS | 1 << DC_QUANTIZED_SCALES};
    const dc_dtype dtype = x->spec.dtype;
    if (!dc_expect_conv(t, x, weight, bias, &options) ||
        !dc_expect(t, &op,
                   options.groups == 1 && dc_can_quantize(weight->spec) &&
                       (!bias || bias->spec.dtype == dtype),
                   "there is no kernel for a weight %s", dc_spec_format(weight->spec).text))
        return dc_placeholder(t);
    const dc_quantized_problem p = {shape_of(x->spec.dim, weight->spec.dim, &options), dtype, input,
                                    .relu = options.relu};
    const dc_spec y = DC_SPEC(dtype, p.shape.images, p.shape.height, p.shape.width, p.shape.out);
    if (options.residual) dc_expect_spec(t, &op, options.residual, y);
    const dc_node *w = dc_record_many(
        t, &weight_op, DC_OUTPUTS(dc_spec_as(weight->spec, DC_U8), DC_SPEC(DC_F32, p.shape.out)),
        DC_INPUTS(weight), DC_ATTRS(input));
    x = dc_record(t, &quantize_op, dc_spec_as(x->spec, DC_U8), DC_INPUTS(x), DC_ATTRS(input));
    return dc_record(t, &op, y, DC_INPUTS(options.residual, x, w->out[0], bias, w->out[1]),
                     DC_ATTRS(p));
}
