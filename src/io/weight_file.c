#include "io/weight_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/utf8.h"
#include "io/torch/zip.h"
#include "io/weights/weight_source.h"
#include "io/weights/weight_table.h"
#include "io/zoo/zoo.h"

struct dc_weight_file {
    dc_weight_source source;
    dc_weight_table table;
    dc_name_map by_name[2]; /* for each dc_weight_group */
    dc_weight_origin origin;
    void *mapping; /* the source's bytes, unless they are the caller's */
};

static const struct {
    int offset;
    const char *signature;
    void (*parse)(dc_weight_source *, dc_weight_table *);
} formats[] = {
    {0, ZIP_LOCAL_HEADER, dc_parse_torch_zip},
    /* The magic number, or the frame that holds it, in pickle protocols 1; 2 and 3; 4 and 5. */
    {0, "L11954703714603", dc_parse_torch_legacy},
    {2, "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.", dc_parse_torch_legacy},
    {1, "\x04\x95\x0D", dc_parse_torch_legacy},
    {1, "\x05\x95\x0D", dc_parse_torch_legacy},
    {257, "ustar", dc_parse_torch_tar},
    {8, "{", dc_parse_safetensors},
};

/* What a download gone wrong tends to leave. */
static const char *describe_unknown(const dc_weight_source *source) {
    if (source->size == 0) return "the file is empty";
    if (dc_source_has(source, 0, "version https://git-lfs"))
        return "this is a Git LFS pointer; fetch the weights with `git lfs pull`";
    if (dc_source_has(source, 0, "<!") || dc_source_has(source, 0, "<html"))
        return "this is a web page, not weights; fetch the file again";
    if (dc_source_has(source, 0, "\x1F\x8B") || dc_source_has(source, 1, "7zXZ"))
        return "the file is compressed; unpack it";
    return "this is not a PyTorch, TorchScript or safetensors file";
}

static const dc_weight_list *list_of(const dc_weight_file *file, dc_weight_group group) {
    return group == DC_WEIGHTS_MODEL ? &file->table.model : &file->table.optimizer;
}

static void index_group(dc_weight_file *file, dc_weight_group group) {
    const dc_weight_list *list = list_of(file, group);
    for (size_t i = 0; i < list->count; i++) {
        dc_weight *weight = &list->items[i].weight;
        dc_name_map_add(&file->source, &file->by_name[group], weight->name, weight);
    }
}

/* The weights are of use without their names, which no output could hold. */
static void check_class_names(dc_weight_file *file) {
    dc_checkpoint_meta *meta = &file->table.meta;
    for (int i = 0; i < meta->class_count; i++) {
        const char *name = meta->class_names[i];
        if (!dc_utf8_fault(name, strlen(name))) continue;
        dc_note(file->source.ctx, "%s: its class names are left out, as \"%s\" is not UTF-8",
                file->source.name, name);
        meta->class_names = NULL;
        meta->class_count = 0;
    }
}

static void parse(dc_weight_file *file, bool verbatim) {
    dc_weight_source *source = &file->source;
    int i = 0;
    while (i < DC_COUNT(formats) && !dc_source_has(source, formats[i].offset, formats[i].signature))
        i++;
    if (i < DC_COUNT(formats))
        formats[i].parse(source, &file->table);
    else
        dc_source_fail(source, "%s", describe_unknown(source));
    if (file->table.model.count == 0) dc_source_fail(source, "the file holds no named tensors");
    if (!dc_ok(source->ctx)) return;
    check_class_names(file);
    if (!verbatim) file->origin = dc_normalise_names(source, &file->table.model);
    if (file->origin == DC_ORIGIN_DETR && dc_ok(source->ctx))
        dc_keep_coco_classes(source, &file->table, "class_labels_classifier.", 1);
    if (file->origin == DC_ORIGIN_RF_DETR && dc_ok(source->ctx))
        dc_reshape_rf_detr(source, &file->table);
    index_group(file, DC_WEIGHTS_MODEL);
    index_group(file, DC_WEIGHTS_OPTIMIZER);
}

