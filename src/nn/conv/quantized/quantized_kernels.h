#ifndef DC_NN_CONV_QUANTIZED_QUANTIZED_KERNELS_H
#define DC_NN_CONV_QUANTIZED_QUANTIZED_KERNELS_H

#include "nn/conv/conv_kernels.h"
#include "nn/pool/resample_kernels.h"
#include "nn/quantization.h"

enum { DC_QUANTIZED_MULTIPLE = 128 }; /* of a layer's channels */

/* The input after a product's four: f32 [O], what a sum of products of bytes is worth. */
enum { DC_QUANTIZED_SCALES = DC_PRODUCT_BIAS + 1 };

/* relu(x * weight + bias + addend). The addend and y are bytes if they have a format, and otherwise
 * of the bias's type. */
typedef struct {
    dc_conv_shape shape;
    dc_dtype dtype;
    dc_quantization x, addend, y;
    int relu;
} dc_quantized_problem;

/* The addend's pixel for a pixel of y. */
DC_HOST_DEVICE int dc_addend_pixel(const dc_conv_shape *s, int pixel) {
    if (s->addend_height == s->height && s->addend_width == s->width) return pixel;
    const dc_map fine = {s->height, s->width, 1}, coarse = {s->addend_height, s->addend_width, 1};
    const dc_pixel at = dc_pixel_at(fine, pixel);
    return dc_map_offset(coarse, at.image, dc_nearest(at.y, fine.height, coarse.height),
                         dc_nearest(at.x, fine.width, coarse.width));
}

/* The scale of a weight's row, from its largest magnitude. */
DC_HOST_DEVICE float dc_weight_scale(dc_byte_format format, float largest) {
    return largest > 1e-30f ? largest / dc_byte_most(format) : 1;
}

/* The first two have a dc_quantization, which is the layer's input's. */
DC_DECLARE_KERNELS(dc_quantize);
DC_DECLARE_KERNELS(dc_quantize_weight); /* out: bytes, scales */
DC_DECLARE_KERNELS(dc_quantized_conv);

DC_BEGIN_C
size_t dc_quantized_conv_prepare_cpu(dc_launch *k);
/* That of the kernel's code on the current GPU, as 89 for sm_89. */
int dc_quantized_conv_architecture_cuda(void);
bool dc_quantized_lower(struct dc_lowering *l);
DC_END_C

#endif
