#include "support/tensors.h"

#include <math.h>

#include "autograd/plan/plan.h"
#include "base/random.h"
#include "cvops/roi/roi.h"
#include "nn/conv/quantized/quantized.h"
#include "nn/pool/resample.h"

/* E4M3 has three bits after the point, and its least exponent is -6. */
static double nearest(dc_byte_format format, double x) {
    if (format == DC_INT8) return fmin(fmax(nearbyint(x), -128), 127);
    const double step = ldexp(1, DC_MAX(ilogb(x), -6) - 3);
    return fmin(fmax(nearbyint(x / step) * step, -448), 448);
}

START_TEST(a_byte_is_the_nearest_number_of_its_format) {
    ck_assert_int_eq(dc_byte_from_float(DC_FP8, 1), 0x38);
    ck_assert_int_eq(dc_byte_from_float(DC_FP8, -INFINITY), 0xFE);
    ck_assert_float_nan(dc_byte_to_float(DC_FP8, dc_byte_from_float(DC_FP8, NAN)));
    for (dc_byte_format format = DC_FP8; format <= DC_INT8; format++)
        for (int exponent = -18; exponent < 5; exponent++)
            for (int i = -128; i <= 128; i++) { /* which has ties, and their neighbours */
                const float x = ldexpf((float)i, exponent);
                ck_assert_double_eq(dc_byte_to_float(format, dc_byte_from_float(format, x)),
                                    nearest(format, x));
            }
}
END_TEST

/* Each of a device's ways to compute in bytes. */

typedef struct {
    dc_dtype dtype;
    dc_byte_format format;
    int processors; /* few bring Hopper's larger tiles; 0 leaves its kernel out */
} way;

static const way ways[] = {{DC_F32, DC_FP8, 0},    {DC_F32, DC_INT8, 0},   {DC_F16, DC_INT8, 0},
                           {DC_BF16, DC_FP8, 0},   {DC_BF16, DC_FP8, 2},   {DC_BF16, DC_INT8, 2},
                           {DC_BF16, DC_FP8, 12},  {DC_BF16, DC_INT8, 12}, {DC_BF16, DC_FP8, 132},
                           {DC_BF16, DC_INT8, 132}};

/* NULL if the device lacks it. */
static dc_tape *tape_for(way w) {
    if (!test_on_gpu && w.dtype != DC_F32) return NULL;
    dc_device *device = test_device(w.dtype);
    if (dc_feature_dtype(device) != w.dtype || (w.processors && !device->is_hopper)) return NULL;
    if (!dc_expect_byte_format(device, w.format)) {
        test_expect_error("takes sm_89 or newer");
        return NULL;
    }
    device->options.library_convs = !w.processors;
    if (w.processors) device->processors = w.processors;
    return dc_tape_new(device);
}

/* One layer */

typedef struct {
    int images, height, width, in, out, kernel, stride, pad, dilation;
} layer_case;

static float *rounded(const float *values, int64_t count, dc_byte_format format, float scale) {
    float *result = test_alloc(count, sizeof *result);
    for (int64_t i = 0; i < count; i++)
        result[i] = (float)nearest(format, values[i] / scale) * scale;
    return result;
}

/* Before its bias. */
static double convolved(const layer_case *c, const float *image, const float *filter, int y,
                        int x) {
    double sum = 0;
    for (int tap = 0; tap < c->kernel * c->kernel; tap++) {
        const int row = y * c->stride - c->pad + tap / c->kernel * c->dilation;
        const int column = x * c->stride - c->pad + tap % c->kernel * c->dilation;
        if (row < 0 || row >= c->height || column < 0 || column >= c->width) continue;
        for (int i = 0; i < c->in; i++)
            sum += (double)image[(row * c->width + column) * c->in + i] * filter[tap * c->in + i];
    }
    return sum;
}

