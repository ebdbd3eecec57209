/* The kinds of module. */
#include <stdlib.h>

#include "autograd/op.h"
#include "autograd/ops/ops.h"
#include "base/memo.h"
#include "modules/dropout_kernels.h"
#include "modules/features.h"
#include "modules/module.h"
#include "nn/layer_parts.h"

static const double norm_momentum = 0.1;

static uint64_t key_of(const dc_module *m, const dc_variable *v) {
    return dc_random_key(dc_random_key(m->network->seed, DC_RANDOM_WEIGHTS),
                         dc_hash(v->name, strlen(v->name)));
}

/* Its values are uniform within `spread` of `centre`. */
static dc_variable *add_uniform(dc_module *m, const char *name, dc_variable_role role, int rank,
                                const int *dims, double centre, double spread) {
    dc_variable *v = dc_module_add_variable(m, name, role, rank, dims);
    if (!v || !v->buffer.data) return v;
    int64_t count = dc_spec_count(v->buffer.spec);
    uint64_t key = key_of(m, v);
    float *values = dc_alloc(dc_module_ctx(m), count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = (float)(centre + spread * (2 * dc_random_uniform(key, i) - 1));
    if (values) dc_buffer_write(&v->buffer, values);
    free(values);
    return v;
}

/* A module that could not be completed stays in the tree, where it refuses to run. */
static dc_tensor *refuse(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)x, (void)user;
    dc_module_expect(m, false, "making it failed");
    return dc_placeholder(t);
}

static dc_module *completed(dc_module *m) {
    if (dc_module_ok(m)) return m;
    if (m) m->forward = refuse;
    return NULL;
}

static dc_module *with_weights(dc_module *m, int rank, const int *dims, bool bias) {
    if (!m) return NULL;
    double fan_in = 1;
    for (int i = 1; i < rank; i++) fan_in *= DC_MAX(dims[i], 1);
    m->weight = add_uniform(m, "weight", DC_TRAINED, rank, dims, 0, 1 / sqrt(fan_in));
    if (bias) m->bias = add_uniform(m, "bias", DC_TRAINED, 1, dims, 0, 1 / sqrt(fan_in));
    return completed(m);
}

static dc_module *with_window(dc_module *m, int size, int stride, int pad) {
    if (!dc_module_expect(m,
                          DC_MIN(size, stride) > 0 && pad >= 0 &&
                              DC_MAX(DC_MAX(size, stride), pad) <= DC_MAX_WINDOW,
                          "there is no window of size %d, stride %d and pad %d", size, stride, pad))
        return completed(m);
    m->size = size;
    m->stride = stride;
    m->pad = pad;
    return m;
}

static dc_tensor *weighted(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    if (!dc_module_expect_width(m, x, m->weight->buffer.spec.dim[1])) return dc_placeholder(t);
    dc_tensor *weight = dc_variable_tensor(t, m->weight), *bias = dc_variable_tensor(t, m->bias);
    return m->kind == DC_MODULE_CONV ? dc_conv2d(t, x, weight, bias, m->stride, m->pad)
                                     : dc_linear(t, x, weight, bias);
}

dc_module *dc_nn_linear(dc_module *parent, const char *name, int in, int out, bool bias) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_OTHER, weighted);
    return with_weights(m, DC_SHAPE(out, in), bias);
}

dc_module *dc_nn_conv2d(dc_module *parent, const char *name, int in, int out, int size, int stride,
                        int pad, bool bias) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_CONV, weighted);
    return with_weights(with_window(m, size, stride, pad), DC_SHAPE(out, in, size, size), bias);
}

/* running += momentum (factor batch - running) */
static void track(dc_tape *t, const dc_variable *v, dc_tensor *batch, double factor) {
    dc_tensor *running = dc_variable_tensor(t, v);
    dc_assign(t, running,
              dc_add(t, dc_times(t, running, 1 - norm_momentum),
                     dc_times(t, dc_detach(t, batch), norm_momentum * factor)));
}

