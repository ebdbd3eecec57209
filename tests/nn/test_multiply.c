#include "support/test.h"

#include "nn/matmul/multiply_cpu.h"

enum { ROWS = 131, COLUMNS = 97, DEPTH = 89 };

/* Small whole numbers, whose sums are exact in any order. */
static float *matrix(int count, int period) {
    float *values = test_alloc(count, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = (float)(i % period - 2);
    return values;
}

static void check_product(bool transpose_a, bool transpose_b, bool accumulate) {
    const float *a = matrix(ROWS * DEPTH, 5), *b = matrix(DEPTH * COLUMNS, 7);
    float *c = matrix(ROWS * COLUMNS, 3), *expected = matrix(ROWS * COLUMNS, 3);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        const int row = i / COLUMNS, column = i % COLUMNS;
        if (!accumulate) expected[i] = 0;
        for (int k = 0; k < DEPTH; k++)
            expected[i] += a[transpose_a ? k * ROWS + row : row * DEPTH + k] *
                           b[transpose_b ? column * DEPTH + k : k * COLUMNS + column];
    }
    const int before = omp_get_max_threads();
    omp_set_num_threads(3);
    dc_multiply(transpose_a, transpose_b, ROWS, COLUMNS, DEPTH, a, b, accumulate, c);
    omp_set_num_threads(before);
    int wrong = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) wrong += c[i] != expected[i];
    ck_assert_int_eq(wrong, 0);
}

START_TEST(a_product_that_threads_share_is_the_definitions) {
    for (int way = 0; way < 8; way++) check_product(way & 1, way & 2, way & 4);
}
END_TEST

TEST_SUITE(multiply, a_product_that_threads_share_is_the_definitions)
