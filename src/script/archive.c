#include "script/archive.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "io/torch/torch_object.h"

enum {
    MAX_CODE_SIZE = 16 << 20, /* of all records together */
    MAX_TENSORS = 16384,
    MAX_DEPTH = 64,
    SPARE_VALUES = 1 << 20, /* beyond one for each byte, as strides of 0 make values from nothing */
    LARGEST_INTEGER = 1 << 24
};

/* Code */

static bool is_code(const char *record) {
    return dc_starts_with(record, "code/") && strcmp(record + strlen(record) - 3, ".py") == 0;
}

/* The other records beside the code are large, and serve only PyTorch's messages. */
static bool is_needed(const char *record) {
    return is_code(record) || !dc_starts_with(record, "code/");
}

static void read_code(dc_script_archive *a, const dc_zip *zip) {
    size_t total = 0;
    for (const dc_zip_unpacked *r = zip->unpacked; r && dc_ok(a->source.ctx); r = r->next) {
        if (!is_code(r->name)) continue;
        if ((total += r->size) > MAX_CODE_SIZE)
            dc_source_fail(&a->source, "its code passes the limit of %d MiB", MAX_CODE_SIZE >> 20);
        else
            dc_script_parse(&a->source, &a->code, r->name, r->text);
    }
}

const dc_script_function *dc_script_method(const dc_script_archive *a, const dc_pickle *object,
                                           const char *name) {
    char whole[2 * DC_WEIGHT_NAME_SIZE + 2];
    if (!dc_pickle_is(object, DC_PICKLE_OBJECT)) return NULL;
    snprintf(whole, sizeof whole, "%s.%s", object->text, name);
    return dc_name_map_find(&a->code.functions, whole);
}

/* Tensors */

typedef struct {
    dc_script_archive *archive;
    dc_module *module;
    dc_torch_data data;
    dc_memo seen; /* the containers, as a module may be shared */
    int64_t values_left;
    int depth;
    bool in_constants;
    bool in_norm; /* the object that holds the value is a BatchNorm, a LayerNorm or the like */
} walk;

const dc_pickle *dc_script_unwrap(const dc_pickle *value) {
    const bool is_wrapped =
        dc_pickle_is(value, DC_PICKLE_OBJECT) && dc_starts_with(value->text, "torch.jit._pickle.");
    return is_wrapped ? dc_pickle_item(value->arguments, 0) : value;
}

const dc_script_weight *dc_script_weight_of(const dc_script_archive *a, const dc_pickle *value) {
    return dc_memo_find(&a->weights, &value, sizeof(void *));
}

static const int32_t *as_integers(dc_weight_source *source, const float *values,
                                  const dc_weight *w) {
    int32_t *integers = dc_source_alloc(source, w->count + 1, sizeof *integers);
    for (int64_t i = 0; integers && i < w->count; i++) {
        if (fabsf(values[i]) >= LARGEST_INTEGER) {
            dc_source_fail(source, "%s holds an integer of 2^24 or more", w->name);
            break;
        }
        integers[i] = (int32_t)values[i];
    }
    return integers;
}

static dc_entry *add_entry(walk *w, const char *name, const dc_script_weight *weight,
                           dc_entry_role role, const float *values) {
    char path[DC_WEIGHT_NAME_SIZE];
    const char *dot = strrchr(name, '.');
    snprintf(path, sizeof path, "%.*s", dot ? (int)(dot - name) : 0, name);
    return dc_module_add_entry(dc_module_at(w->module, path), dot ? dot + 1 : name, role,
                               DC_MAX(weight->rank, 1), weight->rank ? weight->dim : (int[]){1},
                               dc_given_values(values), weight->rank > 1);
}

static bool fits_limits(walk *w, const dc_weight *stored) {
    dc_weight_source *source = &w->archive->source;
    if (stored->rank > DC_MAX_RANK)
        dc_source_fail(source, "%s passes the limit of %d axes", stored->name, DC_MAX_RANK);
    if (w->archive->weights.count == MAX_TENSORS)
        dc_source_fail(source, "it passes the limit of %d tensors", MAX_TENSORS);
    if ((w->values_left -= stored->count) < 0)
        dc_source_fail(source, "its tensors have far more values than the file has bytes");
    return dc_ok(source->ctx);
}

/* Python's numbers arrive in 64 bits, and a size computed from one must not be rounded first. */
static void read_number(dc_script_weight *weight, const dc_stored_tensor *stored, float rounded) {
    const dc_storage *storage = stored->storage;
    if (storage->type->size == 8)
        memcpy(weight->is_float ? (void *)&weight->number : (void *)&weight->integer,
               storage->bytes + stored->offset * 8, 8);
    else if (weight->is_float)
        weight->number = rounded;
    else
        weight->integer = (int64_t)rounded;
}

static void add_tensor(walk *w, const dc_pickle *value, dc_stored_tensor stored, bool trains) {
    dc_weight_source *source = &w->archive->source;
    const dc_weight *shape = &stored.weight;
    if (!dc_stored_tensor_check(source, &stored) || !fits_limits(w, shape)) return;
    const char *type = stored.storage->type->safetensors_name;
    dc_script_weight weight = {.rank = shape->rank,
                               .count = shape->count,
                               .is_bool = strcmp(type, "BOOL") == 0,
                               .is_float = strchr(type, 'F') != NULL};
    for (int i = 0; i < shape->rank; i++) weight.dim[i] = (int)DC_MIN(shape->shape[i], INT32_MAX);
    float *values = dc_alloc(source->ctx, shape->count + 1, sizeof *values);
    if (!values) return;
    dc_stored_tensor_read(source, &stored, values);
    weight.is_number = !weight.rank && (w->in_constants || !weight.is_float);
    if (weight.is_number)
        read_number(&weight, &stored, values[0]);
    else if (!weight.is_float)
        weight.integers = as_integers(source, values, shape);
    else if (weight.count > 0)
        weight.entry =
            add_entry(w, shape->name, &weight, trains ? DC_TRAINED : DC_STATISTIC, values);
    if (weight.entry) weight.entry->of_norm = trains && w->in_norm;
    if (weight.is_number && strstr(shape->name, "num_batches_tracked"))
        add_entry(w, shape->name, &weight, DC_COUNTER, values);
    free(values);
    dc_memo_add(source->ctx, &w->archive->weights, &value, sizeof(void *), &weight, sizeof weight,
                NULL);
}