static void check_layer(const layer_case *c, dc_byte_format format) {
    const dc_quantization input = {format, format == DC_FP8 ? 0x1p-8f : 0x1p-7f};
    dc_conv_options o = {c->stride, c->pad, .relu = true, .dilation = c->dilation};
    const int height = dc_conv_out_size(c->height, c->kernel, &o);
    const int width = dc_conv_out_size(c->width, c->kernel, &o);
    const int area = c->height * c->width * c->in, length = c->kernel * c->kernel * c->in;
    const int count = c->images * height * width * c->out;
    float *x = test_random(c->images * area, 1), *weight = test_random(c->out * length, 2);
    const float *bias = test_random(c->out, 3), *addend = test_random(count, 4);
    const float *rounded_x = rounded(x, c->images * area, format, input.scale);
    float *expected = test_alloc(count, sizeof *expected);
    for (int out = 0; out < c->out; out++) {
        float *filter = weight + out * length, largest = 0;
        for (int i = 0; i < length; i++) {
            filter[i] = ldexpf(filter[i], -2 - out % 4);
            largest = fmaxf(largest, fabsf(filter[i]));
        }
        filter = rounded(filter, length, format, largest / (format == DC_FP8 ? 448 : 127));
        for (int at = out, pixel = 0; at < count; at += c->out, pixel++) {
            const double sum = convolved(c, rounded_x + pixel / (height * width) * area, filter,
                                         pixel / width % height, pixel % width);
            expected[at] = (float)fmax(sum + bias[out] + addend[at], 0);
        }
    }
    for (const way *w = ways; w < ways + DC_COUNT(ways); w++) {
        dc_tape *t = w->format == format ? tape_for(*w) : NULL;
        if (!t) continue;
        o.residual = test_input(t, DC_SPEC(w->dtype, c->images, height, width, c->out), addend);
        dc_tensor *y = dc_keep(dc_quantized_conv(
            t, test_input(t, DC_SPEC(w->dtype, c->images, c->height, c->width, c->in), x),
            test_input(t, DC_SPEC(w->dtype, c->out, c->kernel, c->kernel, c->in), weight),
            test_input(t, DC_SPEC(w->dtype, c->out), bias), o, input));
        test_steps_of(t, test_plan_of(t));
        /* Tensor cores keep fewer bits of a sum of fp8. */
        test_expect_near(t, y, expected, !test_on_gpu ? 1e-4f : format == DC_FP8 ? 0.03f : 0.005f);
    }
}

START_TEST(a_layer_sums_the_products_of_its_rounded_operands) {
    static const layer_case cases[] = {{2, 9, 15, 128, 256, 1, 1, 0, 1},
                                       {1, 9, 11, 256, 128, 1, 2, 0, 1},
                                       {2, 7, 10, 128, 128, 3, 1, 2, 2},
                                       {1, 10, 7, 128, 128, 3, 2, 1, 1},
                                       {5, 2, 2, 128, 128, 2, 1, 0, 1}};
    for (int i = 0; i < 2 * DC_COUNT(cases); i++)
        check_layer(&cases[i / 2], i % 2 ? DC_FP8 : DC_INT8);
}
END_TEST

/* A detector in small */

enum { IMAGES = 2, HEIGHT = 18, WIDTH = 22, ROIS = 6, MOST_LAYERS = 20, RESULTS = 3 };

typedef struct {
    dc_tape *t;
    dc_dtype dtype;
    dc_byte_format format; /* without one, it measures `largest` */
    float *largest;
    int layers;
    dc_tensor *results[RESULTS];
} network;

static dc_tensor *weights(network *n, dc_spec spec, float size) {
    float *values = test_random(dc_spec_count(spec), 100 * n->layers + spec.rank);
    for (int64_t i = 0; i < dc_spec_count(spec); i++) values[i] *= size;
    dc_buffer *buffer = test_buffer(dc_tape_device(n->t), spec, values);
    buffer->is_weight = true;
    return dc_input(n->t, buffer);
}

static dc_tensor *layer(network *n, dc_tensor *x, int out, int kernel, dc_conv_options options) {
    const int in = x->spec.dim[3];
    float *largest = &n->largest[n->layers++];
    dc_tensor *weight = weights(n, DC_SPEC(n->dtype, out, kernel, kernel, in),
                                exp2f(-floorf(log2f((float)(kernel * kernel * in)) / 2 - 0.5f)));
    dc_tensor *bias = weights(n, DC_SPEC(out < 128 ? DC_F32 : n->dtype, out), 0.25f);
    if (n->format && in >= 128 && out >= 128)
        return dc_quantized_conv(n->t, x, weight, bias, options,
                                 (dc_quantization){n->format, *largest / dc_byte_most(n->format)});
    const float *values = n->format ? NULL : test_read(n->t, x);
    for (int64_t i = 0; values && i < dc_spec_count(x->spec); i++)
        *largest = fmaxf(*largest, fabsf(values[i]));
    return dc_fused_conv(n->t, x, weight, bias, options);
}

