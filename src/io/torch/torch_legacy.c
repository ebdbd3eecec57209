/* torch.save before PyTorch 1.6: five pickles, then each storage's element count and data. */
#include "io/weights/weight_table.h"

#include "io/torch/torch_object.h"

enum { COUNT_SIZE = 8 };

static void read_preamble(dc_weight_source *source, dc_cursor *in) {
    dc_pickle_parse(source, in, NULL); /* the magic number */
    dc_pickle_parse(source, in, NULL); /* the version, always 1001 */
    const dc_pickle *system = dc_pickle_parse(source, in, NULL);
    if (dc_pickle_natural(dc_pickle_get(system, "little_endian")) == 0)
        dc_source_fail(source, "only little-endian files are read");
}

static void locate_storage(const dc_torch_data *data, dc_cursor *in, const char *key) {
    dc_storage *storage = dc_name_map_find(&data->storages, key);
    if (!storage) {
        dc_source_fail(data->source, "it holds a storage of a type that cannot be read or skipped");
        return;
    }
    uint64_t count = dc_cursor_uint(in, COUNT_SIZE);
    storage->bytes = dc_cursor_take(in, storage->size);
    if (in->overrun || count != storage->size / storage->type->size)
        dc_source_damaged(data->source, "storage %s has the wrong size", key);
}

static void check_all_located(const dc_torch_data *data, const dc_pickle *ids) {
    for (int i = 0; i < ids->count; i++) {
        const char *key = dc_torch_storage_key(ids->items[i]);
        const dc_storage *storage = dc_name_map_find(&data->storages, key);
        if (storage && !storage->bytes) dc_source_damaged(data->source, "it lacks storage %s", key);
    }
}

void dc_parse_torch_legacy(dc_weight_source *source, dc_weight_table *table) {
    dc_torch_data data = {.source = source};
    dc_cursor in = dc_source_cursor(source, 0);
    dc_pickle ids;
    read_preamble(source, &in);
    const dc_pickle *root = dc_pickle_parse(source, &in, &ids);
    const dc_pickle *keys = dc_pickle_parse(source, &in, NULL);
    if (!root || !keys) return;

    int count = dc_pickle_length(keys);
    uint64_t needed = dc_torch_declare_storages(&data, &ids) + (uint64_t)count * COUNT_SIZE;
    if (needed > in.left) dc_source_cut_short(source, source->size - in.left + needed);
    for (int i = 0; i < count && dc_ok(source->ctx); i++)
        locate_storage(&data, &in, dc_pickle_name(dc_pickle_item(keys, i)));
    check_all_located(&data, &ids);
    dc_torch_collect(&data, root, table);
}
