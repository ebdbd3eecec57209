/* Each convolution of the description becomes one of the detector's layers, so it is trained and
 * saved as any other. Its BatchNorm, and a ReLU that follows, join it. */
#include "models/backbones/custom.h"

#include <math.h>

#include "autograd/op.h"
#include "autograd/ops/ops.h"
#include "modules/features.h"
#include "modules/module.h"

enum { RGB = 3, TRIAL_SIDE = 256 };

typedef struct {
    dc_module *root;
} backbone;

typedef struct {
    const dc_layer *layer;
    bool relu;
} adopted;

static dc_tensor *convolve(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    static const dc_op op = {.name = "conv2d"};
    const adopted *a = user;
    const dc_layer_options *o = &a->layer->options;
    if (!dc_expect_rank(t, &op, x, 4, "images [N,H,W,C]") || !dc_module_expect_width(m, x, o->in))
        return dc_placeholder(t);
    dc_conv_options options = {.stride = m->stride, .pad = m->pad, .relu = a->relu};
    dc_tensor *map = dc_layer_apply(t, a->layer, dc_to_features(t, x), options);
    return dc_label(t, dc_stand_for_features(t, map, o->out), "%s", m->path);
}

/* For a module whose work the convolution `user` has done. */
static dc_tensor *joined(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    const dc_module *conv = user;
    dc_module_expect(m, x->label && strcmp(x->label, conv->path) == 0,
                     "in a backbone, its input must be the result of the convolution before it");
    (void)t;
    return x;
}

static void join(dc_module *m, dc_module *conv) {
    m->forward = joined;
    m->user = conv;
}

static dc_builder scope_of(dc_builder b, const dc_module *m) {
    return dc_scope(b, "%.*s", (int)strlen(m->path) - 1, m->path);
}

/* Returns the last sibling that it took. */
static dc_module *adopt_conv(dc_builder b, dc_module *m, bool frozen) {
    const int *w = m->weight->buffer.spec.dim;
    dc_module *norm = !m->bias && m->next && m->next->kind == DC_MODULE_NORM ? m->next : NULL;
    adopted *a = dc_pool_alloc(dc_module_ctx(m), m->network->pool, 1, sizeof *a);
    if (!dc_module_expect(m, m->bias || (norm && norm->weight->buffer.spec.dim[0] == w[0]),
                          "in a backbone, it needs a bias, or next a BatchNorm of %d channels",
                          w[0]))
        return m;
    dc_layer_options options = dc_square_layer(w[1], w[0], m->size);
    options.frozen = frozen;
    a->layer = norm ? dc_build_normalised(scope_of(b, m), scope_of(b, norm), options, 1)
                    : dc_build_layer(scope_of(b, m), options, false,
                                     dc_normal(sqrt(2.0 / w[1] / w[2] / w[3])));
    m->forward = convolve;
    m->user = a;
    if (norm) join(norm, m);
    dc_module *last = norm ? norm : m;
    a->relu = m->parent->kind == DC_MODULE_SEQUENTIAL && !m->is_output && !last->is_output &&
              last->next && last->next->function == dc_relu;
    if (a->relu) join(last = last->next, m);
    dc_module_expect(m, !norm || !m->is_output, "its BatchNorm can be an output, but it cannot");
    return last;
}

/* Freezes what comes before the end of `frozen_outputs` outputs. */
static void adopt(dc_builder b, dc_module *parent, int *frozen_outputs) {
    for (dc_module *m = parent->children; m && dc_module_ok(m); m = m->next) {
        if (m->kind == DC_MODULE_CONV)
            m = adopt_conv(b, m, *frozen_outputs > 0);
        else if (dc_module_expect(m, !m->weight && !m->counter,
                                  "a backbone has no Linear or dropout, and BatchNorm only next to "
                                  "a convolution without a bias"))
            adopt(b, m, frozen_outputs);
        *frozen_outputs -= m->is_output;
    }
}

/* What dc_nn_parameter added is all that the detector can still lack. */
static void refuse_parameters(dc_builder b, const dc_module *root) {
    DC_EACH_VARIABLE (v, root) {
        const char *name = dc_scope(b, "%s", v->name).scope;
        bool made = v->role == DC_COUNTER;
        for (int i = 0; i < b.parameters->count && !made; i++)
            made = strcmp(b.parameters->items[i].name, name) == 0;
        dc_module_expect(root, made, "a backbone cannot have the parameter %s", v->name);
    }
}

/* The outputs, as plain floats. */
static dc_pyramid outputs(const backbone *m, dc_tape *t, dc_tensor *x) {
    dc_pyramid y = {0};
    for (dc_module *child = m->root->children; child; child = child->next) {
        x = dc_forward(t, child, x);
        if (!child->is_output) continue;
        dc_module_expect(child, x->spec.rank == 4, "an output must be [N,H,W,C]");
        y.level[y.count++] = x;
    }
    return y;
}

/* Records a pass that never runs, which checks the modules and shows the outputs' widths. */
static dc_pyramid_spec measure(const backbone *m) {
    dc_pyramid_spec spec = {0};
    dc_tape *t = dc_tape_new(m->root->network->device);
    if (!t) return spec;
    dc_pyramid y = outputs(m, t, dc_full(t, DC_SPEC(DC_F32, 1, TRIAL_SIDE, TRIAL_SIDE, RGB), 0));
    for (; spec.count < y.count; spec.count++)
        spec.width[spec.count] = dc_spec_columns(y.level[spec.count]->spec);
    dc_tape_free(t);
    return spec;
}

static dc_pyramid_spec init(void *self, dc_builder b, const void *variant) {
    const dc_custom_backbone *c = variant;
    backbone *m = self;
    m->root = dc_backbone_network(b.parameters->device, &b.parameters->pool);
    if (!m->root) return (dc_pyramid_spec){0};
    c->build(m->root, b.config, c->user);
    int count = 0;
    for (const dc_module *child = m->root->children; child; child = child->next)
        count += child->is_output;
    dc_module_expect(m->root, count >= 1 && count <= DC_MAX_LEVELS,
                     "%s has %d outputs; mark 1 to %d children with dc_backbone_output", c->type,
                     count, DC_MAX_LEVELS);
    int frozen = dc_config_int_or(b.config, "frozen_stages", -1, count, 0);
    adopt(b, m->root, &frozen);
    refuse_parameters(b, m->root);
    return dc_module_ok(m->root) ? measure(m) : (dc_pyramid_spec){0};
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_tensor *images) {
    dc_pyramid y = outputs(self, t, dc_stand_for_features(t, images, RGB));
    for (int i = 0; i < y.count; i++) y.level[i] = dc_to_features(t, y.level[i]);
    return y;
}

void dc_custom_backbone_complete(dc_custom_backbone *c) {
    c->is = (dc_backbone_class){{c->type, sizeof(backbone)}, init, forward, c};
}
