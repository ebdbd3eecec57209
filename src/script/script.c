#include "script/script.h"

#include <stdlib.h>

#include "autograd/core/op.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "script/interpret.h"
#include "script/link.h"
#include "script/view.h"

struct dc_script {
    dc_script_archive archive;
    dc_module *module;
    bool is_part; /* of a network that is not its own */
    int input_count;
    struct input {
        const dc_syntax *parameter;
        bool is_bool;
    } * inputs;
};

/* Opening */

static void list_inputs(dc_script *s) {
    const dc_syntax *parameters = s->archive.forward->parameters;
    s->inputs = dc_source_alloc(&s->archive.source, parameters->count, sizeof *s->inputs);
    for (const dc_syntax *p = parameters->items->next; p && s->inputs; p = p->next)
        s->inputs[s->input_count++].parameter = p;
}

static void read_script(dc_script *s, const char *name, const void *bytes, size_t size) {
    dc_script_archive_read(&s->archive, s->module, name, bytes, size);
    if (dc_module_ok(s->module)) dc_script_link(&s->archive);
    if (dc_module_ok(s->module)) list_inputs(s);
}

static dc_tensor *first_output(dc_tape *t, dc_module *module, dc_tensor *x, void *script) {
    (void)module;
    dc_tensor *y = NULL;
    dc_script_forward(t, script, 1, &x, 1, &y);
    return y;
}

dc_script *dc_script_open_memory(dc_device *device, const char *name, const void *bytes,
                                 size_t size) {
    dc_module *root = dc_module_new(device, 0);
    dc_script *s = root ? dc_alloc(device->ctx, 1, sizeof *s) : NULL;
    if (!s) {
        dc_module_free(root);
        return NULL;
    }
    s->module = root;
    root->forward = first_output;
    root->user = s;
    read_script(s, name, bytes, size);
    if (!dc_module_ok(root)) {
        dc_script_free(s);
        return NULL;
    }
    if (dc_pickle_natural(dc_pickle_get(s->archive.root->state, "training")) > 0)
        dc_note(device->ctx, "%s was saved in training mode, but runs as it would after eval()",
                name);
    return s;
}

dc_script *dc_script_open(dc_device *device, const char *path) {
    if (device && !path) dc_fail(device->ctx, DC_ERR_USAGE, "script_open: the path is NULL");
    if (!device || !path || !dc_ok(device->ctx)) return NULL;
    size_t size = 0;
    void *bytes = dc_file_map(device->ctx, path, &size);
    dc_script *s = dc_script_open_memory(device, path, bytes, bytes ? size : 0);
    if (bytes) dc_os_unmap(bytes, size);
    return s;
}

static void release_archive(void *script) {
    dc_script_archive_release(&((dc_script *)script)->archive);
}

dc_script *dc_script_open_within(dc_module *module, const char *path) {
    dc_ctx *ctx = dc_module_ctx(module);
    size_t size = 0;
    void *bytes = dc_ok(ctx) ? dc_file_map(ctx, path, &size) : NULL;
    dc_script *s =
        dc_memo_add(ctx, &module->store->owned, &module, sizeof(void *),
                    &(dc_script){.module = module, .is_part = true}, sizeof *s, release_archive);
    if (s) read_script(s, path, bytes, bytes ? size : 0);
    if (bytes) dc_os_unmap(bytes, size);
    return dc_ok(ctx) ? s : NULL;
}

void dc_script_free(dc_script *script) {
    if (!script) return;
    dc_module_free(script->module);
    release_archive(script);
    free(script);
}

dc_module *dc_script_module(dc_script *script) {
    return script ? script->module : NULL;
}

const char *dc_script_input_name(const dc_script *script, int index) {
    const bool exists = script && index >= 0 && index < script->input_count;
    return exists ? script->inputs[index].parameter->keyword : NULL;
}

void dc_script_set_bool_input(dc_script *script, int index, bool is_bool) {
    if (dc_script_input_name(script, index))
        script->inputs[index].is_bool = is_bool;
    else if (script)
        dc_fail(dc_module_ctx(script->module), DC_ERR_USAGE, "%s has no input %d",
                script->archive.source.name, index);
}

/* Recording */

typedef struct {
    dc_script_run run;
    bool of_images; /* tensors come and go as [N,H,W,C] */
    int capacity, count;
    dc_tensor **outputs;
} recording;

static dc_axes outer_order(const recording *rec, int rank) {
    return rec->of_images ? (dc_axes){4, {0, 2, 3, 1}} : dc_plain_order(rank);
}

static bool is_optional(const dc_syntax *type) {
    return type && type->kind == DC_SYNTAX_SUBSCRIPT && dc_syntax_is_name(type->head, "Optional");
}

