/* Checking an op's arguments. */
#include <stdarg.h>
#include <stdio.h>

#include "autograd/core/tape_internal.h"

bool dc_expect(dc_tape *t, const dc_op *op, bool condition, const char *format, ...) {
    if (t && !condition) {
        char text[256];
        va_list args;
        va_start(args, format);
        vsnprintf(text, sizeof text, format, args);
        va_end(args);
        dc_fail(t->device->ctx, DC_ERR_USAGE, "%s: %s", op->name, text);
    }
    return condition && dc_tape_ok(t);
}

bool dc_expect_spec(dc_tape *t, const dc_op *op, const dc_tensor *x, dc_spec spec) {
    if (dc_spec_equal(x->spec, spec)) return dc_tape_ok(t);
    dc_spec_name wanted = dc_spec_format(spec), given = dc_spec_format(x->spec);
    return dc_expect(t, op, false, "expected %s, not %s", wanted.text, given.text);
}

bool dc_expect_tensor(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    if (!t || !x)
        return dc_expect(t, op, false, "a tensor is NULL, as dc_grad's is where none arrived");
    return dc_expect(t, op, dc_tape_tensor(t, x->id) == x, "a tensor is not of this tape");
}

bool dc_expect_floats(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    if (!dc_expect_tensor(t, op, x) || dc_is_float(x->spec.dtype)) return dc_tape_ok(t);
    return dc_expect(t, op, false, "expected floats, not %s", dc_spec_format(x->spec).text);
}

bool dc_expect_ints(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    return dc_expect_tensor(t, op, x) && dc_expect_spec(t, op, x, dc_spec_as(x->spec, DC_I32));
}

bool dc_expect_numbers(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    return dc_expect_tensor(t, op, x) && (x->spec.dtype == DC_I32 || dc_expect_floats(t, op, x));
}

bool dc_expect_dtype(dc_tape *t, const dc_op *op, dc_dtype dtype) {
    return dc_expect(t, op, (unsigned)dtype <= DC_I32, "there is no type %d", dtype);
}

bool dc_expect_pair(dc_tape *t, const dc_op *op, bool fits, dc_spec a, dc_spec b,
                    const char *complaint) {
    if (fits) return dc_tape_ok(t);
    dc_spec_name first = dc_spec_format(a), second = dc_spec_format(b);
    return dc_expect(t, op, false, "%s and %s %s", first.text, second.text, complaint);
}

bool dc_expect_axis(dc_tape *t, const dc_op *op, const dc_tensor *x, int *axis) {
    int rank = x->spec.rank;
    if (!dc_expect(t, op, *axis >= -rank && *axis < rank, "a tensor of rank %d has no axis %d",
                   rank, *axis))
        return false;
    if (*axis < 0) *axis += rank;
    return true;
}

bool dc_expect_shape(dc_tape *t, const dc_op *op, int rank, const int *dims, dc_spec *spec) {
    return t && dc_spec_of_shape(t->device->ctx, op->name, rank, dims, spec);
}
