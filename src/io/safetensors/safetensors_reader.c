/* safetensors: the size of a JSON header, that header, and the data that it gives ranges of. */
#include "io/weights/weight_table.h"

#include <math.h>
#include <string.h>

#include "base/text/json.h"

enum { MAX_HEADER_SIZE = 16 << 20 };

/* A whole number that is not negative, and that a double holds exactly; or -1. */
static int64_t natural(const cJSON *item) {
    double value = cJSON_GetNumberValue(item);
    return value >= 0 && value < 0x1p53 && value == floor(value) ? (int64_t)value : -1;
}

/* Where the tensor's data begins (0) or ends (1). */
static int64_t data_offset(const cJSON *entry, int which) {
    const cJSON *offsets = cJSON_GetObjectItemCaseSensitive(entry, "data_offsets");
    return natural(cJSON_GetArrayItem(offsets, which));
}

static dc_stored_tensor row_major(const cJSON *shape) {
    dc_stored_tensor tensor = {.weight.rank = cJSON_GetArraySize(shape)};
    uint64_t stride = 1; /* it wraps only for a shape that the tensor's check refuses */
    for (int i = tensor.weight.rank - 1; i >= 0; i--) {
        tensor.weight.shape[i] = natural(cJSON_GetArrayItem(shape, i));
        tensor.strides[i] = (int64_t)stride;
        stride *= (uint64_t)tensor.weight.shape[i];
    }
    return tensor;
}

static void add_tensor(dc_weight_source *source, dc_weight_list *list, const cJSON *entry,
                       const uint8_t *data) {
    const char *dtype = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    const cJSON *shape = cJSON_GetObjectItemCaseSensitive(entry, "shape");
    int64_t begin = data_offset(entry, 0), end = data_offset(entry, 1);
    if (!dtype || !cJSON_IsArray(shape) || begin < 0 || end < begin) {
        dc_source_damaged(source, "%s needs a dtype, a shape and data_offsets", entry->string);
        return;
    }
    const dc_element_type *type = dc_element_type_named(dtype);
    if (!type || cJSON_GetArraySize(shape) > DC_WEIGHT_MAX_RANK) {
        dc_weight_left_out(source, entry->string);
        return;
    }
    dc_stored_tensor tensor = row_major(shape);
    tensor.storage = dc_source_alloc(source, 1, sizeof *tensor.storage);
    if (!tensor.storage) return;
    *tensor.storage = (dc_storage){.type = type, .bytes = data + begin, .size = end - begin};
    dc_weight_list_add(source, list, entry->string, tensor);
    if (dc_ok(source->ctx) && list->items[list->count - 1].weight.count * type->size != end - begin)
        dc_source_damaged(source, "%s has more data than its shape holds", entry->string);
}

static cJSON *parse_header(dc_weight_source *source, dc_cursor *in) {
    uint64_t size = dc_cursor_uint(in, 8);
    if (size > MAX_HEADER_SIZE) {
        dc_source_fail(source, "the header passes the limit of %d MiB", MAX_HEADER_SIZE >> 20);
        return NULL;
    }
    const uint8_t *bytes = dc_cursor_take(in, size);
    if (!bytes) {
        dc_source_cut_short(source, 8 + size);
        return NULL;
    }
    const char *name = dc_pool_format(source->ctx, &source->pool, "%s: header", source->name);
    const char *text = dc_source_text(source, bytes, size);
    return name && text ? dc_json_parse(source->ctx, name, text, size) : NULL;
}

/* The metadata holds strings alone, so its numbers and lists are JSON within those. */
static const char *text_at(const cJSON *metadata, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(metadata, key));
}

static int64_t counter(const cJSON *metadata, const char *key) {
    cJSON *number = cJSON_Parse(text_at(metadata, key));
    int64_t value = natural(number);
    cJSON_Delete(number);
    return DC_MAX(value, 0);
}

static const char *copy_of(dc_weight_source *source, const char *text) {
    return text ? dc_source_text(source, text, strlen(text)) : NULL;
}

static void read_classes(dc_weight_source *source, const char *text, dc_checkpoint_meta *meta) {
    cJSON *list = cJSON_Parse(text);
    const char **names = dc_source_alloc(source, cJSON_GetArraySize(list), sizeof *names);
    bool sound = names && cJSON_IsArray(list);
    meta->class_names = names;
    for (const cJSON *item = sound ? list->child : NULL; item && sound; item = item->next)
        sound = (names[meta->class_count++] = copy_of(source, cJSON_GetStringValue(item)));
    if (!sound) dc_source_damaged(source, "CLASSES is not a list of names");
    cJSON_Delete(list);
}

static void read_meta(dc_weight_source *source, const cJSON *metadata, dc_weight_table *table) {
    int64_t version = counter(metadata, "detc_format");
    if (!version || !dc_weight_table_set_version(source, table, version)) return;
    table->meta.epoch = counter(metadata, "epoch");
    table->meta.iter = counter(metadata, "iter");
    table->meta.config = copy_of(source, text_at(metadata, "config"));
    const char *classes = text_at(metadata, "CLASSES");
    if (classes) read_classes(source, classes, &table->meta);
}

void dc_parse_safetensors(dc_weight_source *source, dc_weight_table *table) {
    dc_cursor in = dc_source_cursor(source, 0);
    cJSON *header = parse_header(source, &in);
    const cJSON *entry;
    int64_t data_size = 0;
    cJSON_ArrayForEach (entry, header) data_size = DC_MAX(data_size, data_offset(entry, 1));
    if ((uint64_t)data_size > in.left)
        dc_source_cut_short(source, source->size - in.left + data_size);
    cJSON_ArrayForEach (entry, header) {
        if (dc_ok(source->ctx) && strcmp(entry->string, "__metadata__") != 0)
            add_tensor(source, &table->model, entry, in.at);
    }
    read_meta(source, cJSON_GetObjectItemCaseSensitive(header, "__metadata__"), table);
    cJSON_Delete(header);
}
