#include "support/tensors.h"

#include "nn/module/fused_layer.h"
#include "nn/params/parameters.h"

enum { N = 2, H = 3, W = 5, IN = 16, OUT = 8, SIDE = 2 };
enum { INPUTS = N * H * W * IN, OUTPUTS = N * H * W * SIDE * SIDE * OUT };
enum { WEIGHTS = IN * OUT * SIDE * SIDE };

static void release(void *parameters) {
    dc_parameters_release(parameters);
}

/* Small whole numbers, so that every sum is exact in bf16 too. */
static float *whole_numbers(int count, int seed) {
    float *values = test_random(count, seed);
    for (int i = 0; i < count; i++) values[i] = (float)(int)(2.5f * values[i]);
    return values;
}

typedef struct {
    float y[OUTPUTS], dx[INPUTS], dweight[WEIGHTS], dbias[OUT];
} reference;

/* By the definition. `weight` is PyTorch's [I,O,k,k], and its gradient the layer's [O,k,k,I]. */
static const reference *work_out(const float *x, const float *weight, const float *bias,
                                 const float *dy) {
    reference *r = test_alloc(1, sizeof *r);
    for (int at = 0; at < OUTPUTS; at++) {
        int o = at % OUT, column = at / OUT % (SIDE * W), row = at / OUT / (SIDE * W);
        int tap = row % SIDE * SIDE + column % SIDE, cell = row / SIDE * W + column / SIDE;
        float sum = bias[o];
        for (int i = 0; i < IN; i++) sum += x[cell * IN + i] * weight[(i * OUT + o) * 4 + tap];
        if (sum <= 0) continue;
        r->y[at] = sum;
        r->dbias[o] += dy[at];
        for (int i = 0; i < IN; i++) {
            r->dx[cell * IN + i] += dy[at] * weight[(i * OUT + o) * 4 + tap];
            r->dweight[(o * 4 + tap) * IN + i] += dy[at] * x[cell * IN + i];
        }
    }
    return r;
}

static const dc_layer *layer_with(dc_device *device, const float *weight, const float *bias) {
    dc_parameters *all = test_defer(release, test_alloc(1, sizeof *all));
    all->device = device;
    const dc_layer *layer = dc_layer_new(all, dc_square_layer(IN, OUT, SIDE));
    dc_parameter p = {"", layer->weight, DC_SPEC(DC_F32, IN, OUT, SIDE, SIDE),
                      .layout = DC_CHANNELS_LAST_TRANSPOSED};
    float stored[IN * OUT * SIDE * SIDE];
    dc_parameter_write(&p, &layer->weight->values, weight);
    dc_parameter_read(&p, &layer->weight->values, stored);
    test_expect_values(stored, weight, DC_COUNT(stored), 0);
    dc_parameter_write(&(dc_parameter){"", layer->bias, .spec = DC_SPEC(DC_F32, OUT)},
                       &layer->bias->values, bias);
    dc_parameters_refresh(all);
    return layer;
}

START_TEST(values_and_gradients_follow_the_definition) {
    const float *values = whole_numbers(INPUTS, 1), *weight = whole_numbers(WEIGHTS, 2);
    const float *bias = whole_numbers(OUT, 3), *dy = whole_numbers(OUTPUTS, 4);
    const reference *r = work_out(values, weight, bias, dy);
    TEST_EACH_DTYPE (dtype) {
        const dc_layer *layer = layer_with(test_device(dtype), weight, bias);
        dc_tape *t = test_tape(dtype);
        dc_tensor *x = test_param(t, DC_SPEC(dtype, N, H, W, IN), values);
        dc_tensor *y = dc_deconv(t, x, dc_entry_tensor(t, layer->weight),
                                 dc_entry_tensor(t, layer->bias), true);
        dc_backward_from(t, y, test_input(t, DC_SPEC(dtype, N, SIDE * H, SIDE * W, OUT), dy));
        test_expect_near(t, y, r->y, 0);
        test_expect_near(t, dc_grad(x), r->dx, 0);
        test_expect_near(t, dc_grad(dc_input(t, &layer->weight->compute)), r->dweight, 0);
        test_expect_near(t, dc_grad(dc_input(t, &layer->bias->compute)), r->dbias, 0);
    }
}
END_TEST

TEST_SUITE(deconv, values_and_gradients_follow_the_definition)
