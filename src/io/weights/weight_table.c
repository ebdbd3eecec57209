#include "io/weights/weight_table.h"

#include <string.h>

enum { MAX_TENSORS = 100000 };

void dc_weight_list_add(dc_weight_source *source, dc_weight_list *list, const char *name,
                        dc_stored_tensor tensor) {
    if (list->count == MAX_TENSORS)
        dc_source_fail(source, "the file passes the limit of %d tensors", MAX_TENSORS);
    tensor.weight.name = dc_source_text(source, name, strlen(name));
    if (tensor.weight.name && dc_stored_tensor_check(source, &tensor) &&
        dc_grow(source->ctx, &list->items, &list->capacity, list->count + 1, sizeof tensor))
        list->items[list->count++] = tensor;
}

void dc_pick_rows(dc_weight_source *source, dc_stored_tensor *tensor, const int *from, int count,
                  float fill) {
    dc_weight *w = &tensor->weight;
    const int64_t row_size = w->count / w->shape[0];
    float *values = dc_source_alloc(source, count * row_size + w->count, sizeof *values);
    dc_storage *storage = dc_source_alloc(source, 1, sizeof *storage);
    if (!values || !storage) return;
    float *stored = values + count * row_size;
    dc_stored_tensor_read(source, tensor, stored);
    for (int row = 0; row < count; row++)
        for (int64_t i = 0; i < row_size; i++)
            values[row * row_size + i] = from[row] < 0 ? fill : stored[from[row] * row_size + i];
    w->shape[0] = count;
    w->count = count * row_size;
    *storage = (dc_storage){dc_element_type_named("F32"), (const uint8_t *)values,
                            .size = w->count * sizeof *values};
    *tensor = (dc_stored_tensor){*w, storage, .strides = {row_size, 1}};
}

void dc_weight_left_out(dc_weight_source *source, const char *name) {
    dc_note(source->ctx,
            "%s: %s is left out: it is not a dense tensor of a plain type with at "
            "most %d axes",
            source->name, name, DC_WEIGHT_MAX_RANK);
}

bool dc_weight_table_set_version(dc_weight_source *source, dc_weight_table *table,
                                 int64_t version) {
    if (version > DC_CHECKPOINT_VERSION)
        dc_source_fail(source,
                       "a newer detc wrote this checkpoint, in format %lld; this one reads up to "
                       "format %d",
                       (long long)version, DC_CHECKPOINT_VERSION);
    else
        table->version = (int)version;
    return dc_ok(source->ctx);
}
