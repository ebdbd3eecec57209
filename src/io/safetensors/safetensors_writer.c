/* The format is described in safetensors_reader.c. */
#include "io/weights/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "base/text/json.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are written as they lie");

enum { ALIGNMENT = 8 };

static size_t size_of(const dc_host_tensor *tensor) {
    size_t size = tensor->is_int64 ? sizeof(int64_t) : sizeof(float);
    for (int i = 0; i < tensor->rank; i++) size *= tensor->shape[i];
    return size;
}

/* Each of these returns false if memory has run out. */

static bool add_counter(cJSON *metadata, const char *key, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    return cJSON_AddStringToObject(metadata, key, text);
}

static bool add_metadata(dc_ctx *ctx, cJSON *header, const dc_checkpoint_meta *meta) {
    cJSON *m = cJSON_AddObjectToObject(header, "__metadata__");
    char *classes =
        meta->class_count ? dc_json_print_strings(ctx, meta->class_names, meta->class_count) : NULL;
    bool added = cJSON_AddStringToObject(m, "format", "pt") &&
                 add_counter(m, "detc_format", DC_CHECKPOINT_VERSION) &&
                 add_counter(m, "epoch", meta->epoch) && add_counter(m, "iter", meta->iter) &&
                 (!classes || cJSON_AddStringToObject(m, "CLASSES", classes)) &&
                 (!meta->config || cJSON_AddStringToObject(m, "config", meta->config));
    free(classes);
    return added;
}

static bool add_numbers(cJSON *entry, const char *key, const int64_t *values, int count) {
    cJSON *array = cJSON_AddArrayToObject(entry, key);
    bool added = array;
    for (int i = 0; i < count && added; i++)
        added = cJSON_AddItemToArray(array, cJSON_CreateNumber((double)values[i]));
    return added;
}

static bool add_entry(cJSON *header, const dc_host_tensor *tensor, int64_t *offset) {
    cJSON *entry = cJSON_AddObjectToObject(header, tensor->name);
    int64_t range[] = {*offset, *offset + (int64_t)size_of(tensor)};
    *offset = range[1];
    return cJSON_AddStringToObject(entry, "dtype", tensor->is_int64 ? "I64" : "F32") &&
           add_numbers(entry, "shape", tensor->shape, tensor->rank) &&
           add_numbers(entry, "data_offsets", range, 2);
}

/* The format allows no gaps, so the wider values go first, which keeps all of them aligned. */
static const dc_host_tensor **in_file_order(dc_ctx *ctx, const dc_checkpoint *c) {
    const dc_host_tensor **order = dc_alloc(ctx, c->model_count, sizeof(dc_host_tensor *));
    for (int wide = 1, placed = 0; order && wide >= 0; wide--)
        for (int i = 0; i < c->model_count; i++)
            if (c->model[i].is_int64 == wide) order[placed++] = &c->model[i];
    return order;
}

static char *print_header(dc_ctx *ctx, const dc_checkpoint *c, const dc_host_tensor **order) {
    cJSON *header = cJSON_CreateObject();
    bool whole = add_metadata(ctx, header, &c->meta);
    int64_t offset = 0;
    for (int i = 0; i < c->model_count && whole; i++) whole = add_entry(header, order[i], &offset);
    char *text = whole ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    if (!text) dc_fail(ctx, DC_ERR_MEMORY, "out of memory while describing a checkpoint");
    return text;
}

dc_status dc_safetensors_write(dc_ctx *ctx, const char *path, const dc_checkpoint *checkpoint) {
    const dc_host_tensor **order = in_file_order(ctx, checkpoint);
    char *header = order ? print_header(ctx, checkpoint, order) : NULL;
    dc_output output;
    if (header && dc_output_open(ctx, &output, path) == DC_OK) {
        uint64_t size = DC_ROUND_UP(strlen(header), ALIGNMENT);
        fwrite(&size, sizeof size, 1, output.stream);
        fprintf(output.stream, "%-*s", (int)size, header);
        for (int i = 0; i < checkpoint->model_count; i++)
            fwrite(order[i]->values, 1, size_of(order[i]), output.stream);
        dc_output_close(ctx, &output);
    }
    free(header);
    free(order);
    return dc_ctx_status(ctx);
}