static dc_tensor *batch_norm(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    int channels = m->weight->buffer.spec.dim[0];
    double count = (double)dc_spec_rows(x->spec);
    if (!dc_module_expect_width(m, x, channels) ||
        !dc_module_expect(m, !m->training || count > 1,
                          "to train, BatchNorm needs more than one value for each channel"))
        return dc_placeholder(t);
    dc_tensor *rows = dc_reshape(t, x, DC_SHAPE(-1, channels));
    dc_tensor *mean = m->training ? dc_mean(t, rows, 0, false) : dc_variable_tensor(t, m->mean);
    dc_tensor *centred = dc_sub(t, rows, mean);
    dc_tensor *variance = m->training ? dc_mean(t, dc_pow(t, centred, 2), 0, false)
                                      : dc_variable_tensor(t, m->variance);
    if (m->training) {
        track(t, m->mean, mean, 1);
        track(t, m->variance, variance, count / (count - 1));
        dc_increment(t, dc_variable_tensor(t, m->counter));
    }
    dc_tensor *sigma = dc_sqrt(t, dc_add(t, variance, dc_constant(t, DC_NORM_EPSILON)));
    dc_tensor *scaled = dc_mul(t, centred, dc_div(t, dc_variable_tensor(t, m->weight), sigma));
    return dc_reshape_to(t, dc_add(t, scaled, dc_variable_tensor(t, m->bias)), x->spec);
}

dc_module *dc_nn_batch_norm(dc_module *parent, const char *name, int channels) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_NORM, batch_norm);
    if (!m) return NULL;
    m->weight = add_uniform(m, "weight", DC_TRAINED, 1, &channels, 1, 0);
    m->bias = dc_module_add_variable(m, "bias", DC_TRAINED, 1, &channels);
    m->mean = dc_module_add_variable(m, "running_mean", DC_STATISTIC, 1, &channels);
    m->variance = add_uniform(m, "running_var", DC_STATISTIC, 1, &channels, 1, 0);
    m->counter = dc_module_add_variable(m, "num_batches_tracked", DC_COUNTER, DC_SHAPE(1));
    return completed(m);
}

static dc_tensor *dropout(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    static const dc_op op = {.name = "dropout", DC_KERNELS(dc_dropout_mask)};
    static const dc_op count_op = {.name = "count_draws", DC_KERNELS(dc_count_draws)};
    (void)user;
    if (!m->training || m->fraction == 0) return x;
    if (!dc_expect_floats(t, &op, x)) return dc_placeholder(t);
    dc_tensor *draws = dc_variable_tensor(t, m->counter);
    dc_dropout_attrs attrs = {key_of(m, m->counter), m->fraction};
    dc_tensor *mask = dc_record(t, &op, x->spec, DC_INPUTS(draws), DC_ATTRS(attrs));
    const int drawn = 1;
    dc_record_update(t, &count_op, DC_INPUTS(draws), DC_NO_INPUTS, DC_ATTRS(drawn));
    return dc_mul(t, x, mask);
}

dc_module *dc_nn_dropout(dc_module *parent, const char *name, double fraction) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_OTHER, dropout);
    if (dc_module_expect(m, fraction >= 0 && fraction <= 1,
                         "dropout's fraction is from 0 to 1, not %g", fraction)) {
        m->fraction = fraction;
        m->counter = dc_module_add_variable(m, "draws", DC_UNSAVED, DC_SHAPE(DC_DRAWS_WORDS));
    }
    return completed(m);
}

static dc_tensor *max_pool(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    return dc_max_pool2d(t, x, m->size, m->stride, m->pad);
}

dc_module *dc_nn_max_pool2d(dc_module *parent, const char *name, int size, int stride, int pad) {
    return with_window(dc_module_add(parent, name, DC_MODULE_OTHER, max_pool), size, stride, pad);
}

static dc_tensor *avg_pool(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    return dc_avg_pool2d(t, x, m->size, m->stride, m->pad);
}

dc_module *dc_nn_avg_pool2d(dc_module *parent, const char *name, int size, int stride, int pad) {
    return with_window(dc_module_add(parent, name, DC_MODULE_OTHER, avg_pool), size, stride, pad);
}

static dc_tensor *call(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    return m->function(t, x);
}

dc_module *dc_nn_function(dc_module *parent, const char *name, dc_function *function) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_OTHER, call);
    if (dc_module_expect(m, function, "its function is NULL")) m->function = function;
    return completed(m);
}

dc_module *dc_nn_custom(dc_module *parent, const char *name, dc_forward_fn *forward, void *user) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_CUSTOM, forward);
    if (dc_module_expect(m, forward, "its function is NULL")) m->user = user;
    return completed(m);
}

void dc_nn_parameter(dc_module *module, const char *name, int rank, const int *dims,
                     const float *values) {
    const dc_variable *v = dc_module_add_variable(module, name, DC_TRAINED, rank, dims);
    if (v && v->buffer.data && values) dc_buffer_write(&v->buffer, values);
}
