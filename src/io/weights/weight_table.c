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
