/* What the heavy ops share in handling their operands: checking them, choosing their type, and
 * computing on 16-bit ones on the CPU. */
#ifndef DC_NN_OPERANDS_H
#define DC_NN_OPERANDS_H

#include "autograd/core/op.h"

enum { DC_ANY_RANK = 0 };

/* A tensor of this tape, of any float type and of this rank, which `what` describes. */
bool dc_expect_operand(dc_tape *t, const dc_op *op, const dc_tensor *x, int rank, const char *what);
/* Unless the two fit, it fails the context with both shapes and the rule that they break. */
bool dc_expect_fit(dc_tape *t, const dc_op *op, bool fit, const dc_tensor *a, const dc_tensor *b,
                   const char *rule);
/* NULL, or floats with one value for each of the `count` outputs of `weight`. */
bool dc_expect_bias(dc_tape *t, const dc_op *op, const dc_tensor *bias, const dc_tensor *weight,
                    int count);

/* The type in which a product takes these operands, as detc/functional.h says. Some may be NULL. */
dc_dtype dc_autocast_dtype(const dc_tape *t, dc_tensors operands);

/* The CPU's kernels know only f32. This runs one on f32 copies of a launch's 16-bit tensors, and
 * rounds its results. The copies lie at the start of the scratch memory, and the kernel gets the
 * rest. With `carries`, out[0] is copied in as well as out. */
void dc_run_widened(const dc_launch *k, void (*kernel)(const dc_launch *k), bool carries);
/* An op's `prepare`: the bytes of those copies, which are none on a GPU. */
size_t dc_widening_size(dc_launch *k);

/* Defines the launcher NAME_cpu, which runs `kernel` in that way. */
#define DC_DEFINE_WIDENED(name, kernel)                                                            \
    void name##_cpu(const dc_launch *k) {                                                          \
        dc_run_widened(k, kernel, false);                                                          \
    }                                                                                              \
    struct dc_kernels_declared
#define DC_WIDENED_KERNELS(name) DC_KERNELS(name), .prepare = dc_widening_size

#endif
