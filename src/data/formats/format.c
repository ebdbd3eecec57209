#include "data/formats/format.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/yolo_data.h"

const dc_format *const dc_formats[] = {&dc_yolo_yaml_format,
                                       &dc_darknet_format,
                                       &dc_yolo_list_format,
                                       &dc_yolo_format,
                                       &dc_cvat_format,
                                       &dc_labelme_format,
                                       &dc_label_studio_format,
                                       &dc_csv_format,
                                       &dc_coco_format,
                                       &dc_instance_masks_format,
                                       NULL};
_Static_assert(DC_COUNT(dc_formats) <= DC_MAX_FORMATS, "the search has a rank for each");

int dc_format_rank(const dc_format *format) {
    int rank = 0;
    while (dc_formats[rank] && dc_formats[rank] != format) rank++;
    return rank;
}

static bool is_yolo(const dc_format *format) {
    return format == &dc_yolo_yaml_format || format == &dc_darknet_format ||
           format == &dc_yolo_list_format || format == &dc_yolo_format;
}

bool dc_are_kindred(const dc_format *a, const dc_format *b) {
    return a && (a == b || (is_yolo(a) && is_yolo(b)));
}

static bool is_description(const char *name) {
    return dc_is_yaml(name) || dc_has_extension(name, ".data");
}

char *dc_read_source(dc_ctx *ctx, const char *path, size_t *size) {
    if (dc_file_kind_of(path) == DC_FILE_XML) return dc_file_read(ctx, path, INT_MAX, size);
    return dc_text_read(
        ctx, path, is_description(path) ? DC_MAX_DESCRIPTION_BYTES : DC_MAX_SOURCE_BYTES, size);
}

void dc_look_add(dc_look *look, const dc_format *format, const char *file, const char *part,
                 const char *drawback) {
    dc_ctx *ctx = look->ctx;
    dc_sighting made = {.format = format, .file = dc_pool_format(ctx, look->pool, "%s", file)};
    made.source = part                  ? dc_pool_format(ctx, look->pool, "%s#%s", file, part)
                  : format->read_folder ? dc_parent_folder(ctx, look->pool, file)
                                        : made.file;
    if (part && made.source) made.part = made.source + strlen(file) + 1;
    if (drawback) made.drawback = dc_pool_format(ctx, look->pool, "%s", drawback);
    if (dc_ok(ctx) && dc_grow(ctx, &look->items, &look->capacity, look->count + 1, sizeof made))
        look->items[look->count++] = made;
}

static const dc_format *recognise(const char *path, const char *text) {
    const dc_format *const *format = dc_formats;
    while (*format && !(*format)->recognises(path, text)) format++;
    return *format;
}

char *dc_glance(dc_ctx *ctx, const char *path) {
    enum { HUGE_BYTES = 64 << 20, START_BYTES = 1 << 20 };
    dc_file_info info;
    FILE *file = dc_os_stat(path, &info) && info.size > HUGE_BYTES ? dc_os_fopen(path, "r") : NULL;
    if (!file) return dc_peek(ctx, path);
    char *start = dc_alloc(ctx, START_BYTES + 1, 1);
    const dc_format *format =
        start && fread(start, 1, START_BYTES, file) ? recognise(path, start) : NULL;
    fclose(file);
    if (format && format != &dc_coco_format) return start;
    free(start);
    return dc_peek(ctx, path);
}

/* What cannot be read here is left for the reader to explain. */
static void list_parts(dc_look *look, const dc_format *format, const char *path, const char *text) {
    if (!dc_ok(look->ctx)) return;
    format->list_parts(look, path, text);
    if (dc_ctx_status(look->ctx) != DC_ERR_MEMORY) dc_clear_error(look->ctx);
}

void dc_look_for_parts(dc_look *look, const char *path) {
    if (!is_description(path) && dc_file_kind_of(path) != DC_FILE_XML) return;
    char *text = dc_glance(look->ctx, path);
    const dc_format *format = text ? recognise(path, text) : NULL;
    if (format && format->list_parts) list_parts(look, format, path, text);
    free(text);
}

static bool is_voc_xml(const char *path, const char *text) {
    return (strstr(text, "<annotation") || strstr(text, "<Annotation")) &&
           !dc_cvat_format.recognises(path, text);
}

/* Once a folder is known to hold a file for each image, the rest of those need no look. */
static bool is_worth_a_look(const char *path, const bool *seen, bool has_voc) {
    const char *name = dc_base_name(path);
    if (dc_has_extension(name, ".txt"))
        return !seen[dc_format_rank(&dc_yolo_format)] || dc_is_split_word(name);
    if (dc_has_extension(name, ".png"))
        return !seen[dc_format_rank(&dc_instance_masks_format)] &&
               dc_instance_masks_format.recognises(path, "");
    if (dc_file_kind_of(name) == DC_FILE_XML) return !has_voc;
    return is_description(name) || dc_has_extension(name, ".json") ||
           dc_has_extension(name, ".csv") || dc_has_extension(name, ".tsv");
}

void dc_look_in(dc_look *look, const dc_walked_folder *folder) {
    bool seen[DC_MAX_FORMATS] = {false}, has_voc = false;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < folder->file_count; i++) {
        const char *name = folder->files[i];
        if (!dc_path(look->ctx, path, "%s/%s", folder->path, name) ||
            !is_worth_a_look(path, seen, has_voc))
            continue;
        char *text = dc_glance(look->ctx, path);
        const dc_format *format = text ? recognise(path, text) : NULL;
        has_voc |= text && dc_file_kind_of(name) == DC_FILE_XML && is_voc_xml(path, text);
        if (format == &dc_yolo_list_format && !dc_is_split_word(name)) format = NULL;
        if (look->visit_json && dc_has_extension(name, ".json") &&
            (!format || format == &dc_coco_format)) {
            look->visit_json(look->user, path, text);
        } else if (format && !seen[dc_format_rank(format)]) {
            size_t before = look->count;
            if (format->list_parts) list_parts(look, format, path, text);
            if (look->count == before) dc_look_add(look, format, path, NULL, NULL);
            seen[dc_format_rank(format)] = format->read_folder != NULL;
        }
        free(text);
    }
}

bool dc_holds_voc_xml(dc_ctx *ctx, const dc_walked_folder *folder) {
    bool found = false;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < folder->file_count && !found; i++) {
        if (dc_file_kind_of(folder->files[i]) != DC_FILE_XML ||
            !dc_path(ctx, path, "%s/%s", folder->path, folder->files[i]))
            continue;
        char *text = dc_glance(ctx, path);
        found = !text || is_voc_xml(path, text);
        free(text);
    }
    return found;
}
