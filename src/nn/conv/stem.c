#include "nn/conv/stem.h"

#include "autograd/op.h"
#include "nn/conv/stem_kernels.h"
#include "nn/pool/resample.h"

static bool has_kernel(const dc_layer *layer, const dc_tensor *images) {
    dc_spec weight = DC_SPEC(DC_BF16, DC_STEM_OUT, DC_STEM_KERNEL, DC_STEM_KERNEL, DC_STEM_PADDED);
    return dc_spec_equal(layer->weight->compute.spec, weight) && layer->options.in <= DC_STEM_IN &&
           layer->bias->compute.spec.dtype == DC_BF16 && layer->options.frozen &&
           !images->needs_grad;
}

dc_tensor *dc_stem(dc_tape *t, const dc_layer *layer, dc_tensor *images) {
    static const dc_op op = {.name = "stem", .cuda = DC_IF_CUDA(dc_stem_cuda)};
    if (!has_kernel(layer, images)) {
        dc_tensor *x = dc_conv(t, layer, images, (dc_conv_options){.stride = 2, .relu = true});
        return dc_max_pool(t, x, 3, 2, 1);
    }
    const int *dim = images->spec.dim;
    dc_expect_spec(t, &op, images, DC_SPEC(DC_BF16, dim[0], dim[1], dim[2], DC_STEM_PADDED));
    dc_tensor *weight = dc_input(t, &layer->weight->compute),
              *bias = dc_input(t, &layer->bias->compute);
    dc_spec y =
        DC_SPEC(DC_BF16, dim[0], DC_CEIL_DIV(dim[1], 4), DC_CEIL_DIV(dim[2], 4), DC_STEM_OUT);
    return dc_record(t, &op, y, DC_INPUTS(images, weight, bias), DC_NO_ATTRS);
}