static dc_status open_bytes(dc_ctx *ctx, dc_weight_file **out, const char *name, const void *bytes,
                            size_t size, bool verbatim) {
    *out = NULL;
    dc_weight_file *file = dc_alloc(ctx, 1, sizeof *file);
    if (!file) return dc_ctx_status(ctx);
    file->source = (dc_weight_source){.ctx = ctx, .bytes = bytes, .size = size};
    file->source.name = dc_source_text(&file->source, name, strlen(name));
    if (dc_ok(ctx)) parse(file, verbatim);
    if (dc_ok(ctx))
        *out = file;
    else
        dc_weight_file_free(file);
    return dc_ctx_status(ctx);
}

dc_status dc_weight_file_open_memory(dc_ctx *ctx, dc_weight_file **out, const char *name,
                                     const void *bytes, size_t size) {
    return open_bytes(ctx, out, name, bytes, size, false);
}

/* Few published files name their classes. */
static void name_classes(dc_checkpoint_meta *meta, const dc_zoo_model *model) {
    if (!model || !model->class_names) return;
    meta->class_names = model->class_names;
    for (meta->class_count = 0; meta->class_names[meta->class_count];) meta->class_count++;
}

static dc_status open_path(dc_ctx *ctx, dc_weight_file **out, const char *word, bool verbatim) {
    char path[DC_PATH_SIZE];
    size_t size = 0;
    *out = NULL;
    if (dc_zoo_locate(ctx, path, word) != DC_OK) return dc_ctx_status(ctx);
    void *mapping = dc_file_map(ctx, path, &size);
    dc_status status = open_bytes(ctx, out, path, mapping, mapping ? size : 0, verbatim);
    if (*out) {
        (*out)->mapping = mapping;
        name_classes(&(*out)->table.meta, dc_zoo_meant_by(word));
    } else if (mapping) {
        dc_os_unmap(mapping, size);
    }
    return status;
}

dc_status dc_weight_file_open(dc_ctx *ctx, dc_weight_file **out, const char *path) {
    return open_path(ctx, out, path, false);
}

dc_status dc_weight_file_open_verbatim(dc_ctx *ctx, dc_weight_file **out, const char *path) {
    return open_path(ctx, out, path, true);
}

void dc_weight_file_free(dc_weight_file *file) {
    if (!file) return;
    if (file->mapping) dc_os_unmap(file->mapping, file->source.size);
    free(file->table.model.items);
    free(file->table.optimizer.items);
    dc_source_release(&file->source);
    free(file);
}

dc_weight_origin dc_weight_file_origin(const dc_weight_file *file) {
    return file->origin;
}

const dc_checkpoint_meta *dc_weight_file_meta(const dc_weight_file *file) {
    return &file->table.meta;
}

int dc_weight_file_version(const dc_weight_file *file) {
    return file->table.version;
}

bool dc_weight_file_is_torchscript(const dc_weight_file *file) {
    return file->table.has_code;
}

dc_status dc_weight_file_expect_detector(const dc_weight_file *file) {
    dc_ctx *ctx = file->source.ctx;
    if (file->origin == DC_ORIGIN_BACKBONE)
        dc_fail(ctx, DC_ERR_DATA, "%s: this is a backbone alone, not a trained detector",
                file->source.name);
    if (file->origin == DC_ORIGIN_TORCHVISION)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: this is one of torchvision's detectors, whose anchors, RoIAlign and class "
                "order differ from ours, so its heads would give wrong boxes; only its backbone "
                "can be used",
                file->source.name);
    return dc_ctx_status(ctx);
}

int dc_weight_file_count(const dc_weight_file *file, dc_weight_group group) {
    return (int)list_of(file, group)->count;
}

const dc_weight *dc_weight_file_at(const dc_weight_file *file, dc_weight_group group, int index) {
    return &list_of(file, group)->items[index].weight;
}

const dc_weight *dc_weight_file_find(const dc_weight_file *file, dc_weight_group group,
                                     const char *name) {
    return dc_name_map_find(&file->by_name[group], name);
}

dc_status dc_weight_file_read(dc_weight_file *file, const dc_weight *weight, float *values) {
    if (dc_ok(file->source.ctx))
        dc_stored_tensor_read(&file->source, (const dc_stored_tensor *)weight, values);
    return dc_ctx_status(file->source.ctx);
}