static void visit(walk *w, const dc_pickle *value, const char *name, bool trains);

/* An object's attributes, or the items of a list or dict, which are named by their place. */
static void visit_children(walk *w, const dc_pickle *value, const char *name) {
    dc_weight_source *source = &w->archive->source;
    const bool is_object = value->kind == DC_PICKLE_OBJECT;
    const dc_script_class *c =
        is_object ? dc_name_map_find(&w->archive->code.classes, value->text) : NULL;
    const dc_pickle *children = is_object ? value->state : value;
    if (!children) return;
    const int step = children->kind == DC_PICKLE_DICT ? 2 : 1;
    for (int i = step - 1; i < children->count && dc_source_step(source); i += step) {
        const char *key = is_object && step == 2 ? dc_pickle_name(children->items[i - 1]) : NULL;
        char place[16], whole[DC_WEIGHT_NAME_SIZE];
        snprintf(place, sizeof place, "%d", i / step);
        if (snprintf(whole, sizeof whole, "%s%s%s", name, *name ? "." : "", key ? key : place) >=
            (int)sizeof whole)
            dc_source_fail(source, "a name passes the limit of %zu bytes", sizeof whole - 1);
        w->in_norm = c && strstr(strrchr(value->text, '.'), "Norm");
        visit(w, children->items[i], whole, c && dc_name_map_find(&c->parameters, key));
    }
}

static void visit(walk *w, const dc_pickle *value, const char *name, bool trains) {
    dc_weight_source *source = &w->archive->source;
    value = dc_script_unwrap(value);
    if (!value || (value->kind != DC_PICKLE_OBJECT && !value->count) || !dc_ok(source->ctx) ||
        dc_memo_find(&w->seen, &value, sizeof(void *)))
        return;
    dc_memo_add(source->ctx, &w->seen, &value, sizeof(void *), &trains, sizeof trains, NULL);
    dc_stored_tensor stored;
    const dc_torch_match match = dc_torch_tensor(&w->data, value, &stored);
    if (match == DC_TORCH_TENSOR) {
        stored.weight.name = name;
        add_tensor(w, value, stored, trains);
    } else if (match == DC_TORCH_UNREADABLE_TENSOR) {
        dc_source_fail(source, "%s is quantised, sparse or complex, which detc does not run", name);
    } else if (w->depth == MAX_DEPTH) {
        dc_source_fail(source, "its objects pass the limit of %d levels", MAX_DEPTH);
    } else {
        w->depth++;
        visit_children(w, value, name);
        w->depth--;
    }
}

static void read_tensors(dc_script_archive *a, dc_module *module, const dc_torch_data *data,
                         const dc_torch_data *constants) {
    walk w = {a, module, *data, .values_left = (int64_t)a->source.size + SPARE_VALUES};
    visit(&w, a->root, "", false);
    w.data = *constants;
    w.in_constants = true;
    visit(&w, a->constants, "CONSTANTS", false);
    dc_memo_release(&w.seen);
}

static void read_all(dc_script_archive *a, dc_module *module, dc_zip *zip) {
    static const char advice[] = "save the result of torch.jit.trace or torch.jit.script";
    dc_weight_source *source = &a->source;
    dc_torch_data data = {.source = source}, constants = {.source = source};
    if (!dc_source_has(source, 0, ZIP_LOCAL_HEADER)) {
        dc_source_fail(source, "this is not a TorchScript file; %s", advice);
        return;
    }
    if (!dc_zip_has_end(source)) dc_source_cut_short(source, 0);
    if (!dc_ok(source->ctx) || !dc_zip_unpack(zip, source, is_needed)) return;
    if (!dc_zip_has(zip, "constants.pkl")) {
        dc_source_fail(source,
                       "this file has no TorchScript code, as when torch.save or "
                       "torch.export wrote it; %s",
                       advice);
        return;
    }
    read_code(a, zip);
    a->root = dc_torch_zip_pickle(&data, zip, "data");
    a->constants = dc_torch_zip_pickle(&constants, zip, "constants");
    a->forward = dc_script_method(a, a->root, "forward");
    if (!a->forward || !a->forward->parameters->count)
        dc_source_fail(source, "its module has no forward method");
    if (dc_ok(source->ctx)) read_tensors(a, module, &data, &constants);
}

void dc_script_archive_read(dc_script_archive *a, dc_module *module, const char *name,
                            const void *bytes, size_t size) {
    *a = (dc_script_archive){.source = {dc_module_ctx(module), .bytes = bytes, .size = size}};
    a->source.name = dc_source_text(&a->source, name, strlen(name));
    dc_zip zip = {0};
    if (dc_module_ok(module)) read_all(a, module, &zip);
    dc_zip_release(&zip);
    a->source.bytes = NULL;
    a->source.size = 0;
}

void dc_script_archive_release(dc_script_archive *a) {
    dc_memo_release(&a->weights);
    dc_source_release(&a->source);
}
