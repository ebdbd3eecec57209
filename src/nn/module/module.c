#include "nn/module/module.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "autograd/core/op.h"
#include "base/text/text.h"

/* Checks */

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

static bool shares_device(const dc_module *m, const dc_tape *t) {
    return dc_tape_device(t) == m->store->device || m->store->of_detector;
}

bool dc_module_expect_tape(const dc_module *m, const dc_tape *t) {
    return m && t && dc_module_expect(m, shares_device(m, t), "the tape is on another device");
}

bool dc_module_expect_own(const dc_module *m) {
    return m && dc_module_expect(m, !m->store->of_detector,
                                 "a backbone's values belong to its detector");
}

bool dc_module_holds(const dc_module *m, const dc_module *inner) {
    while (inner && inner != m) inner = inner->parent;
    return inner != NULL;
}

/* The tree */

static dc_tensor *in_turn(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    for (dc_module *child = m->children; child; child = child->next) x = dc_forward(t, child, x);
    return x;
}

dc_module *dc_module_root(dc_parameters *store) {
    dc_module root = {store, .path = "", .kind = DC_MODULE_SEQUENTIAL, .forward = in_turn,
                      .training = true};
    dc_ctx *ctx = store->device->ctx;
    return dc_ok(ctx) ? dc_pool_copy(ctx, &store->pool, &root, sizeof root) : NULL;
}

static void free_store(dc_parameters *store) {
    dc_parameters_release(store);
    free(store);
}

dc_module *dc_module_new(dc_device *device, uint64_t seed) {
    dc_parameters *store = device ? dc_alloc(device->ctx, 1, sizeof *store) : NULL;
    if (!store) return NULL;
    *store = (dc_parameters){device, .seed = seed};
    dc_module *root = dc_module_root(store);
    if (!root) free_store(store);
    return root;
}

void dc_module_free(dc_module *root) {
    if (root && !root->parent && !root->store->of_detector) free_store(root->store);
}

static dc_module *find_child(const dc_module *m, const char *name, size_t length) {
    const size_t start = strlen(m->path);
    dc_module *child = m->children;
    while (child && (strncmp(child->path + start, name, length) != 0 ||
                     strcmp(child->path + start + length, ".") != 0))
        child = child->next;
    return child;
}

static const dc_parameter *find_parameter(const dc_module *m, const char *name) {
    dc_pool pool = {0};
    const char *whole = dc_pool_format(dc_module_ctx(m), &pool, "%s%s", m->path, name);
    const dc_parameter *p = whole ? dc_parameters_find(m->store, whole) : NULL;
    dc_pool_release(&pool);
    return p;
}

/* The path of something new within m, or NULL with an error. */
static const char *new_path(const dc_module *m, const char *name, const char *end) {
    if (!name) name = "";
    if (!dc_module_expect(m, *name && !strchr(name, '.'),
                          "\"%s\" is no name: one is not empty, and has no dot", name) ||
        !dc_module_expect(m, !find_child(m, name, strlen(name)) && !find_parameter(m, name),
                          "it has something named \"%s\" already", name))
        return NULL;
    return dc_pool_format(dc_module_ctx(m), &m->store->pool, "%s%s%s", m->path, name, end);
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
    dc_module m = {.store = parent->store,
                   .parent = parent,
                   .path = new_path(parent, name ? name : number, "."),
                   .kind = kind,
                   .forward = forward,
                   .training = parent->training};
    if (m.path) *last = dc_pool_copy(dc_module_ctx(parent), &m.store->pool, &m, sizeof m);
    return *last;
}

dc_module *dc_nn_sequential(dc_module *parent, const char *name) {
    return dc_module_add(parent, name, DC_MODULE_SEQUENTIAL, in_turn);
}

