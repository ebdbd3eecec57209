/* A program that waits for the whole GPU spoils a graph's capture. Here the wait comes from within
 * the capture, since the driver may crash if another thread's falls on its very end. */
#include "support/tensors.h"

#include "autograd/core/op.h"
#include "autograd/plan/plan.h"
#include "base/os/library.h"

static int launches;

/* A plan's second run is the one that it captures. */
static void copy_and_spoil(const dc_launch *k) {
    if (++launches == 2)
        ((int (*)(void))dc_library_symbol(dc_library_open(DC_CUDA_DRIVER), "cuCtxSynchronize"))();
    dc_device_copy(k->device, k->out[0], k->in[0], dc_spec_size(k->out_spec[0]));
}

START_TEST(a_spoiled_capture_is_put_off_and_its_run_is_right) {
    static const dc_op op = {.name = "spoil", .cuda = copy_and_spoil};
    static const int launches_after[] = {1, 3, 4, 4};
    dc_device *device = test_device(DC_F32);
    device->options.hosted = true;
    dc_tape *t = dc_tape_new(device);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1), (const float[]){0});
    dc_tensor *y = dc_record(t, &op, x->spec, DC_INPUTS(x), DC_ATTRS(launches));
    y = dc_keep(dc_add(t, y, x));
    dc_plan *plan = test_plan_of(t);
    for (int run = 0; run < DC_COUNT(launches_after); run++) {
        dc_write(t, x, &(float){(float)run});
        ck_assert_int_eq(dc_plan_run(plan), DC_OK);
        test_expect_near(t, y, &(float){2.0f * (float)run}, 0);
        ck_assert_int_eq(launches, launches_after[run]);
    }
    test_expect_text(test_notes(), "spoiled the capture");
}
END_TEST

TEST_SUITE(capture, TEST_ONLY_IF(test_on_gpu, a_spoiled_capture_is_put_off_and_its_run_is_right))
