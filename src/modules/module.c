#include "modules/module.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "autograd/op.h"
#include "base/text.h"

bool dc_module_ok(const dc_module *m) {
    return m && dc_ok(dc_module_ctx(m));
}

bool dc_module_expect(const dc_module *m, bool condition, const char *format, ...) {
    if (m && !condition) {
        char text[512];
        va_list args;
        va_start(args, format);
        vsnprintf(text, sizeof text, format, args);
        va_end(args);
        dc_fail(dc_module_ctx(m), DC_ERR_USAGE, "%s %.*s: %s", m->parent ? "module" : "the",
                m->parent ? (int)strlen(m->path) - 1 : -1, m->parent ? m->path : "network", text);
    }
    return condition && dc_module_ok(m);
}

bool dc_module_expect_width(const dc_module *m, const dc_tensor *x, int width) {
    if (dc_spec_columns(x->spec) == width) return dc_module_ok(m);
    dc_spec_name given = dc_spec_format(x->spec);
    return dc_module_expect(m, false, "it needs an input whose last axis is %d, not %s", width,
                            given.text);
}

bool dc_module_expect_values(const dc_module *m, const dc_tape *t) {
    return m &&
           dc_module_expect(m, !m->network->is_backbone,
                            "a backbone's values belong to its detector") &&
           dc_module_expect(m, !t || dc_tape_device(t) == m->network->device,
                            "the tape is on another device");
}

static dc_tensor *in_turn(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    for (dc_module *child = m->children; child; child = child->next) x = dc_forward(t, child, x);
    return x;
}

static dc_module *new_root(dc_network network) {
    dc_ctx *ctx = network.device->ctx;
    dc_module root = {.network = dc_pool_copy(ctx, network.pool, &network, sizeof network),
                      .path = "",
                      .kind = DC_MODULE_SEQUENTIAL,
                      .forward = in_turn,
                      .training = true};
    return dc_ok(ctx) ? dc_pool_copy(ctx, network.pool, &root, sizeof root) : NULL;
}

dc_module *dc_backbone_network(dc_device *device, dc_pool *pool) {
    return new_root((dc_network){.device = device, .pool = pool, .is_backbone = true});
}

static void free_pool(dc_pool *pool) {
    dc_pool_release(pool);
    free(pool);
}

dc_module *dc_module_new(dc_device *device, uint64_t seed) {
    dc_pool *pool = device ? dc_alloc(device->ctx, 1, sizeof *pool) : NULL;
    if (!pool) return NULL;
    dc_module *root = new_root((dc_network){.device = device, .pool = pool, .seed = seed});
    if (!root) free_pool(pool);
    return root;
}

void dc_module_free(dc_module *root) {
    if (!root || root->parent || root->network->is_backbone) return;
    for (dc_variable *v = root->network->variables; v; v = v->next) dc_buffer_free(&v->buffer);
    free_pool(root->network->pool);
}

/* Whether `path`, which is within m, is that of `name`. */
static bool is_named(const dc_module *m, const char *path, const char *name, const char *end) {
    path += strlen(m->path);
    return dc_starts_with(path, name) && strcmp(path + strlen(name), end) == 0;
}

static dc_module *find_child(const dc_module *m, const char *name) {
    dc_module *child = m->children;
    while (child && !is_named(m, child->path, name, ".")) child = child->next;
    return child;
}

static dc_variable *find_variable(const dc_module *m, const char *name) {
    DC_EACH_VARIABLE (v, m)
        if (is_named(m, v->name, name, "")) return v;
    return NULL;
}

/* The path of something new within m, or NULL with an error. */
static const char *new_path(const dc_module *m, const char *name, const char *end) {
    if (!dc_module_expect(m, name && *name && !strchr(name, '.'),
                          "\"%s\" is no name: one is not empty, and has no dot",
                          name ? name : "") ||
        !dc_module_expect(m, !find_child(m, name) && !find_variable(m, name),
                          "it has something named \"%s\" already", name))
        return NULL;
    return dc_pool_format(dc_module_ctx(m), m->network->pool, "%s%s%s", m->path, name, end);
}