dc_module *dc_module_at(dc_module *m, const char *path) {
    while (*path && dc_module_ok(m)) {
        size_t length = strcspn(path, ".");
        dc_module *child = find_child(m, path, length);
        m = child ? child
                  : dc_nn_sequential(m, dc_pool_format(dc_module_ctx(m), &m->store->pool, "%.*s",
                                                       (int)length, path));
        path += length + (path[length] == '.');
    }
    return dc_module_ok(m) ? m : NULL;
}

dc_module *dc_module_child(dc_module *module, const char *name) {
    dc_module *child = module && name ? find_child(module, name, strlen(name)) : NULL;
    dc_module_expect(module, child, "it has no child named \"%s\"", name ? name : "");
    return child;
}

void dc_backbone_output(dc_module *child) {
    if (child && child->store->of_detector)
        child->is_output = dc_module_expect(child, child->parent && child->parent->is_backbone,
                                            "only a backbone's own children can be its outputs");
}

/* Parameters */

void dc_module_add_parameter(dc_module *m, const char *name, dc_parameter p) {
    if (dc_module_ok(m) && (p.name = new_path(m, name, ""))) dc_parameters_add(m->store, p);
}

dc_entry *dc_module_add_entry(dc_module *m, const char *name, dc_entry_role role, int rank,
                              const int *dims, dc_initialiser initialiser, bool of_products) {
    if (!m) return NULL;
    dc_parameters *all = m->store;
    dc_ctx *ctx = dc_module_ctx(m);
    dc_parameter p = {.name = new_path(m, name, ""), .initialiser = initialiser};
    if (!p.name || !dc_spec_of_shape(ctx, p.name, rank, dims, &p.spec)) return NULL;
    dc_entry *e = dc_parameters_add_entry(all, role, p.spec);
    if (!e) return NULL;
    p.entry = e;
    dc_dtype compute = dc_compute_dtype(all->device);
    if (of_products && compute != DC_F32) dc_entry_add_copy(e, compute);
    if (!all->of_detector)
        dc_parameter_initialise(&p, all->seed);
    else if (initialiser.kind == DC_GIVEN_VALUES)
        p.initialiser.values =
            dc_pool_copy(ctx, &all->pool, initialiser.values, dc_spec_size(p.spec));
    dc_parameters_add(all, p);
    return dc_ok(ctx) ? e : NULL;
}

const dc_parameter *dc_module_next_parameter(const dc_module *m, const dc_parameter *after) {
    const dc_parameters *all = m->store;
    for (int i = after ? (int)(after - all->items) + 1 : 0; i < all->count; i++)
        if (dc_starts_with(all->items[i].name, m->path)) return &all->items[i];
    return NULL;
}

const char *dc_module_tensor_name(const dc_module *module, int index) {
    if (!module) return NULL;
    DC_EACH_PARAMETER(p, module)
    if (p->entry->role != DC_RANDOM_STATE && index-- == 0) return dc_parameter_name(module, p);
    return NULL;
}

dc_tensor *dc_module_tensor(dc_tape *t, dc_module *module, const char *name) {
    if (!dc_module_expect_tape(module, t)) return dc_placeholder(t);
    const dc_parameter *p = name ? find_parameter(module, name) : NULL;
    if (p && p->entry->role != DC_RANDOM_STATE) return dc_entry_tensor(t, p->entry);
    dc_module_expect(module, false, "it has no tensor named \"%s\"", name ? name : "");
    return dc_placeholder(t);
}

void dc_module_freeze(dc_module *module, bool frozen) {
    if (!module) return;
    DC_EACH_PARAMETER(p, module) module->store->entries[p->entry->index]->frozen = frozen;
}

/* Running */

dc_tensor *dc_forward(dc_tape *t, dc_module *module, dc_tensor *x) {
    static const dc_op op = {.name = "forward"};
    if (!dc_expect(t, &op, module, "the module is NULL") || !dc_expect_tensor(t, &op, x) ||
        !dc_expect(t, &op, shares_device(module, t),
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

bool dc_module_is_training(const dc_module *m, dc_tape *t) {
    return m->training && (!m->store->of_detector || dc_grad_is_enabled(t));
}
