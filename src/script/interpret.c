#include "script/interpret.h"

#include <stdlib.h>

#include "base/text/text.h"
#include "script/ops/ops.h"

typedef struct {
    dc_script_run *r;
    dc_value *variables, result;
    bool has_returned;
} frame;

static dc_value evaluate(frame *f, const dc_syntax *node);
static void execute_all(frame *f, const dc_syntax *first);

/* What the pickles hold */

static dc_view view_of_weight(dc_script_run *r, const dc_script_weight *w) {
    if (w->count == 0) {
        dc_view empty = {.rank = w->rank};
        memcpy(empty.dim, w->dim, sizeof empty.dim);
        return empty;
    }
    dc_tensor *values = w->entry ? dc_entry_tensor(r->t, w->entry)
                                 : dc_tensor_new_as(r->t, DC_I32, w->rank, w->dim, w->integers);
    const dc_view x = dc_view_of(r, values, dc_plain_order(w->rank));
    if (x.base) x.base->entry = w->entry;
    return dc_view_as_bool(x, w->is_bool);
}

static dc_value weight_value(dc_script_run *r, const dc_script_weight *w) {
    if (w->is_number) return w->is_float ? DC_FLOAT_VALUE(w->number) : DC_INT_VALUE(w->integer);
    const dc_value *known = dc_memo_find(&r->weights, &w, sizeof(void *));
    if (known) return *known;
    const dc_value value = dc_tensor_value(r, view_of_weight(r, w));
    dc_memo_add(r->ctx, &r->weights, &w, sizeof(void *), &value, sizeof value, NULL);
    return value;
}

static dc_value unpickle(dc_script_run *r, const dc_pickle *p) {
    p = dc_script_unwrap(p);
    const dc_script_weight *weight = dc_script_weight_of(r->archive, p);
    if (weight) return weight_value(r, weight);
    switch (p ? p->kind : DC_PICKLE_OTHER) {
    case DC_PICKLE_INT: return DC_INT_VALUE(p->integer);
    case DC_PICKLE_FLOAT: return DC_FLOAT_VALUE(dc_pickle_float(p));
    case DC_PICKLE_TEXT: return DC_TEXT_VALUE(p->text);
    case DC_PICKLE_OBJECT: return (dc_value){DC_VALUE_OBJECT, .object = p};
    case DC_PICKLE_SEQUENCE:
    case DC_PICKLE_DICT: break;
    default: return DC_NONE;
    }
    if (!dc_run_enter(r)) return DC_NONE;
    const dc_value list = dc_new_list(r, p->kind == DC_PICKLE_DICT ? DC_VALUE_DICT : DC_VALUE_LIST);
    for (int i = 0; i < p->count && dc_run_ok(r); i++)
        dc_list_append(r, list, unpickle(r, p->items[i]));
    dc_run_leave(r);
    return list;
}

static dc_value attribute(dc_script_run *r, dc_value of, const char *name) {
    const dc_pickle *state = of.kind == DC_VALUE_OBJECT ? of.object->state : NULL;
    if (state && strcmp(name, "training") == 0) return DC_INT_VALUE(false);
    const dc_pickle *value =
        state && dc_run_step(r, state->count / 32) ? dc_pickle_get(state, name) : NULL;
    return dc_run_expect(r, value, "there is no attribute %s", name) ? unpickle(r, value) : DC_NONE;
}

static dc_value global(dc_script_run *r, const char *name) {
    static const char constant[] = "CONSTANTS.c";
    const dc_script_function *function = dc_name_map_find(&r->archive->code.functions, name);
    if (function) return (dc_value){DC_VALUE_FUNCTION, .function = function};
    const long index =
        dc_starts_with(name, constant) ? strtol(name + strlen(constant), NULL, 10) : -1;
    const bool exists = index >= 0 && index < dc_pickle_length(r->archive->constants);
    if (!dc_run_expect(r, exists, "there is nothing named %s", name)) return DC_NONE;
    return unpickle(r, r->archive->constants->items[index]);
}

