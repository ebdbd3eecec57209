/* Comparing with other programs: PyTorch, whose values the scripts in tools/oracles wrote to
 * tests/fixtures/tensors, and ONNX Runtime. */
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

/* A fixture that op_fixtures.py's `write` made, and how detc computes each of its cases. */
typedef struct {
    const char *path;
    test_forward_fn *compute; /* is given the case's name; returns NULL if it knows none such */
} oracle_cases;

/* Compares the types, values and gradients of every case, in each precision. It prints all that
 * differ before it fails. */
void oracle_expect_cases(oracle_cases cases);
/* Compares the gradients of the smooth cases with finite differences. */
void oracle_expect_slopes(oracle_cases cases);

/* Exports y as NAME.onnx, beside the raw values of its inputs and its result. The folder is the
 * test's own, or $DETC_ONNX_CASES: cli/test_ops_onnx.sh runs each suite that calls one of these
 * two, and has ONNX Runtime check the files. */
void oracle_export(dc_tape *t, const char *name, int count, dc_tensor *const *inputs, dc_tensor *y);
void oracle_export_cases(oracle_cases cases);

#endif
