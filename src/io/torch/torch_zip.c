/* torch.save since PyTorch 1.6, and TorchScript: data.pkl, and data/KEY for each storage. */
#include "io/weights/weight_table.h"

#include <stdio.h>
#include <string.h>

#include "io/torch/torch_object.h"
#include "io/torch/zip.h"

/* torch.save puts the pickle first, and its storages tell how much has to follow. */
static void report_cut_short(dc_torch_data *data) {
    const char *name;
    dc_cursor in = dc_zip_first_record(data->source, &name);
    dc_pickle ids;
    uint64_t needed = 0;
    if (!in.overrun && strcmp(name, "data.pkl") == 0 && dc_pickle_parse(data->source, &in, &ids))
        needed = data->source->size - in.left + dc_torch_declare_storages(data, &ids);
    dc_source_cut_short(data->source, needed);
}

static bool read_record(const dc_zip *zip, const char *name, dc_cursor *contents) {
    dc_zip_record record;
    if (!dc_zip_find(zip, name, &record)) return false;
    *contents = record.data;
    return dc_source_verify(zip->source, name, contents->at, contents->left, record.crc);
}

static void check_byte_order(const dc_zip *zip) {
    dc_cursor order;
    if (dc_zip_has(zip, "byteorder") && read_record(zip, "byteorder", &order) &&
        (order.left != strlen("little") || memcmp(order.at, "little", order.left) != 0))
        dc_source_fail(zip->source, "only little-endian files are read");
}

static void locate_storage(const dc_zip *zip, const char *folder, const char *key,
                           dc_storage *storage) {
    char name[DC_WEIGHT_NAME_SIZE + 16];
    snprintf(name, sizeof name, "%s/%s", folder, key);
    dc_zip_record record;
    if (!dc_zip_find(zip, name, &record)) return;
    if (record.data.left < storage->size)
        dc_source_damaged(zip->source, "the record %s is smaller than its storage", name);
    *storage = (dc_storage){storage->type, record.data.at, record.data.left, record.crc};
}

static void locate_storages(dc_torch_data *data, const dc_zip *zip, const char *folder,
                            const dc_pickle *ids) {
    dc_torch_declare_storages(data, ids);
    for (int i = 0; i < ids->count && dc_ok(data->source->ctx); i++) {
        const char *key = dc_torch_storage_key(ids->items[i]);
        dc_storage *storage = dc_name_map_find(&data->storages, key);
        if (storage && !storage->bytes) locate_storage(zip, folder, key, storage);
    }
}

const dc_pickle *dc_torch_zip_pickle(dc_torch_data *data, const dc_zip *zip, const char *name) {
    char record[32];
    snprintf(record, sizeof record, "%s.pkl", name);
    check_byte_order(zip);
    dc_cursor in;
    dc_pickle ids;
    const dc_pickle *root =
        read_record(zip, record, &in) ? dc_pickle_parse(data->source, &in, &ids) : NULL;
    if (root) locate_storages(data, zip, name, &ids);
    return dc_ok(data->source->ctx) ? root : NULL;
}

void dc_parse_torch_zip(dc_weight_source *source, dc_weight_table *table) {
    dc_torch_data data = {.source = source};
    if (!dc_zip_has_end(source)) {
        report_cut_short(&data);
        return;
    }
    dc_zip zip;
    if (!dc_zip_open(&zip, source)) return;
    if (!dc_zip_has(&zip, "data.pkl"))
        dc_source_fail(source, "this zip file is not PyTorch's, as it has no data.pkl; if the "
                               "weights are a file inside it, unpack it");
    table->has_code = dc_zip_has(&zip, "constants.pkl");
    const dc_pickle *root = dc_torch_zip_pickle(&data, &zip, "data");
    if (root) dc_torch_collect(&data, root, table);
}
