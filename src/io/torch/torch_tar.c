/* The first torch.save format, which torchvision's original ImageNet weights are in: a tar file
 * whose members are a table of storages, a table of tensors and the pickled object. */
#include "io/weights/weight_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/torch/torch_object.h"

enum { BLOCK = 512, NAME_SIZE = 100, SIZE_AT = 124, SIZE_DIGITS = 12, TYPE_AT = 156 };

static uint64_t member_size(const char *header) {
    char digits[SIZE_DIGITS + 1] = "";
    memcpy(digits, header + SIZE_AT, SIZE_DIGITS);
    return (uint64_t)llabs(strtoll(digits, NULL, 8));
}

/* After an error, the result is empty. */
static dc_cursor find_member(dc_weight_source *source, const char *name) {
    dc_cursor in = dc_source_cursor(source, 0);
    while (dc_source_step(source)) {
        const char *header = (const char *)dc_cursor_take(&in, BLOCK);
        uint64_t size = header ? member_size(header) : 0;
        if (!header || DC_ROUND_UP(size, BLOCK) > in.left) {
            dc_source_cut_short(source, source->size - in.left + DC_ROUND_UP(size, BLOCK));
        } else if (!header[0]) {
            dc_source_fail(source,
                           "this tar file is not PyTorch's, as it has no member \"%s\"; if "
                           "the weights are a file inside it, unpack it",
                           name);
        } else {
            bool is_file = header[TYPE_AT] == '0' || header[TYPE_AT] == '\0';
            if (is_file && strncmp(header, name, NAME_SIZE) == 0) return dc_cursor_split(&in, size);
            dc_cursor_take(&in, DC_ROUND_UP(size, BLOCK));
        }
    }
    return dc_source_cursor(source, source->size);
}

/* The tables' keys are integers, which the object spells in decimal. NULL for anything else. */
static const char *key_at(dc_weight_source *source, const dc_pickle *tuple, int index) {
    const dc_pickle *key = dc_pickle_item(tuple, index);
    if (!dc_pickle_is(key, DC_PICKLE_INT)) return NULL;
    return dc_pool_format(source->ctx, &source->pool, "%" PRId64, key->integer);
}

static bool add_copy(dc_weight_source *source, dc_name_map *map, const char *key, const void *value,
                     size_t size) {
    void *copy = dc_pool_copy(source->ctx, &source->pool, value, size);
    return key && copy && dc_name_map_add(source, map, key, copy);
}

/* Takes `count` elements from `in` as the storage `key`. */
static bool add_storage(dc_torch_data *data, const char *key, const dc_element_type *type,
                        dc_cursor *in, uint64_t count) {
    if (!type || count > in->left) return false;
    dc_storage storage = {.type = type, .size = count * type->size};
    storage.bytes = dc_cursor_take(in, storage.size);
    return storage.bytes && add_copy(data->source, &data->storages, key, &storage, sizeof storage);
}

/* A pickled (key, device, type), an element count and the data. */
static bool read_storage(dc_torch_data *data, dc_cursor *in) {
    const dc_pickle *head = dc_pickle_parse(data->source, in, NULL);
    const dc_element_type *type = dc_torch_element_type(dc_pickle_item(head, 2));
    return add_storage(data, key_at(data->source, head, 0), type, in, dc_cursor_uint(in, 8));
}

/* (key, root key, offset, count) */
static bool add_view(dc_torch_data *data, const dc_pickle *view) {
    const dc_storage *root = dc_name_map_find(&data->storages, key_at(data->source, view, 1));
    uint64_t offset = dc_pickle_natural(dc_pickle_item(view, 2));
    if (!root || offset > root->size) return false;
    dc_cursor in = {.at = root->bytes, .left = root->size};
    dc_cursor_take(&in, offset * root->type->size);
    return add_storage(data, key_at(data->source, view, 0), root->type, &in,
                       dc_pickle_natural(dc_pickle_item(view, 3)));
}

/* A pickled (key, storage key, type), the rank, 4 unused bytes, sizes, strides and the offset. */
static bool read_tensor(dc_torch_data *data, dc_cursor *in) {
    const dc_pickle *head = dc_pickle_parse(data->source, in, NULL);
    uint64_t rank = dc_cursor_uint(in, 4);
    dc_cursor_take(in, 4);
    if (rank > DC_WEIGHT_MAX_RANK) return false;
    dc_stored_tensor tensor = {.weight.rank = (int)rank};
    for (uint64_t i = 0; i < rank; i++) tensor.weight.shape[i] = (int64_t)dc_cursor_uint(in, 8);
    for (uint64_t i = 0; i < rank; i++) tensor.strides[i] = (int64_t)dc_cursor_uint(in, 8);
    tensor.offset = (int64_t)dc_cursor_uint(in, 8);
    tensor.storage = dc_name_map_find(&data->storages, key_at(data->source, head, 1));
    return tensor.storage && !in->overrun &&
           add_copy(data->source, &data->tensors, key_at(data->source, head, 0), &tensor,
                    sizeof tensor);
}

/* A pickled count, and that many rows. */
static bool read_rows(dc_torch_data *data, dc_cursor *in,
                      bool (*read_row)(dc_torch_data *, dc_cursor *)) {
    int64_t count = dc_pickle_natural(dc_pickle_parse(data->source, in, NULL));
    for (int64_t i = 0; i < count; i++)
        if (!read_row(data, in)) return false;
    return count >= 0;
}

static bool read_views(dc_torch_data *data, dc_cursor *in) {
    const dc_pickle *views = dc_pickle_parse(data->source, in, NULL);
    for (int i = 0; i < dc_pickle_length(views); i++)
        if (!add_view(data, dc_pickle_item(views, i))) return false;
    return views != NULL;
}

void dc_parse_torch_tar(dc_weight_source *source, dc_weight_table *table) {
    dc_torch_data data = {.source = source};
    dc_cursor storages = find_member(source, "storages");
    dc_cursor tensors = find_member(source, "tensors");
    dc_cursor object = find_member(source, "pickle");
    if (!read_rows(&data, &storages, read_storage) || !read_views(&data, &storages))
        dc_source_damaged(source, "its table of storages cannot be read");
    if (!read_rows(&data, &tensors, read_tensor))
        dc_source_damaged(source, "its table of tensors cannot be read");
    dc_torch_collect(&data, dc_pickle_parse(source, &object, NULL), table);
}
