/* A network's tree of modules, which name the parameters in its store. Programs and detectors build
 * theirs alike. detc/nn.h says how they are used. */
#ifndef DC_NN_MODULE_MODULE_H
#define DC_NN_MODULE_MODULE_H

#include <detc/extend.h>

#include "nn/params/parameters.h"

typedef enum {
    DC_MODULE_OTHER,
    DC_MODULE_SEQUENTIAL,
    DC_MODULE_CUSTOM,
    DC_MODULE_BATCH_NORM
} dc_module_kind;

struct dc_module {
    dc_parameters *store; /* whose pool holds the modules too */
    dc_module *parent, *children, *next;
    const char *path; /* "" for the root, and otherwise as "layer1.0." */
    dc_module_kind kind;
    dc_forward_fn *forward;
    void *user;
    bool training, is_backbone, is_output;
    bool holds_layers; /* in layer-wise decay, its children stand in its place */
};

static inline dc_ctx *dc_module_ctx(const dc_module *m) {
    return m->store->device->ctx;
}

/* An empty Sequential, which ends with the store. NULL after an error. */
dc_module *dc_module_root(dc_parameters *store);

/* Whether m is there and the context has no error. */
bool dc_module_ok(const dc_module *m);
/* Fails the context, naming the module, unless the condition holds. Returns dc_module_ok(m). */
DC_PRINTF(3) bool dc_module_expect(const dc_module *m, bool condition, const char *format, ...);
/* Ops check a last axis too, but they cannot say which module is wrong. */
bool dc_module_expect_width(const dc_module *m, const dc_tensor *x, int width);
/* Whether the tape can read m's values. */
bool dc_module_expect_tape(const dc_module *m, const dc_tape *t);
/* Whether m is a program's to optimise, save and load, rather than a detector's. */
bool dc_module_expect_own(const dc_module *m);
/* Whether `inner` is m or within it. */
bool dc_module_holds(const dc_module *m, const dc_module *inner);
/* Whether BatchNorm and dropout in m are to train on this tape. */
bool dc_module_is_training(const dc_module *m, dc_tape *t);

/* NULL after an error, as the next is. */
dc_module *dc_module_add(dc_module *parent, const char *name, dc_module_kind kind,
                         dc_forward_fn *forward);
/* What a function that makes a module returns: m, or NULL after an error. It then refuses to run.
 */
dc_module *dc_module_completed(dc_module *m);
/* The Sequential at a path within m, such as "layer1.0". It adds those that are missing. */
dc_module *dc_module_at(dc_module *m, const char *path);

/* Names an entry, or some of its rows, within m. */
void dc_module_add_parameter(dc_module *m, const char *name, dc_parameter p);
/* Adds an entry that lies as it is stored, under a name. Its values start at once, unless they are
 * a detector's. A weight of products gets a compute copy. NULL after an error. */
dc_entry *dc_module_add_entry(dc_module *m, const char *name, dc_entry_role role, int rank,
                              const int *dims, dc_initialiser initialiser, bool of_products);

/* The next parameter within m, or the first if `after` is NULL; NULL past the last. */
const dc_parameter *dc_module_next_parameter(const dc_module *m, const dc_parameter *after);
#define DC_EACH_PARAMETER(p, m)                                                                    \
    for (const dc_parameter *(p) = dc_module_next_parameter(m, NULL); p;                           \
         (p) = dc_module_next_parameter(m, p))

static inline const char *dc_parameter_name(const dc_module *within, const dc_parameter *p) {
    return p->name + strlen(within->path);
}

#endif
