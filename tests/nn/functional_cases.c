#include "nn/functional_cases.h"

#include <detc/functional.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "autograd/oracle.h"

enum { MOST_INPUTS = 5, BINS = 251, DY_SEED = 9, SIGN_SEED = 10 };
enum { NO_MASK, ADDS, LEARNED, KEEPS };

typedef struct {
    dc_weight_file *file;
    const char *op;
    char name[64];
    const float *options;
    int next; /* among the file's tensors */
} oracle_case;

static bool is_op(const oracle_case *c, const char *op) {
    return strcmp(c->op, op) == 0;
}

static oracle_case before_cases(const char *op) {
    return (oracle_case){.file = oracle_open(ORACLE_FOLDER "functional.safetensors"), .op = op};
}

static bool next_case(oracle_case *c) {
    while (c->next < dc_weight_file_count(c->file, DC_WEIGHTS_MODEL)) {
        const char *name = dc_weight_file_at(c->file, DC_WEIGHTS_MODEL, c->next++)->name;
        const char *end = strstr(name, ".options");
        if (!end || strncmp(name, c->op, strlen(c->op)) != 0) continue;
        snprintf(c->name, sizeof c->name, "%.*s", (int)(end - name), name);
        c->options = oracle_tensor(c->file, "%s", name).values;
        return true;
    }
    ck_assert_msg(c->options, "the fixture has no case of %s", c->op);
    return false;
}

static dc_spec spec_of(test_argument shape) {
    dc_spec spec = {DC_F32, shape.spec.dim[0], {0}};
    for (int i = 0; i < spec.rank; i++) spec.dim[i] = (int)shape.values[i];
    return spec;
}

/* Its values are NULL if the case has none. */
static test_argument input_of(const oracle_case *c, int i) {
    test_argument shape = oracle_tensor(c->file, "%s.x%d.shape", c->name, i);
    if (!shape.values) return oracle_tensor(c->file, "%s.x%d", c->name, i);
    return (test_argument){spec_of(shape), test_random(dc_spec_count(spec_of(shape)), i + 1)};
}

/* Activations have the given type, and parameters are fp32. */
static dc_tensor *make_input(dc_tape *t, const oracle_case *c, int i, dc_dtype activations) {
    test_argument x = input_of(c, i);
    if (!x.values) return NULL;
    bool is_mask = is_op(c, "attention") && i == 3;
    if (is_mask && c->options[2] == KEEPS) {
        int32_t *keeps = test_alloc(dc_spec_count(x.spec), sizeof *keeps);
        for (int j = 0; j < dc_spec_count(x.spec); j++) keeps[j] = (int32_t)x.values[j];
        return test_input(t, dc_spec_as(x.spec, DC_I32), keeps);
    }
    if (i == 0 || is_op(c, "attention") || is_op(c, "matmul")) x.spec.dtype = activations;
    bool learns = i < 3 || (is_mask && c->options[2] == LEARNED);
    return (learns ? test_param : test_input)(t, x.spec, x.values);
}

static dc_tensor *apply(dc_tape *t, const oracle_case *c, dc_dtype activations, dc_tensor **x) {
    const float *o = c->options;
    for (int i = 0; i < MOST_INPUTS; i++) x[i] = make_input(t, c, i, activations);
    if (is_op(c, "linear")) return dc_linear(t, x[0], x[1], x[2]);
    if (is_op(c, "matmul")) return dc_matmul(t, x[0], x[1]);
    if (is_op(c, "layer_norm")) return dc_layer_norm(t, x[0], x[1], x[2], o[0]);
    if (is_op(c, "group_norm")) return dc_group_norm(t, x[0], (int)o[1], x[1], x[2], o[0]);
    if (is_op(c, "batch_norm"))
        return dc_batch_norm(t, x[0], x[1], x[2], x[3], x[4], o[1] != 0, o[2], o[0]);
    if (is_op(c, "conv2d"))
        return dc_conv2d_general(t, x[0], x[1], x[2], (int)o[0], (int)o[1], (int)o[2], (int)o[3]);
    if (is_op(c, "max_pool2d")) return dc_max_pool2d(t, x[0], (int)o[0], (int)o[1], (int)o[2]);
    if (is_op(c, "avg_pool2d")) return dc_avg_pool2d(t, x[0], (int)o[0], (int)o[1], (int)o[2]);
    if (is_op(c, "global_avg_pool2d")) return dc_global_avg_pool2d(t, x[0]);
    if (is_op(c, "interpolate"))
        return dc_interpolate(t, x[0], (int)o[0], (int)o[1], (dc_interpolation)o[2], o[3] != 0,
                              o[4] != 0);
    if (is_op(c, "deformable")) {
        int sizes[16];
        for (int i = 0; i < 2 * x[2]->spec.dim[3]; i++) sizes[i] = (int)o[i];
        return dc_deformable_attention(t, x[0], sizes, x[1], x[2]);
    }
    return dc_attention(t, x[0], x[1], x[2], x[3], o[1] != 0, o[0]);
}

