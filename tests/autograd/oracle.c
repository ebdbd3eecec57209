#include "autograd/oracle.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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

enum { MOST_INPUTS = 6 };

/* CASE.about holds these, and then each input's dc_dtype, or -1 if it takes each float type. */
enum { IS_SMOOTH, IS_FP32_ONLY, RESULT_DTYPE, INPUT_DTYPE = RESULT_DTYPE + 3 };

typedef struct {
    dc_weight_file *file;
    int next, input_count;
    char name[64];
    const float *about;
    test_argument inputs[MOST_INPUTS];
} one_case;

static bool next_case(one_case *c) {
    while (c->next < dc_weight_file_count(c->file, DC_WEIGHTS_MODEL)) {
        const char *name = dc_weight_file_at(c->file, DC_WEIGHTS_MODEL, c->next++)->name;
        const char *end = strstr(name, ".about");
        if (!end) continue;
        snprintf(c->name, sizeof c->name, "%.*s", (int)(end - name), name);
        const test_argument about = oracle_tensor(c->file, "%s", name);
        c->about = about.values;
        c->input_count = about.spec.dim[0] - INPUT_DTYPE;
        ck_assert_int_le(c->input_count, MOST_INPUTS);
        for (int i = 0; i < c->input_count; i++)
            c->inputs[i] = oracle_tensor(c->file, "%s.x%d", c->name, i);
        return true;
    }
    ck_assert_msg(c->about, "the fixture has no case");
    return false;
}

#define TEST_EACH_CASE(c, cases)                                                                   \
    for (one_case c = {.file = oracle_open((cases).path)}; next_case(&(c));)

static dc_tensor *tensor_of(dc_tape *t, test_argument a, dc_dtype dtype) {
    if (dtype != DC_I32)
        return dc_require_grad(t, dc_tensor_new_as(t, dtype, a.spec.rank, a.spec.dim, a.values));
    int32_t *integers = test_alloc(dc_spec_count(a.spec), sizeof *integers);
    for (int i = 0; i < dc_spec_count(a.spec); i++) integers[i] = (int32_t)a.values[i];
    return dc_tensor_new_as(t, dtype, a.spec.rank, a.spec.dim, integers);
}

static dc_tensor *compute(dc_tape *t, oracle_cases cases, const one_case *c, dc_dtype floats,
                          dc_tensor **x) {
    for (int i = 0; i < c->input_count; i++) {
        const int own = (int)c->about[INPUT_DTYPE + i];
        x[i] = tensor_of(t, c->inputs[i], own < 0 ? floats : (dc_dtype)own);
    }
    dc_tensor *y = cases.compute(t, x, c->name);
    ck_assert_msg(y, "the test does not know the fixture's case %s", c->name);
    ck_assert_msg(dc_ok(test_ctx()), "%s: %s", c->name, dc_error(test_ctx()));
    return y;
}

/* Returns 1, and says why, unless x is as expected. */
static int differs(dc_tape *t, const dc_tensor *x, test_argument expected, dc_dtype dtype,
                   float tolerance, const char *what) {
    if (!x && !expected.values) return 0;
    if (!x || !expected.values || !dc_spec_equal(x->spec, dc_spec_as(expected.spec, dtype))) {
        const dc_spec_name found = dc_spec_format(x ? x->spec : (dc_spec){0});
        fprintf(stderr, "%s is %s, and PyTorch's is %s\n", what, found.text,
                dc_spec_format(dc_spec_as(expected.spec, dtype)).text);
        return 1;
    }
    const void *values = test_read(t, x);
    for (int i = 0; i < dc_tensor_count(x); i++) {
        const float wanted = expected.values[i], found = dtype == DC_I32
                                                             ? (float)((const int32_t *)values)[i]
                                                             : ((const float *)values)[i];
        if (fabsf(found - wanted) <= (dtype == DC_I32 ? 0 : tolerance * fmaxf(1, fabsf(wanted))))
            continue;
        fprintf(stderr, "%s: value %d is %.9g, and PyTorch's is %.9g\n", what, i, found, wanted);
        return 1;
    }
    return 0;
}

