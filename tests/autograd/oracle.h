/* PyTorch's values, which tools/oracles/tensor_fixtures.py wrote to tests/fixtures/tensors. */
#ifndef DC_TESTS_AUTOGRAD_ORACLE_H
#define DC_TESTS_AUTOGRAD_ORACLE_H

#include "support/tensors.h"

#include "io/weight_file.h"

#define ORACLE_FOLDER "tests/fixtures/tensors/"

/* It lasts until the test ends. */
dc_weight_file *oracle_open(const char *path);
/* Its values are NULL if there is no such tensor. A scalar has the shape [1]. */
DC_PRINTF(2) test_argument oracle_tensor(dc_weight_file *file, const char *format, ...);
/* Compares shapes and values, as test_expect_near does. `name` is for the message. */
void oracle_expect(dc_tape *t, const dc_tensor *x, test_argument expected, float tolerance,
                   const char *name);

#endif
