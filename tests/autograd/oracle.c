#include "autograd/oracle.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

static void free_file(void *file) {
    dc_weight_file_free(file);
}

dc_weight_file *oracle_open(const char *path) {
    dc_weight_file *file;
    ck_assert_msg(dc_weight_file_open_verbatim(test_ctx(), &file, path) == DC_OK, "%s",
                  dc_error(test_ctx()));
    return test_defer(free_file, file);
}

test_argument oracle_tensor(dc_weight_file *file, const char *format, ...) {
    char name[128];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    const dc_weight *w = dc_weight_file_find(file, DC_WEIGHTS_MODEL, name);
    if (!w) return (test_argument){0};
    dc_spec spec = {DC_F32, DC_MAX(w->rank, 1), {1}};
    for (int i = 0; i < w->rank; i++) spec.dim[i] = (int)w->shape[i];
    float *values = test_alloc(w->count, sizeof *values);
    ck_assert_int_eq(dc_weight_file_read(file, w, values), DC_OK);
    return (test_argument){spec, values};
}

void oracle_expect(dc_tape *t, const dc_tensor *x, test_argument expected, float tolerance,
                   const char *name) {
    const float *values = test_read(t, x);
    ck_assert_msg(expected.values && dc_spec_equal(x->spec, expected.spec),
                  "%s has the wrong shape", name);
    for (int i = 0; i < dc_tensor_count(x); i++) {
        float wanted = expected.values[i];
        ck_assert_msg(fabsf(values[i] - wanted) <= tolerance * fmaxf(1, fabsf(wanted)),
                      "%s: value %d is %.9g, and PyTorch's is %.9g", name, i, values[i], wanted);
    }
}