/* Calls */

/* `self` may be NULL. With `none_is_default`, an argument of None counts as left out. */
static dc_value call_function(dc_script_run *r, const dc_script_function *function,
                              const dc_value *self, int count, const dc_value *arguments,
                              bool none_is_default) {
    frame f = {r, .variables = dc_run_alloc(r, function->variable_count, sizeof(dc_value))};
    const int first = self != NULL;
    if (!f.variables || !dc_run_expect(r, first + count <= function->parameters->count,
                                       "%s is given too many arguments", function->name))
        return DC_NONE;
    int i = -first;
    DC_EACH_SYNTAX(parameter, function->parameters->items) {
        dc_value *variable = &f.variables[first + i];
        if (i < 0)
            *variable = *self;
        else if (i < count && !(none_is_default && arguments[i].kind == DC_VALUE_NONE))
            *variable = arguments[i];
        else if (parameter->head)
            *variable = evaluate(&f, parameter->head);
        else
            dc_run_expect(r, i < count, "%s is not given %s", function->name, parameter->keyword);
        i++;
    }
    if (!dc_run_ok(r)) return DC_NONE;
    const char *caller = r->function;
    r->function = function->name;
    execute_all(&f, function->body);
    if (dc_run_ok(r)) r->function = caller;
    return f.result;
}

/* Gives `target` the values of an op's result. An op that only made a view changes its shape. */
static dc_value store(dc_script_run *r, dc_value target, dc_value result) {
    if (!dc_run_ok(r)) return DC_NONE;
    if (target.kind == DC_VALUE_LIST && result.kind == DC_VALUE_LIST) {
        *target.list = *result.list;
        return target;
    }
    if (target.kind != DC_VALUE_TENSOR) return result;
    const dc_view values = dc_as_view(r, result);
    if (values.base == target.view->base)
        *target.view = values;
    else
        dc_view_write(r, *target.view, values);
    return target;
}

static dc_value call_op(dc_script_run *r, const dc_syntax *node, const dc_value *values) {
    dc_call c = {r, r->t, node->op, node, .values = values};
    for (const dc_syntax *item = node->items; item && !item->keyword; item = item->next) c.count++;
    r->op = node->op->name;
    dc_value result = node->op->call(&c);
    const char *written = node->head->text;
    const bool in_place = written[strlen(written) - 1] == '_' && r->op[strlen(r->op) - 1] != '_';
    result = store(r, in_place ? dc_arg(&c, 0) : dc_keyword(&c, "out"), result);
    if (dc_run_ok(r)) r->op = NULL;
    return result;
}

static dc_value call(frame *f, const dc_syntax *node) {
    dc_script_run *r = f->r;
    const dc_syntax *head = node->head;
    dc_value *values = dc_run_alloc(r, node->count, sizeof *values);
    if (!values) return DC_NONE;
    int count = 0;
    DC_EACH_SYNTAX(item, node->items) {
        dc_run_expect(r, node->op || !item->keyword, "a function is given an argument by name");
        values[count++] = evaluate(f, item);
    }
    if (!dc_run_ok(r)) return DC_NONE;
    if (node->op) return call_op(r, node, values);
    if (head->kind == DC_SYNTAX_GLOBAL && dc_name_map_find(&r->archive->code.classes, head->text)) {
        const dc_value tuple = dc_new_list(r, DC_VALUE_LIST);
        for (int i = 0; i < count; i++) dc_list_append(r, tuple, values[i]);
        return tuple;
    }
    const bool is_method = head->kind == DC_SYNTAX_ATTRIBUTE;
    const dc_value callee = evaluate(f, is_method ? head->head : head);
    const dc_script_function *function = NULL;
    if (is_method && callee.kind == DC_VALUE_OBJECT)
        function = dc_script_method(r->archive, callee.object, head->text);
    if (!is_method && callee.kind == DC_VALUE_FUNCTION) function = callee.function;
    if (!dc_run_expect(r, function && function->is_reached, "it calls what is no function"))
        return DC_NONE;
    return call_function(r, function, is_method ? &callee : NULL, count, values, false);
}