/* Returns 1 if a bin of x, folded as the fixture is, is off by more than `tolerance` times the sum
 * of its size and a typical bin's. */
static int differs(dc_tape *t, const dc_tensor *x, test_argument expected, float tolerance,
                   const char *what) {
    if (!expected.values) return 0;
    const float *values = test_read(t, x), *signs = test_random(dc_tensor_count(x), SIGN_SEED);
    const int count = expected.spec.dim[0];
    ck_assert_int_eq(count, DC_MIN(dc_tensor_count(x), BINS));
    double bins[BINS] = {0}, squares = 0;
    for (int i = 0; i < dc_tensor_count(x); i++)
        bins[i % BINS] += signs[i] > 0 ? values[i] : -values[i];
    for (int i = 0; i < count; i++) squares += (double)expected.values[i] * expected.values[i];
    const double typical = sqrt(squares / count);
    for (int i = 0; i < count; i++) {
        if (fabs(bins[i] - expected.values[i]) <= tolerance * (typical + fabsf(expected.values[i])))
            continue;
        fprintf(stderr, "%s: bin %d is %.7g, and PyTorch's is %.7g; a typical one is %.3g\n", what,
                i, bins[i], expected.values[i], typical);
        return 1;
    }
    return 0;
}

typedef struct {
    dc_precision precision;
    dc_dtype activations;
    float tolerance;
} setting;

static int count_differences(const oracle_case *c, setting s) {
    dc_tape *t = test_tape_at(s.precision);
    dc_tensor *x[MOST_INPUTS], *y = apply(t, c, s.activations, x);
    test_expect_ok();
    dc_spec wanted = spec_of(oracle_tensor(c->file, "%s.y.shape", c->name));
    wanted.dtype = dc_compute_dtype(dc_tape_device(t));
    bool keeps_type = strstr(c->op, "norm") || strstr(c->op, "pool") || is_op(c, "interpolate") ||
                      is_op(c, "deformable");
    if (wanted.dtype == DC_F32 || keeps_type) wanted.dtype = s.activations;
    ck_assert_str_eq(dc_spec_format(y->spec).text, dc_spec_format(wanted).text);
    dc_backward_from(t, y, test_input(t, y->spec, test_random(dc_tensor_count(y), DY_SEED)));
    char what[128];
    int length = snprintf(what, sizeof what, "%s of %s at %s, ", c->name,
                          dc_dtypes[s.activations].name, dc_precision_names[s.precision]);
    snprintf(what + length, sizeof what - length, "y");
    int count = differs(t, y, oracle_tensor(c->file, "%s.y", c->name), s.tolerance, what);
    for (int i = 0; i < MOST_INPUTS; i++) {
        snprintf(what + length, sizeof what - length, "input %d", i);
        test_argument grad = oracle_tensor(c->file, "%s.dx%d", c->name, i);
        test_argument after = oracle_tensor(c->file, "%s.x%d.after", c->name, i);
        count += differs(t, dc_grad(x[i]), grad, s.tolerance, what);
        count += differs(t, x[i], after, test_tolerance(DC_F32), what);
        if (grad.values) ck_assert(dc_spec_equal(dc_grad(x[i])->spec, x[i]->spec));
    }
    return count;
}

void functional_expect_pytorchs(const char *op) {
    const setting settings[] = {{DC_PRECISION_FP32, DC_F32, 1e-5f},
                                {DC_PRECISION_BF16, DC_BF16, 2e-2f},
                                {DC_PRECISION_FP16, DC_F16, 3e-3f},
                                {DC_PRECISION_TF32, DC_F32, 3e-3f},
                                {DC_PRECISION_BF16, DC_F32, 2e-2f}};
    int differences = 0;
    for (oracle_case c = before_cases(op); next_case(&c);)
        for (int i = 0; i < DC_COUNT(settings); i++)
            differences += count_differences(&c, settings[i]);
    ck_assert_int_eq(differences, 0);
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

void functional_export(const char *op) {
    const char *folder = getenv("DETC_ONNX_CASES");
    for (oracle_case c = before_cases(op); next_case(&c);) {
        dc_tape *t = test_tape(DC_F32);
        dc_tensor *x[MOST_INPUTS], *y = apply(t, &c, DC_F32, x);
        char stem[900], path[1024];
        snprintf(stem, sizeof stem, "%s/%s", folder ? folder : test_path("."), c.name);
        snprintf(path, sizeof path, "%s.onnx", stem);
        bool attends = is_op(&c, "attention") || is_op(&c, "deformable");
        int inputs = attends ? 3 + (x[3] != NULL) : is_op(&c, "matmul") ? 2 : 1;
        dc_save_onnx(t, inputs, x, 1, &y, path);
        test_expect_ok();
        for (int i = 0; i < inputs; i++) write_values(t, x[i], stem, "input", i);
        write_values(t, y, stem, "output", 0);
    }
}