static int count_differences(dc_tape *t, oracle_cases cases, const one_case *c) {
    const dc_device *device = dc_tape_device(t);
    const dc_dtype floats = dc_compute_dtype(device);
    dc_tensor *x[MOST_INPUTS] = {0}, *y = compute(t, cases, c, floats, x);
    float tolerance = test_tolerance(floats);
    for (int i = 0; i < c->input_count; i++)
        tolerance = fmaxf(tolerance, test_tolerance(dc_tensor_dtype(x[i])));
    char what[128];
    const int length = snprintf(what, sizeof what, "%s in %s", c->name,
                                dc_precision_names[device->options.precision]);
    int count = differs(t, y, oracle_tensor(c->file, "%s.y", c->name),
                        (dc_dtype)c->about[RESULT_DTYPE + floats], tolerance, what);
    const test_argument dy = oracle_tensor(c->file, "%s.dy", c->name);
    ck_assert_msg(y->needs_grad == (dy.values != NULL), "%s: only one has a gradient", what);
    if (dy.values && !count) dc_backward_from(t, y, tensor_of(t, dy, y->spec.dtype));
    for (int i = 0; i < c->input_count; i++) {
        snprintf(what + length, sizeof what - length, ", dx%d", i);
        count += differs(t, dc_grad(x[i]), oracle_tensor(c->file, "%s.dx%d", c->name, i),
                         dc_tensor_dtype(x[i]), tolerance, what);
    }
    ck_assert_int_eq(dc_tape_flush(t), DC_OK);
    return count;
}

/* One tape serves every case, so most run in memory that another has used. */
void oracle_expect_cases(oracle_cases cases) {
    int differences = 0;
    for (dc_precision precision = 0; precision <= DC_PRECISION_FP16; precision++) {
        dc_tape *t = test_tape_at(precision);
        TEST_EACH_CASE (c, cases)
            if (precision == DC_PRECISION_FP32 || !(bool)c.about[IS_FP32_ONLY])
                differences += count_differences(t, cases, &c);
    }
    ck_assert_int_eq(differences, 0);
}

void oracle_expect_slopes(oracle_cases cases) {
    TEST_EACH_CASE (c, cases) {
        bool applies = (bool)c.about[IS_SMOOTH] && oracle_tensor(c.file, "%s.dy", c.name).values;
        for (int i = 0; i < c.input_count; i++) applies &= c.about[INPUT_DTYPE + i] < 0;
        if (applies) test_expect_gradients(cases.compute, c.name, c.inputs, c.input_count, 0x1p-7f);
    }
}

static void write_values(dc_tape *t, const dc_tensor *x, const char *stem, const char *port,
                         int index) {
    char path[1024];
    snprintf(path, sizeof path, "%s.%s%.0d", stem, port, index);
    const void *values = test_read(t, x);
    FILE *file = dc_os_fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fwrite(values, sizeof(float), dc_tensor_count(x), file), dc_tensor_count(x));
    ck_assert_int_eq(fclose(file), 0);
}

void oracle_export(dc_tape *t, const char *name, int count, dc_tensor *const *inputs,
                   dc_tensor *y) {
    const char *folder = getenv("DETC_ONNX_CASES");
    char stem[900], path[1024];
    snprintf(stem, sizeof stem, "%s/%s", folder ? folder : test_path("."), name);
    snprintf(path, sizeof path, "%s.onnx", stem);
    ck_assert_msg(dc_save_onnx(t, count, inputs, 1, &y, path) == DC_OK, "%s: %s", name,
                  dc_error(test_ctx()));
    for (int i = 0; i < count; i++) write_values(t, inputs[i], stem, "input", i);
    write_values(t, y, stem, "output", 0);
}

void oracle_export_cases(oracle_cases cases) {
    dc_tape *t = test_tape(DC_F32);
    TEST_EACH_CASE (c, cases) {
        if ((bool)c.about[IS_FP32_ONLY]) continue;
        dc_tensor *x[MOST_INPUTS] = {0}, *y = compute(t, cases, &c, DC_F32, x);
        oracle_export(t, c.name, c.input_count, x, y);
        dc_tape_flush(t);
    }
}
