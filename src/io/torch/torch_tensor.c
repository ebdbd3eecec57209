/* How PyTorch pickles storages and tensors. */
#include "io/torch/torch_object.h"

#include <string.h>

#include "base/text/text.h"

/* The items of a storage's id. VIEW is in legacy files alone: None, or (key, offset, count). */
enum { ID_TAG, ID_TYPE, ID_KEY, ID_DEVICE, ID_COUNT, ID_VIEW };
/* The arguments of _rebuild_tensor_v2, of which _rebuild_tensor has the first four. */
enum { STORAGE, OFFSET, SHAPE, STRIDES, REQUIRES_GRAD, HOOKS, METADATA };
/* Those of _rebuild_from_type, which wraps a tensor that has Python attributes or a subclass. */
enum { INNER_MAKER, SUBCLASS, INNER_ARGUMENTS };

/* Far beyond any file, and small enough that no sum of sizes overflows. */
static const int64_t max_storage_elements = (int64_t)1 << 38;

const dc_element_type *dc_torch_element_type(const dc_pickle *global) {
    if (!dc_pickle_is(global, DC_PICKLE_GLOBAL)) return NULL;
    return dc_element_type_named(strrchr(global->text, '.') + 1);
}

const char *dc_torch_storage_key(const dc_pickle *id) {
    const char *tag = dc_pickle_text(dc_pickle_item(id, ID_TAG));
    return tag && strcmp(tag, "storage") == 0 ? dc_pickle_name(dc_pickle_item(id, ID_KEY)) : NULL;
}

uint64_t dc_torch_declare_storages(dc_torch_data *data, const dc_pickle *ids) {
    uint64_t total = 0;
    for (int i = 0; i < ids->count && dc_ok(data->source->ctx); i++) {
        const dc_pickle *id = ids->items[i];
        const char *key = dc_torch_storage_key(id);
        const dc_element_type *type = dc_torch_element_type(dc_pickle_item(id, ID_TYPE));
        if (!key || !type || dc_name_map_find(&data->storages, key)) continue;
        int64_t count = dc_pickle_natural(dc_pickle_item(id, ID_COUNT));
        if (count < 0 || count > max_storage_elements) {
            dc_source_damaged(data->source, "storage %s has an impossible size", key);
            break;
        }
        dc_storage *storage = dc_source_alloc(data->source, 1, sizeof *storage);
        if (!storage) break;
        *storage = (dc_storage){.type = type, .size = count * type->size};
        dc_name_map_add(data->source, &data->storages, key, storage);
        total += storage->size;
    }
    return total;
}

/* -1 unless both parts are valid. */
static int64_t offset_in_storage(const dc_pickle *id, const dc_pickle *offset) {
    const dc_pickle *view = dc_pickle_item(id, ID_VIEW);
    int64_t start = dc_pickle_length(view) ? dc_pickle_natural(dc_pickle_item(view, 1)) : 0;
    int64_t own = dc_pickle_natural(offset);
    return start < 0 || own < 0 || own > INT64_MAX - start ? -1 : start + own;
}

static bool rebuild(const dc_torch_data *data, const dc_pickle *arguments, dc_stored_tensor *t) {
    const dc_pickle *storage = dc_pickle_item(arguments, STORAGE);
    const dc_pickle *shape = dc_pickle_item(arguments, SHAPE);
    const dc_pickle *strides = dc_pickle_item(arguments, STRIDES);
    const dc_pickle *metadata = dc_pickle_item(arguments, METADATA); /* lazy negation, for one */
    if (!dc_pickle_is(storage, DC_PICKLE_REFERENCE) || !dc_pickle_is(shape, DC_PICKLE_SEQUENCE) ||
        shape->count > DC_WEIGHT_MAX_RANK || (metadata && metadata->count > 0))
        return false;
    const dc_pickle *id = storage->arguments;
    *t = (dc_stored_tensor){
        .weight.rank = shape->count,
        .storage = dc_name_map_find(&data->storages, dc_torch_storage_key(id)),
        .offset = offset_in_storage(id, dc_pickle_item(arguments, OFFSET)),
    };
    for (int i = 0; i < shape->count; i++) {
        t->weight.shape[i] = dc_pickle_natural(dc_pickle_item(shape, i));
        t->strides[i] = dc_pickle_natural(dc_pickle_item(strides, i));
    }
    return t->storage != NULL;
}

static bool is_made_by(const dc_pickle *value, const char *name_start) {
    return dc_pickle_is(value, DC_PICKLE_OBJECT) && dc_starts_with(value->text, name_start);
}

/* A parameter's tensor. Any other value is returned as it is. */
static const dc_pickle *unwrap_parameter(const dc_pickle *value) {
    if (!is_made_by(value, "torch._utils._rebuild_parameter") &&
        !is_made_by(value, "torch.nn.parameter.Parameter"))
        return value;
    const dc_pickle *in_state = dc_pickle_item(value->state, 0); /* as PyTorch 0.1 has it */
    return dc_pickle_is(in_state, DC_PICKLE_REFERENCE) ? in_state
                                                       : dc_pickle_item(value->arguments, 0);
}

dc_torch_match dc_torch_tensor(const dc_torch_data *data, const dc_pickle *value,
                               dc_stored_tensor *tensor) {
    value = unwrap_parameter(value);
    if (dc_pickle_is(value, DC_PICKLE_REFERENCE)) {
        const dc_stored_tensor *listed =
            dc_name_map_find(&data->tensors, dc_pickle_name(value->arguments));
        if (listed) *tensor = *listed;
        return listed ? DC_TORCH_TENSOR : DC_TORCH_UNREADABLE_TENSOR;
    }
    if (!is_made_by(value, "torch._utils._rebuild") &&
        !is_made_by(value, "torch._tensor._rebuild") && !is_made_by(value, "torch.tensor._rebuild"))
        return DC_TORCH_NO_TENSOR;
    const char *maker = value->text;
    const dc_pickle *arguments = value->arguments, *inner = dc_pickle_item(arguments, INNER_MAKER);
    if (strstr(maker, "._rebuild_from_type") && dc_pickle_is(inner, DC_PICKLE_GLOBAL)) {
        maker = inner->text;
        arguments = dc_pickle_item(arguments, INNER_ARGUMENTS);
    }
    bool is_dense = strcmp(maker, "torch._utils._rebuild_tensor_v2") == 0 ||
                    strcmp(maker, "torch._utils._rebuild_tensor") == 0;
    return is_dense && rebuild(data, arguments, tensor) ? DC_TORCH_TENSOR
                                                        : DC_TORCH_UNREADABLE_TENSOR;
}
