#include "support/tensors.h"

#include <math.h>

#include "nn/conv/stem.h"
#include "nn/params/parameters.h"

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

static void release(void *all) {
    dc_parameters_release(all);
}

static void check_size(dc_dtype dtype, int height, int width) {
    dc_parameters *all = test_alloc(1, sizeof *all);
    all->device = test_device(dtype);
    test_defer(release, all);
    dc_spec spec = DC_SPEC(dtype, IMAGES, height, width, all->device->channel_multiple);
    problem p = {height,
                 width,
                 spec.dim[3],
                 test_random(dc_spec_count(spec), 1),
                 test_random(OUT * 3 * KERNEL * KERNEL, 2),
                 test_random(OUT, 3)};
    dc_layer_options options = dc_square_layer(3, OUT, KERNEL);
    options.frozen = true;
    const dc_layer *layer = dc_layer_new(all, options);
    dc_parameter weight = {"", layer->weight, DC_SPEC(DC_F32, OUT, 3, KERNEL, KERNEL),
                           .layout = DC_CHANNELS_LAST};
    dc_parameter_write(&weight, &layer->weight->values, p.weight);
    dc_buffer_write(&layer->bias->values, p.bias);
    dc_parameters_refresh(all);

    dc_tape *t = test_tape(dtype);
    dc_tensor *y = dc_stem(t, layer, test_input(t, spec, p.images));
    ck_assert(
        dc_spec_equal(y->spec, DC_SPEC(dtype, IMAGES, (height + 3) / 4, (width + 3) / 4, OUT)));
    test_expect_near(t, y, reference(&p, y->spec), test_tolerance(dtype));
}

START_TEST(the_stem_is_a_convolution_a_relu_and_a_pool) {
    TEST_EACH_DTYPE (dtype) {
        check_size(dtype, 64, 64);
        check_size(dtype, 37, 62);
        check_size(dtype, 1, 3);
        if (dtype != DC_F32) check_size(dtype, 4, 28 * 250); /* blocks take several tiles */
    }
}
END_TEST

TEST_SUITE(stem, the_stem_is_a_convolution_a_relu_and_a_pool)
