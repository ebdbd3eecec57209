/* Tensors from and to a program's memory on the device. */
#include "support/tensors.h"

#include <detc/device_memory.h>

static void *on_device(dc_tape *t, const void *values, size_t size) {
    return test_buffer(dc_tape_device(t), DC_SPEC(DC_U8, (int)size), values)->data;
}

START_TEST(values_of_any_type_and_strides_come_in) {
    dc_tape *t = test_tape(DC_F32);
    const double doubles[] = {1, 2, 3, 4, 5, 6.5};
    dc_tensor *x = dc_tensor_new_as(t, DC_BF16, DC_SHAPE(3, 2), NULL);
    const double *last_row = (double *)on_device(t, doubles, sizeof doubles) + 3;
    dc_write_from_device(t, x, last_row, DC_VALUES_F64, (int64_t[]){1, -3}, NULL);
    test_expect_near(t, x, (float[]){4, 1, 5, 2, 6.5f, 3}, 0);
    const uint8_t bytes[] = {0, 255};
    dc_write_from_device(t, x, on_device(t, bytes, 2), DC_VALUES_U8, (int64_t[]){0, 1}, NULL);
    test_expect_near(t, x, (float[]){0, 255, 0, 255, 0, 255}, 0);

    const int64_t longs[] = {(1 << 24) + 1, INT64_MAX, -((int64_t)1 << 32)};
    int32_t ints[3];
    x = dc_tensor_new_as(t, DC_I32, DC_SHAPE(3), NULL);
    dc_write_from_device(t, x, on_device(t, longs, sizeof longs), DC_VALUES_I64, NULL, NULL);
    ck_assert_int_eq(dc_read(t, x, ints), DC_OK);
    ck_assert(ints[0] == (1 << 24) + 1 && ints[1] == INT32_MAX && ints[2] == INT32_MIN);
}
END_TEST

START_TEST(values_go_out_as_floats) {
    const int gpu = test_on_gpu ? 0 : DC_CPU;
    dc_tape *t = test_tape(DC_F32);
    float values[3] = {0};
    void *memory = dc_memory_new(test_ctx(), gpu, sizeof values);
    dc_tensor *x = dc_tensor_new_as(t, DC_F16, DC_SHAPE(3), (float[]){1, -2, 0.5f});
    dc_read_to_device(t, dc_add(t, x, x), memory, NULL);
    dc_memory_read(test_ctx(), gpu, memory, sizeof values, values);
    dc_memory_free(gpu, memory);
    test_expect_ok();
    test_expect_values(values, (float[]){2, -4, 1}, 3, 0);
}
END_TEST

START_TEST(wrong_memory_is_an_error) {
    dc_tape *t = test_tape(DC_F32);
    float values[2] = {0};
    char *memory = on_device(t, values, sizeof values);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(1), NULL);
    dc_write_from_device(t, x, memory + 1, DC_VALUES_F32, NULL, NULL);
    test_expect_error("not a multiple of their size");
    dc_write_from_device(t, x, memory, (dc_value_type)9, NULL, NULL);
    test_expect_error("9 is no dc_value_type");
    dc_write_from_device(t, dc_labels(t, 1, 2, NULL), memory, DC_VALUES_I32, NULL, NULL);
    test_expect_error("use dc_write");
    if (!test_on_gpu) return;
    dc_read_to_device(t, x, values, NULL);
    test_expect_error("not in the memory of GPU 0");
}
END_TEST

TEST_SUITE(device_values, values_of_any_type_and_strides_come_in, values_go_out_as_floats,
           wrong_memory_is_an_error)
