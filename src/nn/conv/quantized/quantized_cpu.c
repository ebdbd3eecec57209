/* The CPU convolves the bytes' numbers as floats. That tells what 8 bits cost, but is no faster. */
#include "nn/conv/quantized/quantized_kernels.h"

void dc_quantize_cpu(const dc_launch *k) {
    const dc_quantization q = DC_ATTRS_AS(dc_quantization, k);
    uint8_t *bytes = k->out[0];
#pragma omp parallel for
    for (int64_t i = 0; i < k->count; i++)
        bytes[dc_byte_place(i)] = dc_byte_from_float(
            q.format, dc_load_float(k->in[0], k->in_spec[0].dtype, i) * (1 / q.scale));
}

void dc_quantize_weight_cpu(const dc_launch *k) {
    const dc_quantization q = DC_ATTRS_AS(dc_quantization, k);
    const dc_spec spec = k->in_spec[0];
    const int64_t length = k->count / spec.dim[0];
    uint8_t *bytes = k->out[0];
#pragma omp parallel for
    for (int row = 0; row < spec.dim[0]; row++) {
        float largest = 0;
        for (int64_t i = row * length; i < (row + 1) * length; i++)
            largest = fmaxf(largest, fabsf(dc_load_float(k->in[0], spec.dtype, i)));
        const float scale = dc_weight_scale(q.format, largest);
        for (int64_t i = row * length; i < (row + 1) * length; i++)
            bytes[dc_byte_place(i)] =
                dc_byte_from_float(q.format, dc_load_float(k->in[0], spec.dtype, i) / scale);
        ((float *)k->out[1])[row] = scale * q.scale;
    }
}

static dc_conv_problem problem_in_floats(const dc_conv_shape *s) {
    const dc_conv_source *x = &s->source;
    dc_conv_problem p = {DC_CONV_FORWARD, s->images, x->height,   x->width,   x->channels,
                         s->height,       s->width,  s->out,      x->kernel,  x->kernel,
                         x->stride,       x->pad,    x->dilation, .groups = 1};
    if (!dc_source_is_matrix(x)) return p;
    p.images = dc_conv_rows(s);
    p.height = p.width = p.out_height = p.out_width = 1;
    return p;
}

static size_t bytes_as_floats(dc_spec spec) {
    return DC_ROUND_UP(sizeof(float) * dc_spec_count(spec), DC_ALIGNMENT);
}

size_t dc_quantized_conv_prepare_cpu(dc_launch *k) {
    if (dc_is_gpu(k->device)) return 0;
    const dc_conv_problem p = problem_in_floats(&DC_ATTRS_AS(dc_quantized_problem, k).shape);
    dc_launch inner = {k->device, .count = k->count, .attrs = &p};
    const size_t scratch = dc_conv_prepare_cpu(&inner);
    k->prepared = inner.prepared;
    return scratch + bytes_as_floats(k->in_spec[DC_PRODUCT_FIRST]) +
           bytes_as_floats(k->in_spec[DC_PRODUCT_SECOND]) + bytes_as_floats(k->out_spec[0]);
}

static float *take_floats(dc_launch *inner, dc_spec spec) {
    float *floats = inner->scratch;
    inner->scratch = (char *)inner->scratch + bytes_as_floats(spec);
    return floats;
}

static void finish_pixel(const dc_launch *k, const float *sums, int pixel) {
    const dc_quantized_problem *p = k->attrs;
    const float *scales = k->in[DC_QUANTIZED_SCALES];
    const uint8_t *bias = k->in[DC_PRODUCT_BIAS], *addend = k->in[DC_PRODUCT_ADDEND];
    const int64_t out = p->shape.out, from = addend ? dc_addend_pixel(&p->shape, pixel) * out : 0;
    for (int64_t c = 0, i = pixel * out; c < out; c++, i++) {
        float y = fmaf(sums[i], scales[c], bias ? dc_load_float(bias, p->dtype, c) : 0);
        if (addend && p->addend.format)
            y = fmaf(dc_byte_to_float(p->addend.format, addend[dc_byte_place(from + c)]),
                     p->addend.scale, y);
        else if (addend)
            y += dc_load_float(addend, p->dtype, from + c);
        if (p->relu && y < 0) y = 0;
        if (p->y.format)
            ((uint8_t *)k->out[0])[dc_byte_place(i)] =
                dc_byte_from_float(p->y.format, y * (1 / p->y.scale));
        else
            dc_store_float(k->out[0], p->dtype, i, y);
    }
}

void dc_quantized_conv_cpu(const dc_launch *k) {
    const dc_quantized_problem *p = k->attrs;
    const dc_conv_problem in_floats = problem_in_floats(&p->shape);
    dc_launch inner = {k->device, .count = k->count, .attrs = &in_floats, .scratch = k->scratch,
                       .prepared = k->prepared};
    for (int operand = DC_PRODUCT_FIRST; operand <= DC_PRODUCT_SECOND; operand++) {
        float *numbers = take_floats(&inner, k->in_spec[operand]);
        dc_bytes_to_floats(numbers, k->in[operand], dc_spec_count(k->in_spec[operand]),
                           (dc_quantization){p->x.format, 1});
        inner.in[operand] = numbers;
    }
    inner.out[0] = take_floats(&inner, k->out_spec[0]);
    dc_conv_cpu(&inner);
#pragma omp parallel for
    for (int pixel = 0; pixel < dc_conv_rows(&p->shape); pixel++)
        finish_pixel(k, inner.out[0], pixel);
}