static dc_tensor *block(network *n, dc_tensor *x, int stride) {
    dc_tensor *y = layer(n, x, 128, 3, (dc_conv_options){stride, .pad = 1, .relu = true});
    if (stride > 1) x = layer(n, x, 256, 1, (dc_conv_options){.stride = stride});
    return layer(n, y, 256, 1, (dc_conv_options){.residual = x, .relu = true});
}

static dc_boxes some_boxes(dc_tape *t) {
    float xyxy[IMAGES * ROIS][4];
    for (int i = 0; i < IMAGES * ROIS; i++) {
        const float corner = (float)i - 1.5f, side = 0.7f + 3 * (float)(i % ROIS);
        memcpy(xyxy[i], (float[]){corner, corner / 2, corner + side, corner / 2 + side},
               sizeof xyxy[i]);
    }
    return (dc_boxes){test_input(t, DC_SPEC(DC_F32, IMAGES, ROIS, 4), xyxy),
                      .count = test_input(t, DC_SPEC(DC_I32, IMAGES), (int32_t[]){ROIS, ROIS})};
}

static void record(network *n) {
    const dc_conv_options plain = {0}, padded = {.pad = 1, .relu = true};
    const dc_spec spec = DC_SPEC(n->dtype, IMAGES, HEIGHT, WIDTH, 64);
    dc_tensor *x = test_input(n->t, spec, test_random(dc_spec_count(spec), 7));
    x = layer(n, layer(n, x, 256, 1, (dc_conv_options){.relu = true}), 256, 1, plain);
    dc_tensor *fine = block(n, block(n, x, 1), 1), *coarse = block(n, fine, 2);
    coarse = layer(n, coarse, 256, 1, plain);
    fine = dc_add_upsampled(n->t, layer(n, fine, 256, 1, plain), coarse);
    n->results[0] = dc_keep(layer(n, layer(n, fine, 256, 3, padded), 24, 1, plain));
    n->results[1] = dc_keep(layer(n, coarse, 128, 3, padded));
    const dc_roi_options options = {3, 3, 2, {1, 2}, .finest_scale = 4};
    x = dc_roi_align(n->t, (dc_pyramid){2, {fine, coarse}}, some_boxes(n->t), &options);
    n->results[2] =
        dc_keep(layer(n, layer(n, x, 128, 3, (dc_conv_options){.relu = true}), 128, 1, plain));
}

/* Of the worst pixel, over the size of a usual one. */
static double error_of(const float *values, const float *expected, dc_spec spec) {
    double worst = 0, size = 0;
    for (int64_t row = 0, i = 0; row < dc_spec_rows(spec); row++) {
        double error = 0;
        for (int c = 0; c < dc_spec_columns(spec); c++, i++) {
            error += pow(values[i] - expected[i], 2);
            size += pow(expected[i], 2);
        }
        if (!(error <= worst)) worst = error;
    }
    return sqrt(worst / size * (double)dc_spec_rows(spec));
}

START_TEST(a_plan_stays_in_bytes_from_its_first_layer_to_its_last) {
    float largest[MOST_LAYERS] = {0};
    network floats = {test_tape(DC_F32), DC_F32, .largest = largest};
    record(&floats);
    for (const way *w = ways; w < ways + DC_COUNT(ways); w++) {
        network n = {tape_for(*w), w->dtype, w->format, .largest = largest};
        if (!n.t) continue;
        record(&n);
        const char *steps = test_steps_of(n.t, test_plan_of(n.t));
        ck_assert_int_eq(test_step_count(steps, "quantize"), !w->processors);
        ck_assert_int_eq(test_step_count(steps, "quantized_roi_align"), 1);
        ck_assert(!test_step_count(steps, "quantize_weight") &&
                  !test_step_count(steps, "add_upsampled"));
        for (int i = 0; i < RESULTS; i++) {
            const double error =
                error_of(test_read(n.t, n.results[i]), test_read(floats.t, floats.results[i]),
                         n.results[i]->spec);
            ck_assert_msg(error < (w->format == DC_FP8 ? 0.2 : 0.08) && error > 0.005,
                          "way %d, result %d: the error is %g", (int)(w - ways), i, error);
        }
    }
}
END_TEST

TEST_SUITE(quantized, a_byte_is_the_nearest_number_of_its_format,
           a_layer_sums_the_products_of_its_rounded_operands,
           a_plan_stays_in_bytes_from_its_first_layer_to_its_last)
