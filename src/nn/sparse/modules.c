/* The sparse convolutions and pools as modules. */
#include "autograd/ops/ops.h"
#include "nn/module/module.h"
#include "nn/sparse/pool.h"

typedef enum { SUBMANIFOLD, STRIDED, TRANSPOSED, INVERSE, POOL } layer_kind;

/* A module's `user`. */
typedef struct {
    layer_kind kind;
    int axes, capacity;
    dc_pool_mode pooling;
    dc_window window;
    int output_pad[DC_GRID_AXES];
    const dc_entry *weight, *bias;
    dc_sparse_mode mode;
    dc_buffer range; /* the largest input in calibration; it has no memory before that */
} layer;

static void release_layer(void *self) {
    dc_buffer_free(&((layer *)self)->range);
}

static bool expect_input(const dc_module *m, const layer *l, const dc_tensor *x) {
    const dc_sites *sites = x->sparse.sites;
    return dc_module_expect(m, sites && sites->axes == l->axes,
                            "it needs a sparse tensor on a %dD grid, not %s", l->axes,
                            sites ? "one on another" : "a plain one");
}

/* Whether it works on each site alone. spconv then skips its tables for a matrix product, and so
 * reads the weight's values as [I,O], though its shape says [O,1,1,1,I]. */
static bool is_pointwise(const layer *l) {
    bool pointwise = l->kind != INVERSE;
    for (int i = 0; i < DC_GRID_AXES; i++)
        pointwise &= l->window.size[i] == 1 && l->window.stride[i] == 1 && l->window.pad[i] == 0;
    return pointwise;
}

static dc_tensor *apply_mode(dc_tape *t, const dc_module *m, layer *l, dc_tensor *x) {
    if (l->mode == DC_SPARSE_CALIBRATE) {
        if (!l->range.data) l->range = dc_buffer_new(m->store->device, DC_SPEC(DC_F32, 1));
        l->range.is_weight = true;
        dc_tensor *range = dc_input(t, &l->range);
        dc_tensor *sizes = dc_abs(t, dc_sparse_features(t, dc_detach(t, x)));
        dc_assign(t, range, dc_maximum(t, range, dc_amax(t, sizes, DC_ALL_AXES, false)));
    }
    if (l->mode == DC_SPARSE_INT8 &&
        dc_module_expect(m, l->range.data, "to compute in int8, it must be calibrated first"))
        return dc_sparse_quantize(t, x, dc_input(t, &l->range));
    return x;
}

static dc_tensor *conv(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    layer *l = user;
    const dc_window *w = &l->window;
    const dc_spec spec = l->weight->values.spec;
    if (!expect_input(m, l, x) || !dc_module_expect_width(m, x, dc_spec_columns(spec)))
        return dc_placeholder(t);
    dc_tensor *weight = dc_entry_tensor(t, l->weight), *bias = dc_entry_tensor(t, l->bias);
    x = apply_mode(t, m, l, x);
    if (is_pointwise(l)) {
        weight = dc_transpose(t, dc_reshape(t, weight, DC_SHAPE(-1, spec.dim[0])), 0, 1);
        return dc_submanifold_conv(t, x, dc_reshape(t, weight, spec.rank, spec.dim), bias, NULL);
    }
    if (l->kind == SUBMANIFOLD) return dc_submanifold_conv(t, x, weight, bias, w->dilation);
    if (l->kind == INVERSE) return dc_sparse_inverse_conv(t, x, weight, bias);
    if (l->kind == STRIDED)
        return dc_sparse_conv(t, x, weight, bias, w->stride, w->pad, w->dilation, l->capacity);
    return dc_sparse_conv_transpose(t, x, weight, bias, w->stride, w->pad, l->output_pad,
                                    w->dilation, l->capacity);
}

static dc_tensor *pool(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    const layer *l = user;
    const dc_window *w = &l->window;
    if (!expect_input(m, l, x)) return dc_placeholder(t);
    return dc_sparse_pool(t, l->pooling, x, w->size, w->stride, w->pad, w->dilation, l->capacity);
}