/* Expressions */

static dc_value subscript(frame *f, const dc_syntax *node) {
    const dc_value container = evaluate(f, node->head);
    const dc_value *item =
        node->count == 1 ? dc_find_item(f->r, container, evaluate(f, node->items)) : NULL;
    return dc_run_expect(f->r, item, "a list or dict has no such item") ? *item : DC_NONE;
}

static dc_value compute(frame *f, const dc_syntax *node) {
    switch (node->kind) {
    case DC_SYNTAX_INT: return DC_INT_VALUE(node->integer);
    case DC_SYNTAX_FLOAT: return DC_FLOAT_VALUE(node->number);
    case DC_SYNTAX_TEXT: return DC_TEXT_VALUE(node->text);
    case DC_SYNTAX_LOCAL: return f->variables[node->integer];
    case DC_SYNTAX_GLOBAL: return global(f->r, node->text);
    case DC_SYNTAX_ATTRIBUTE: return attribute(f->r, evaluate(f, node->head), node->text);
    case DC_SYNTAX_SUBSCRIPT: return subscript(f, node);
    case DC_SYNTAX_CALL: return call(f, node);
    case DC_SYNTAX_LIST:
    case DC_SYNTAX_DICT: break;
    default: return DC_NONE;
    }
    const dc_value list =
        dc_new_list(f->r, node->kind == DC_SYNTAX_DICT ? DC_VALUE_DICT : DC_VALUE_LIST);
    DC_EACH_SYNTAX(item, node->items) dc_list_append(f->r, list, evaluate(f, item));
    return list;
}

static dc_value evaluate(frame *f, const dc_syntax *node) {
    if (!dc_run_enter(f->r)) return DC_NONE;
    const dc_value value = compute(f, node);
    dc_run_leave(f->r);
    return value;
}

/* Statements */

static void assign(frame *f, const dc_syntax *node) {
    dc_value value = evaluate(f, node->head);
    const dc_value_list parts =
        node->integer ? *dc_as_list(f->r, value) : (dc_value_list){.count = 1, .items = &value};
    if (!dc_run_expect(f->r, parts.count == node->count, "%d values are unpacked into %d names",
                       parts.count, node->count))
        return;
    int i = 0;
    for (const dc_syntax *target = node->items; i < parts.count; target = target->next)
        f->variables[target->integer] = parts.items[i++];
}

static bool goes_on(frame *f) {
    return !f->has_returned && dc_run_step(f->r, 1);
}

static void execute(frame *f, const dc_syntax *node) {
    dc_script_run *r = f->r;
    switch (node->kind) {
    case DC_SYNTAX_ASSIGN: assign(f, node); break;
    case DC_SYNTAX_IF:
        execute_all(f, dc_as_bool(r, evaluate(f, node->head)) ? node->items : node->rest);
        break;
    case DC_SYNTAX_FOR:
        for (int64_t i = 0, end = dc_as_integer(r, evaluate(f, node->head)); i < end && goes_on(f);
             i++) {
            f->variables[node->integer] = DC_INT_VALUE(i);
            execute_all(f, node->items);
        }
        break;
    case DC_SYNTAX_WHILE:
        while (goes_on(f) && dc_as_bool(r, evaluate(f, node->head))) execute_all(f, node->items);
        break;
    case DC_SYNTAX_RETURN:
        f->result = evaluate(f, node->head);
        f->has_returned = true;
        break;
    default: evaluate(f, node);
    }
}

static void execute_all(frame *f, const dc_syntax *first) {
    if (!dc_run_enter(f->r)) return;
    for (const dc_syntax *node = first; node && goes_on(f); node = node->next) execute(f, node);
    dc_run_leave(f->r);
}

dc_value dc_script_interpret(dc_script_run *r, int count, const dc_value *inputs) {
    const dc_value self = {DC_VALUE_OBJECT, .object = r->archive->root};
    return call_function(r, r->archive->forward, &self, count, inputs, true);
}