static void check_inputs(dc_tape *t, const dc_script *s, int count, dc_tensor *const *inputs) {
    const dc_op op = {.name = s->archive.source.name};
    if (!dc_expect(t, &op, count >= 0 && count <= s->input_count && (inputs || !count),
                   "it takes %d input%s at most, not %d", s->input_count,
                   s->input_count == 1 ? "" : "s", count))
        return;
    for (int i = 0; i < s->input_count; i++) {
        const dc_syntax *p = s->inputs[i].parameter, *type = p->rest;
        if (i >= count || !inputs[i])
            dc_expect(t, &op, p->head || is_optional(type), "it needs the input %s", p->keyword);
        else if (dc_expect_numbers(t, &op, inputs[i]))
            dc_expect(t, &op,
                      !type || dc_syntax_is_name(is_optional(type) ? type->items : type, "Tensor"),
                      "its input %s is no tensor, and detc passes only those", p->keyword);
    }
}

static dc_value input_value(recording *rec, dc_tensor *x, bool is_bool) {
    const dc_view view = dc_view_of(&rec->run, x, outer_order(rec, x->spec.rank));
    return dc_tensor_value(&rec->run, dc_view_as_bool(view, is_bool && x->spec.dtype == DC_I32));
}

static void add_outputs(recording *rec, dc_value v) {
    dc_script_run *r = &rec->run;
    if (v.kind == DC_VALUE_NONE || !dc_run_enter(r)) return;
    if (v.kind == DC_VALUE_LIST || v.kind == DC_VALUE_DICT) {
        const int step = v.kind == DC_VALUE_DICT ? 2 : 1;
        for (int i = step - 1; i < v.list->count && dc_run_step(r, 1); i += step)
            add_outputs(rec, v.list->items[i]);
    } else {
        const dc_view x = dc_as_view(r, v);
        dc_run_expect(r, !rec->of_images || x.rank == 4,
                      "a backbone must return feature maps [N,C,H,W], but an output has %d axes; "
                      "trace it without its classifier",
                      x.rank);
        dc_tensor *y = dc_view_values(r, x, outer_order(rec, x.rank));
        if (rec->count < rec->capacity) rec->outputs[rec->count] = y;
        rec->count++;
    }
    dc_run_leave(r);
}

/* "Block.forward" from "__torch__.net.___torch_mangle_3.Block.forward". */
static const char *short_name(const char *name) {
    const char *start = name + strlen(name);
    for (int dots = 0; start > name && (start[-1] != '.' || ++dots < 2);) start--;
    return start;
}

/* An op's error says nothing of the script, so it gains the place. */
static void explain_error(const dc_script_run *r) {
    const dc_held_error error = dc_hold_error(r->ctx);
    char place[2 * DC_WEIGHT_NAME_SIZE] = "";
    if (r->op) dc_append(place, sizeof place, "%s in ", r->op);
    if (r->function) dc_append(place, sizeof place, "%s: ", short_name(r->function));
    dc_fail(r->ctx, error.status, "%s: %s%s", r->archive->source.name, place, error.message);
}

static int record(recording rec, dc_tape *t, const dc_script *s, int count,
                  dc_tensor *const *inputs) {
    check_inputs(t, s, count, inputs);
    if (!dc_tape_ok(t)) return 0;
    dc_script_run *r = &rec.run;
    *r = (dc_script_run){&s->archive, t, dc_tape_device(t)->ctx,
                         .trains_norms = s->is_part && dc_module_is_training(s->module, t)};
    dc_value *values = dc_run_alloc(r, s->input_count, sizeof *values);
    for (int i = 0; values && i < count; i++)
        if (inputs[i]) values[i] = input_value(&rec, inputs[i], s->inputs[i].is_bool);
    if (values) add_outputs(&rec, dc_script_interpret(r, s->input_count, values));
    if (!dc_run_expect(r, rec.count > 0, "it returns no tensor")) explain_error(r);
    dc_memo_release(&r->weights);
    dc_pool_release(&r->pool);
    return dc_tape_ok(t) ? rec.count : 0;
}

int dc_script_forward(dc_tape *t, dc_script *script, int input_count, dc_tensor *const *inputs,
                      int capacity, dc_tensor **outputs) {
    static const dc_op op = {.name = "script_forward"};
    for (int i = 0; outputs && i < capacity; i++) outputs[i] = dc_placeholder(t);
    if (!dc_expect(t, &op, script, "the script is NULL") ||
        !dc_expect(t, &op, outputs || capacity <= 0, "`outputs` is NULL") ||
        !dc_expect(t, &op, dc_tape_device(t) == script->module->store->device,
                   "the tape and the script are on different devices"))
        return 0;
    return record((recording){.capacity = capacity, .outputs = outputs}, t, script, input_count,
                  inputs);
}

int dc_script_forward_images(dc_tape *t, const dc_script *script, dc_tensor *images, int capacity,
                             dc_tensor **outputs) {
    return record((recording){.of_images = true, .capacity = capacity, .outputs = outputs}, t,
                  script, 1, &images);
}