/* NULL after an error. */
static dc_module *add(dc_module *parent, const char *name, layer l, const int *size,
                      const int *stride, const int *pad, const int *dilation) {
    dc_module *m = dc_module_add(parent, name, DC_MODULE_OTHER, l.kind == POOL ? pool : conv);
    if (dc_module_expect(m, l.axes == 2 || l.axes == 3, "a grid has 2 or 3 axes, not %d", l.axes) &&
        dc_module_expect(m, size, "its size is NULL")) {
        l.window = dc_window_of(l.axes, size, stride, pad, dilation);
        m->user = dc_memo_add(dc_module_ctx(m), &m->store->owned, &m, sizeof(void *), &l, sizeof l,
                              release_layer);
    }
    return dc_module_completed(m);
}

/* They start as spconv's do, which is as PyTorch's convolutions do. They have no compute copy: a
 * weight serves so many rows that casting it in each step costs little, and the arena has room. */
static dc_module *with_weights(dc_module *m, int in, int out, bool bias) {
    if (!m) return NULL;
    layer *l = m->user;
    const int *size = l->window.size,
              dims[] = {out, size[0], size[1], l->axes == 3 ? size[2] : in, in};
    const dc_initialiser start = dc_uniform(1 / sqrt((double)in * size[0] * size[1] * size[2]));
    l->weight = dc_module_add_entry(m, "weight", DC_TRAINED, l->axes + 2, dims, start, false);
    if (bias) l->bias = dc_module_add_entry(m, "bias", DC_TRAINED, 1, &out, start, false);
    return dc_module_completed(m);
}

dc_module *dc_nn_submanifold_conv(dc_module *parent, const char *name, int in, int out, int axes,
                                  const int *size, const int *dilation, bool bias) {
    const layer l = {SUBMANIFOLD, .axes = axes};
    return with_weights(add(parent, name, l, size, NULL, NULL, dilation), in, out, bias);
}

dc_module *dc_nn_sparse_conv(dc_module *parent, const char *name, int in, int out, int axes,
                             const int *size, const int *stride, const int *pad,
                             const int *dilation, bool bias, int capacity) {
    const layer l = {STRIDED, axes, .capacity = capacity};
    return with_weights(add(parent, name, l, size, stride, pad, dilation), in, out, bias);
}

dc_module *dc_nn_sparse_conv_transpose(dc_module *parent, const char *name, int in, int out,
                                       int axes, const int *size, const int *stride, const int *pad,
                                       const int *output_pad, const int *dilation, bool bias,
                                       int capacity) {
    layer l = {TRANSPOSED, axes, .capacity = capacity};
    for (int i = 0; output_pad && i < DC_MIN(axes, DC_GRID_AXES); i++)
        l.output_pad[i] = output_pad[i];
    return with_weights(add(parent, name, l, size, stride, pad, dilation), in, out, bias);
}

dc_module *dc_nn_sparse_inverse_conv(dc_module *parent, const char *name, int in, int out, int axes,
                                     const int *size, bool bias) {
    const layer l = {INVERSE, .axes = axes};
    return with_weights(add(parent, name, l, size, NULL, NULL, NULL), in, out, bias);
}

dc_module *dc_nn_sparse_max_pool(dc_module *parent, const char *name, int axes, const int *size,
                                 const int *stride, const int *pad, const int *dilation,
                                 bool from_zero, int capacity) {
    const layer l = {POOL, axes, capacity, .pooling = from_zero ? DC_POOL_MAX_OR_0 : DC_POOL_MAX};
    return add(parent, name, l, size, stride ? stride : size, pad, dilation);
}

dc_module *dc_nn_sparse_avg_pool(dc_module *parent, const char *name, int axes, const int *size,
                                 const int *stride, const int *pad, const int *dilation,
                                 int capacity) {
    const layer l = {POOL, axes, capacity, .pooling = DC_POOL_MEAN};
    return add(parent, name, l, size, stride ? stride : size, pad, dilation);
}

void dc_sparse_set_mode(dc_module *module, dc_sparse_mode mode) {
    if (!dc_module_expect(module, (unsigned)mode <= DC_SPARSE_INT8, "there is no mode %d", mode))
        return;
    if (module->forward == conv) ((layer *)module->user)->mode = mode;
    for (dc_module *child = module->children; child; child = child->next)
        dc_sparse_set_mode(child, mode);
}
