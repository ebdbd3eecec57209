#include "script/run.h"

#include <limits.h>

enum { MAX_STEPS = 2000000, BYTES_IN_A_STEP = 128, MAX_DEPTH = 500 };

bool dc_run_step(dc_script_run *r, int64_t steps) {
    r->steps += DC_MIN(steps, MAX_STEPS + 1);
    return dc_run_expect(r, r->steps <= MAX_STEPS, "the code passes the limit of %d steps",
                         MAX_STEPS);
}

void *dc_run_alloc(dc_script_run *r, int64_t count, size_t size) {
    if (!dc_run_step(r, count * (int64_t)size / BYTES_IN_A_STEP)) return NULL;
    return dc_pool_alloc(r->ctx, &r->pool, DC_MAX(count, 1), size);
}

bool dc_run_enter(dc_script_run *r) {
    if (!dc_run_step(r, 1) || !dc_run_expect(r, r->depth < MAX_DEPTH,
                                             "the code passes the limit of %d levels", MAX_DEPTH))
        return false;
    r->depth++;
    return true;
}

void dc_run_leave(dc_script_run *r) {
    r->depth--;
}

/* Lists and dicts */

dc_value dc_new_list(dc_script_run *r, dc_value_kind kind) {
    dc_value_list *list = dc_run_alloc(r, 1, sizeof *list);
    return list ? (dc_value){kind, .list = list} : DC_NONE;
}

static bool is_container(dc_value v) {
    return v.kind == DC_VALUE_LIST || v.kind == DC_VALUE_DICT;
}

void dc_list_append(dc_script_run *r, dc_value list, dc_value item) {
    dc_as_list(r, list);
    if (!dc_run_step(r, 1)) return;
    dc_value_list *l = list.list;
    if (l->count == l->capacity) {
        dc_value *items = dc_run_alloc(r, 2 * l->capacity + 4, sizeof *items);
        if (!items) return;
        for (int i = 0; i < l->count; i++) items[i] = l->items[i];
        *l = (dc_value_list){l->count, 2 * l->capacity + 4, items};
    }
    l->items[l->count++] = item;
}

dc_value dc_list_extend(dc_script_run *r, dc_value to, dc_value from, int start, int step) {
    const dc_value_list items = *dc_as_list(r, from);
    for (int i = start; i < items.count; i += step) dc_list_append(r, to, items.items[i]);
    return to;
}

dc_value *dc_find_item(dc_script_run *r, dc_value container, dc_value key) {
    const dc_value_list *l = dc_as_list(r, container);
    if (container.kind == DC_VALUE_LIST) {
        int index = dc_as_int(r, key);
        if (index < 0) index += l->count;
        return index >= 0 && index < l->count ? &l->items[index] : NULL;
    }
    for (int i = 0; i + 1 < l->count && dc_run_ok(r); i += 2)
        if (dc_values_equal(r, l->items[i], key)) return &l->items[i + 1];
    return NULL;
}

bool dc_values_equal(dc_script_run *r, dc_value a, dc_value b) {
    if (!dc_run_step(r, 1)) return false;
    if (a.kind != b.kind)
        return dc_is_number(a) && dc_is_number(b) && dc_as_number(r, a) == dc_as_number(r, b);
    if (a.kind == DC_VALUE_NONE) return true;
    if (a.kind == DC_VALUE_FLOAT) return a.number == b.number;
    if (a.kind == DC_VALUE_TEXT) return strcmp(dc_as_text(r, a), b.text) == 0;
    if (!is_container(a)) return a.integer == b.integer;
    if (a.list->count != b.list->count || !dc_run_enter(r)) return false;
    int i = 0;
    while (i < a.list->count && dc_values_equal(r, a.list->items[i], b.list->items[i])) i++;
    dc_run_leave(r);
    return i == a.list->count;
}

/* Kinds */

static bool expect_kind(dc_script_run *r, dc_value v, bool fits, const char *wanted) {
    static const char *const kinds[] = {"None",   "an int", "a float",  "text",      "a tensor",
                                        "a list", "a dict", "a module", "a function"};
    dc_run_expect(r, fits || v.kind != DC_VALUE_TENSOR,
                  "it needs a tensor's values as %s, but only shapes and constants may decide "
                  "what a model does",
                  wanted);
    return dc_run_expect(r, fits, "expected %s, not %s", wanted, kinds[v.kind]);
}

double dc_as_number(dc_script_run *r, dc_value v) {
    if (!expect_kind(r, v, dc_is_number(v), "a number")) return 0;
    return v.kind == DC_VALUE_INT ? (double)v.integer : v.number;
}

int64_t dc_as_integer(dc_script_run *r, dc_value v) {
    return expect_kind(r, v, v.kind == DC_VALUE_INT, "an int") ? v.integer : 0;
}

int dc_as_int(dc_script_run *r, dc_value v) {
    const int64_t integer = dc_as_integer(r, v);
    return (int)DC_MIN(DC_MAX(integer, -INT_MAX), INT_MAX);
}

bool dc_as_bool(dc_script_run *r, dc_value v) {
    return expect_kind(r, v, dc_is_number(v), "a bool") && dc_as_number(r, v) != 0;
}

const char *dc_as_text(dc_script_run *r, dc_value v) {
    const bool is_text = expect_kind(r, v, v.kind == DC_VALUE_TEXT, "text");
    return is_text && dc_run_step(r, (int64_t)strlen(v.text) / BYTES_IN_A_STEP) ? v.text : "";
}

const dc_value_list *dc_as_list(dc_script_run *r, dc_value v) {
    static const dc_value_list empty;
    const bool is_list = expect_kind(r, v, is_container(v), "a list");
    return is_list && dc_run_step(r, v.list->count / 16) ? v.list : &empty;
}
