/* One recording of a script onto a tape, and the values that its code handles. Numbers, text and
 * lists are computed at once, so shapes and constants decide branches; tensors are only recorded.
 * After an error everything here yields a harmless value, so callers need no checks. */
#ifndef DC_SCRIPT_RUN_H
#define DC_SCRIPT_RUN_H

#include "script/archive.h"

typedef struct {
    const dc_script_archive *archive;
    dc_tape *t;
    dc_ctx *ctx;
    bool trains_norms; /* BatchNorm uses the batch's statistics, unless its weight is frozen */
    dc_pool pool;      /* owns the values */
    dc_memo weights;   /* their views, by dc_script_weight */
    int64_t steps;
    int depth;
    const char *function, *op; /* where it is; after an error, where that was */
} dc_script_run;

typedef enum {
    DC_VALUE_NONE,
    DC_VALUE_INT, /* or a bool. This and the next also stand for a known tensor without axes */
    DC_VALUE_FLOAT,
    DC_VALUE_TEXT, /* or a device */
    DC_VALUE_TENSOR,
    DC_VALUE_LIST, /* or a tuple */
    DC_VALUE_DICT, /* a list of key, value, key, value... */
    DC_VALUE_OBJECT,
    DC_VALUE_FUNCTION
} dc_value_kind;

typedef struct dc_view dc_view;
typedef struct dc_value_list dc_value_list;

typedef struct {
    dc_value_kind kind;
    union {
        int64_t integer;
        double number;
        const char *text;
        dc_view *view;
        dc_value_list *list;
        const dc_pickle *object;
        const dc_script_function *function;
    };
} dc_value;

struct dc_value_list {
    int count, capacity;
    dc_value *items;
};

#define DC_NONE ((dc_value){.kind = DC_VALUE_NONE})
#define DC_INT_VALUE(value) ((dc_value){DC_VALUE_INT, .integer = (value)})
#define DC_FLOAT_VALUE(value) ((dc_value){DC_VALUE_FLOAT, .number = (value)})
#define DC_TEXT_VALUE(value) ((dc_value){DC_VALUE_TEXT, .text = (value)})

static inline bool dc_is_number(dc_value v) {
    return v.kind == DC_VALUE_INT || v.kind == DC_VALUE_FLOAT;
}

static inline bool dc_run_ok(const dc_script_run *r) {
    return dc_ok(r->ctx);
}

/* Fails the context unless the condition holds. Returns whether all is still well. */
#define dc_run_expect(r, condition, ...)                                                           \
    ((condition) ? dc_run_ok(r) : (dc_fail((r)->ctx, DC_ERR_DATA, __VA_ARGS__), false))
/* Counts work. A few lines can ask for any amount, so this is what bounds time and memory. False
 * past the limit, and after any error. */
bool dc_run_step(dc_script_run *r, int64_t steps);
/* Zeroed memory, which counts as work. NULL after an error. */
void *dc_run_alloc(dc_script_run *r, int64_t count, size_t size);
/* Bracket each level of recursion. Leave only if entering succeeded. */
DC_MUST_CHECK bool dc_run_enter(dc_script_run *r);
void dc_run_leave(dc_script_run *r);

dc_value dc_new_list(dc_script_run *r, dc_value_kind kind);
void dc_list_append(dc_script_run *r, dc_value list, dc_value item);
/* Appends from[start::step], and returns `to`. */
dc_value dc_list_extend(dc_script_run *r, dc_value to, dc_value from, int start, int step);
/* Where a list's item or a dict's value is; NULL if there is none. */
dc_value *dc_find_item(dc_script_run *r, dc_value container, dc_value key);
bool dc_values_equal(dc_script_run *r, dc_value a, dc_value b);

/* Each fails for a value of another kind. */
int64_t dc_as_integer(dc_script_run *r, dc_value v);
int dc_as_int(dc_script_run *r, dc_value v); /* one beyond an int's range stops at its end */
double dc_as_number(dc_script_run *r, dc_value v);
bool dc_as_bool(dc_script_run *r, dc_value v);
const char *dc_as_text(dc_script_run *r, dc_value v);
const dc_value_list *dc_as_list(dc_script_run *r, dc_value v); /* or dict */

#endif
