/* The cases that tools/oracles/functional_fixtures.py had PyTorch compute. */
#ifndef DC_TESTS_NN_FUNCTIONAL_CASES_H
#define DC_TESTS_NN_FUNCTIONAL_CASES_H

#include "support/tensors.h"

/* Compares the values and gradients of all the op's cases with PyTorch's, in each precision of the
 * device under test. It prints every difference before it fails. */
void functional_expect_pytorchs(const char *op);

/* Exports each case as CASE.onnx, beside its inputs CASE.input... and its result CASE.output as raw
 * floats. The folder is $DETC_ONNX_CASES, where cli/test_functional_onnx.sh finds them, or else the
 * test's own. */
void functional_export(const char *op);

#define expect_refusal(call, text)                                                                 \
    do {                                                                                           \
        (void)(call);                                                                              \
        test_expect_error(text);                                                                   \
    } while (0)

#endif