dc_module *dc_module_add(dc_module *parent, const char *name, dc_module_kind kind,
                         dc_forward_fn *forward) {
    if (!parent ||
        !dc_module_expect(parent,
                          parent->kind == DC_MODULE_SEQUENTIAL || parent->kind == DC_MODULE_CUSTOM,
                          "only a Sequential or a custom module has children"))
        return NULL;
    dc_module **last = &parent->children;
    int position = 0;
    for (; *last; last = &(*last)->next) position++;
    char number[16];
    snprintf(number, sizeof number, "%d", position);
    dc_module m = {.network = parent->network,
                   .parent = parent,
                   .path = new_path(parent, name ? name : number, "."),
                   .kind = kind,
                   .forward = forward,
                   .training = parent->training};
    if (m.path) *last = dc_pool_copy(dc_module_ctx(parent), m.network->pool, &m, sizeof m);
    return *last;
}

dc_variable *dc_module_add_variable(dc_module *m, const char *name, dc_variable_role role, int rank,
                                    const int *dims) {
    if (!m) return NULL;
    dc_variable v = {.name = new_path(m, name, ""), .role = role};
    if (!v.name || !dc_spec_of_shape(dc_module_ctx(m), v.name, rank, dims, &v.buffer.spec))
        return NULL;
    dc_network *network = m->network;
    if (!network->is_backbone) v.buffer = dc_buffer_new(network->device, v.buffer.spec);
    dc_variable **last = &network->variables;
    while (*last) last = &(*last)->next;
    if (dc_module_ok(m)) *last = dc_pool_copy(dc_module_ctx(m), network->pool, &v, sizeof v);
    if (!*last) dc_buffer_free(&v.buffer);
    return *last;
}

dc_variable *dc_module_next_variable(const dc_module *m, const dc_variable *after) {
    dc_variable *v = after ? after->next : m->network->variables;
    while (v && (v->role == DC_UNSAVED || !dc_starts_with(v->name, m->path))) v = v->next;
    return v;
}

dc_tensor *dc_variable_tensor(dc_tape *t, const dc_variable *v) {
    return v ? (v->role == DC_TRAINED ? dc_param : dc_input)(t, &v->buffer) : NULL;
}

dc_module *dc_nn_sequential(dc_module *parent, const char *name) {
    return dc_module_add(parent, name, DC_MODULE_SEQUENTIAL, in_turn);
}

dc_tensor *dc_forward(dc_tape *t, dc_module *module, dc_tensor *x) {
    static const dc_op op = {.name = "forward"};
    if (!dc_expect(t, &op, module, "the module is NULL") || !dc_expect_tensor(t, &op, x) ||
        /* A detector's backbone serves the device of each of its predictors. */
        !dc_expect(t, &op,
                   dc_tape_device(t) == module->network->device || module->network->is_backbone,
                   "the tape and the module are on different devices"))
        return dc_placeholder(t);
    dc_tensor *y = module->forward(t, module, x, module->user);
    return dc_module_expect(module, y, "its function returned NULL") ? y : dc_placeholder(t);
}

void dc_module_train(dc_module *module, bool training) {
    if (!module) return;
    module->training = training;
    for (dc_module *child = module->children; child; child = child->next)
        dc_module_train(child, training);
}

dc_module *dc_module_child(dc_module *module, const char *name) {
    dc_module *child = module && name ? find_child(module, name) : NULL;
    dc_module_expect(module, child, "it has no child named \"%s\"", name ? name : "");
    return child;
}

const char *dc_module_tensor_name(const dc_module *module, int index) {
    if (!module) return NULL;
    DC_EACH_VARIABLE (v, module)
        if (index-- == 0) return dc_variable_name(module, v);
    return NULL;
}

dc_tensor *dc_module_tensor(dc_tape *t, dc_module *module, const char *name) {
    const dc_variable *v =
        t && name && dc_module_expect_values(module, t) ? find_variable(module, name) : NULL;
    if (t) dc_module_expect(module, v, "it has no tensor named \"%s\"", name ? name : "");
    return v ? dc_variable_tensor(t, v) : dc_placeholder(t);
}

void dc_backbone_output(dc_module *child) {
    if (child && child->network->is_backbone)
        child->is_output = dc_module_expect(child, child->parent && !child->parent->parent,
                                            "only a backbone's own children can be its outputs");
}
