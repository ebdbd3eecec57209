/* The reference is a plain convolution, whose weight is zero between the groups. */
#include "support/tensors.h"

#include <math.h>

#include "autograd/ops/ops.h"
#include "nn/conv/conv.h"

enum { IMAGES = 2, HEIGHT = 13, WIDTH = 10, TAPS = 9 };

typedef struct {
    int groups, width, stride;
} shape;

typedef struct {
    const float *y, *dx, *dw;
    int64_t y_count, x_count;
} outcome;

/* Convolves twice, so that the second use adds to the result and the gradients of the first. */
static outcome convolve(dc_tape *t, const shape *s, dc_spec spec, const float *values, bool plain) {
    int channels = spec.dim[0];
    dc_spec map = DC_SPEC(spec.dtype, IMAGES, HEIGHT, WIDTH, channels);
    dc_tensor *x = test_param(t, map, test_random(dc_spec_count(map), 1));
    dc_tensor *weight = test_param(t, spec, values), *sum = NULL;
    dc_tensor *bias = test_param(t, DC_SPEC(spec.dtype, channels), test_random(channels, 2));
    dc_conv_options options = {.stride = s->stride, .pad = 1, .groups = plain ? 1 : s->groups};
    for (int use = 0; use < 2; use++) {
        options.residual = sum;
        sum = plain ? dc_fused_conv(t, x, weight, bias, options)
                    : dc_grouped_conv(t, x, weight, bias, s->width, s->width, options);
    }
    int64_t count = dc_spec_count(sum->spec);
    dc_backward_from(t, sum, test_input(t, sum->spec, test_random(count, 3)));
    test_expect_ok();
    return (outcome){test_read(t, sum), test_read(t, dc_grad(x)), test_read(t, dc_grad(weight)),
                     count, dc_spec_count(map)};
}

/* Sums cancel, so the error is measured against the largest value. */
static void expect_close(const float *values, const float *expected, int64_t count,
                         dc_dtype dtype) {
    float largest = 0;
    for (int64_t i = 0; i < count; i++) largest = fmaxf(largest, fabsf(expected[i]));
    float reach = largest * (dtype != DC_F32 ? 2e-2f : 2e-5f);
    ck_assert_float_gt(largest, 0);
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(values[i] - expected[i]) <= reach))
            ck_abort_msg("value %d is %g, not %g", (int)i, values[i], expected[i]);
}

static void expect_plain(const shape *s, dc_dtype dtype) {
    int multiple = test_device(dtype)->channel_multiple, real = s->groups * s->width;
    int channels = DC_ROUND_UP(real, multiple), padded = DC_ROUND_UP(s->width, multiple);
    int count = channels * TAPS * padded, *places = test_alloc(count, sizeof *places);
    float *narrow = test_random(count, 4),
          *wide = test_alloc(channels, sizeof(float[TAPS]) * channels);
    for (int i = 0; i < count; i++) {
        int row = i / padded, out = row / TAPS, channel = i % padded;
        bool is_padding = out >= real || channel >= s->width;
        places[i] = is_padding ? -1 : row * channels + out / s->width * s->width + channel;
        if (is_padding)
            narrow[i] = 0;
        else
            wide[places[i]] = narrow[i];
    }
    outcome plain =
        convolve(test_tape(dtype), s, DC_SPEC(dtype, channels, 3, 3, channels), wide, true);
    outcome ours =
        convolve(test_tape(dtype), s, DC_SPEC(dtype, channels, 3, 3, padded), narrow, false);
    for (int i = 0; i < count; i++) narrow[i] = places[i] < 0 ? 0 : plain.dw[places[i]];
    expect_close(ours.y, plain.y, plain.y_count, dtype);
    expect_close(ours.dx, plain.dx, plain.x_count, dtype);
    expect_close(ours.dw, narrow, count, dtype);
}

START_TEST(groups_of_any_width_match_a_plain_convolution) {
    const shape shapes[] = {{32, 4, 1}, {8, 16, 2}, {2, 64, 1}, {4, 32, 2},
                            {3, 3, 1},  {8, 12, 1}, {16, 1, 1}, {5, 1, 2}};
    TEST_EACH_DTYPE (dtype)
        for (int i = 0; i < DC_COUNT(shapes); i++) expect_plain(&shapes[i], dtype);
}
END_TEST

TEST_SUITE(grouped, groups_of_any_width_match_a_plain_convolution)
