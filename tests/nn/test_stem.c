#include "support/tensors.h"

#include <math.h>

#include "nn/conv/conv.h"

enum { OUT = 64, KERNEL = 7, IMAGES = 2 };

typedef struct {
    int height, width, channels;
    const float *images, *weight /* [OUT,3,7,7] */, *bias;
} problem;

static float convolved(const problem *p, int image, int row, int column, int filter) {
    double sum = p->bias[filter];
    for (int i = 0; i < 3 * KERNEL * KERNEL; i++) {
        int y = 2 * row - 3 + i / KERNEL % KERNEL, x = 2 * column - 3 + i % KERNEL;
        if (y < 0 || y >= p->height || x < 0 || x >= p->width) continue;
        sum +=
            p->weight[filter * 3 * KERNEL * KERNEL + i] *
            p->images[((image * p->height + y) * p->width + x) * p->channels + i / KERNEL / KERNEL];
    }
    return (float)fmax(sum, 0);
}

static float *reference(const problem *p, dc_spec y) {
    float *expected = test_alloc(dc_spec_count(y), sizeof *expected);
    for (int i = 0; i < dc_spec_count(y); i++) {
        int column = i / OUT % y.dim[2], row = i / OUT / y.dim[2] % y.dim[1];
        for (int r = DC_MAX(2 * row - 1, 0); r <= 2 * row + 1 && 2 * r < p->height; r++)
            for (int c = DC_MAX(2 * column - 1, 0); c <= 2 * column + 1 && 2 * c < p->width; c++)
                expected[i] =
                    fmaxf(expected[i], convolved(p, i / OUT / y.dim[2] / y.dim[1], r, c, i % OUT));
    }
    return expected;
}

static void check_size(dc_dtype dtype, int height, int width) {
    dc_spec spec = DC_SPEC(dtype, IMAGES, height, width, test_device(dtype)->channel_multiple);
    problem p = {height,
                 width,
                 spec.dim[3],
                 test_random(dc_spec_count(spec), 1),
                 test_random(OUT * 3 * KERNEL * KERNEL, 2),
                 test_random(OUT, 3)};
    dc_spec padded = DC_SPEC(dtype, OUT, KERNEL, KERNEL, p.channels);
    float *weight = test_alloc(dc_spec_count(padded), sizeof *weight);
    for (int i = 0, taps = KERNEL * KERNEL; i < OUT * 3 * taps; i++)
        weight[(i / taps / 3 * taps + i % taps) * p.channels + i / taps % 3] = p.weight[i];

    const dc_spec pooled = DC_SPEC(dtype, IMAGES, (height + 3) / 4, (width + 3) / 4, OUT);
    const float *expected = reference(&p, pooled);
    for (int way = 0; way <= test_device(dtype)->is_hopper; way++) {
        test_device(dtype)->options.library_convs = way;
        dc_tape *t = test_tape(dtype);
        dc_tensor *y = dc_stem(t, test_input(t, spec, p.images), test_input(t, padded, weight),
                               test_input(t, DC_SPEC(dtype, OUT), p.bias));
        ck_assert(dc_spec_equal(y->spec, pooled));
        test_expect_near(t, y, expected, test_tolerance(dtype));
    }
}

START_TEST(the_stem_is_a_convolution_a_relu_and_a_pool) {
    TEST_EACH_DTYPE (dtype) {
        check_size(dtype, 64, 64);
        check_size(dtype, 37, 62);
        check_size(dtype, 1, 3);
        if (dtype == DC_F32) continue;
        test_device(dtype)->processors = 1; /* so that blocks take several tiles */
        check_size(dtype, 35, 245);
    }
}
END_TEST

TEST_SUITE(stem, the_stem_is_a_convolution_a_relu_and_a_pool)
