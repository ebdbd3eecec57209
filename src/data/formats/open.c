/* From a source of any format to a data set. */
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/os/system.h"
#include "base/text/text.h"
#include "data/formats/format.h"
#include "data/formats/voc.h"

static const dc_format *format_of_file(dc_draft *draft, const char *text) {
    const char *path = draft->path;
    for (const dc_format *const *f = dc_formats; *f; f++)
        if ((*f)->recognises(path, text)) return *f;
    if (dc_has_extension(path, ".yaml") || dc_has_extension(path, ".yml"))
        return &dc_yolo_yaml_format;
    if (dc_file_kind_of(path) == DC_FILE_XML) return &dc_cvat_format;
    if (dc_has_extension(path, ".csv") && !dc_find_listed_xml(draft->ctx, &draft->scratch, path))
        return &dc_csv_format;
    char first = text[strspn(text, DC_SPACES)];
    return first == '{' || dc_has_extension(path, ".json") ? &dc_coco_format : NULL;
}

/* `format` is NULL unless it is known. */
static void read_file(dc_draft *draft, const dc_format *format) {
    dc_ctx *ctx = draft->ctx;
    const char *path = draft->path;
    size_t size;
    char *text = dc_read_source(ctx, path, &size);
    if (!text) return;
    if (!format) format = format_of_file(draft, text);
    if (draft->part && !(format && format->list_parts))
        dc_fail(ctx, DC_ERR_DATA, "%s: this file has no splits to choose from; leave out \"#%s\"",
                path, draft->part);
    else if (format && format->read_file)
        format->read_file(draft, text, size);
    else if (format)
        dc_fail(ctx, DC_ERR_DATA, "%s: this is %s of one image; give its folder", path,
                format->name);
    else if (text[strspn(text, DC_SPACES)] != '<' && strlen(text) == size)
        dc_read_voc_list(draft, text);
    else
        dc_fail(ctx, DC_ERR_DATA,
                "%s: expected COCO JSON, a VOC split list or a folder of VOC XML, or labels in "
                "another format that detc reads",
                path);
    free(text);
}

typedef struct {
    dc_look look;
    bool has_voc;
} survey;

static bool visit(void *user, const dc_walked_folder *folder) {
    survey *s = user;
    s->has_voc = s->has_voc || dc_holds_voc_xml(s->look.ctx, folder);
    if (s->has_voc || folder->is_repeat) return false;
    dc_look_in(&s->look, folder);
    return true;
}

/* The first sighting of the most preferred format. A list is only a part of its folder. */
static const dc_sighting *choose(const dc_look *look) {
    const dc_sighting *best = NULL;
    for (const dc_sighting *s = look->items; s && s < look->items + look->count; s++)
        if (s->format != &dc_yolo_list_format && !s->drawback &&
            (!best || dc_format_rank(s->format) < dc_format_rank(best->format)))
            best = s;
    return best;
}

static void report_others(dc_draft *draft, const dc_look *look, const dc_sighting *best) {
    for (const dc_sighting *s = look->items; s < look->items + look->count; s++) {
        if (s->format == best->format && s->format->read_file && !s->drawback &&
            !dc_is_same_file(s->file, best->file))
            dc_fail(draft->ctx, DC_ERR_DATA, "%s: both %s and %s hold labels; give one of them",
                    draft->path, best->file, s->file);
        if (dc_are_kindred(s->format, best->format)) continue;
        dc_protect(draft->ctx, s->file);
        dc_found(&draft->findings, DC_FOUND_UNUSED_LABELS, s->file, "%s, since %s is read", s->file,
                 best->format->name);
    }
}

static void read_sighting(dc_draft *draft, const dc_sighting *best, bool has_voc) {
    if (best && best->format->read_folder) {
        best->format->read_folder(draft);
    } else if (best) {
        draft->path = dc_pool_format(draft->ctx, &draft->set->pool, "%s", best->file);
        if (!draft->path) return;
        draft->findings.source = draft->set->source = draft->path;
        read_file(draft, best->format);
    } else if (has_voc || !dc_read_yolo_images(draft)) {
        dc_read_voc_folder(draft);
    }
}

static void read_folder(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    draft->path = dc_without_end_slashes(ctx, &draft->scratch, draft->path);
    survey s = {.look = {.ctx = ctx, .pool = &draft->scratch}};
    if (draft->path) dc_walk(ctx, draft->path, DC_ANY_DEPTH, visit, &s);
    const dc_sighting *best = s.has_voc ? NULL : choose(&s.look);
    if (best) report_others(draft, &s.look, best);
    if (dc_ok(ctx)) read_sighting(draft, best, s.has_voc);
    free(s.look.items);
}

/* A file's own name may have a "#" too. */
static void find_part(dc_draft *draft) {
    const char *source = draft->path = draft->set->source, *mark = strrchr(source, '#');
    if (!mark || dc_is_file(source) || dc_is_folder(source)) return;
    const char *file =
        dc_pool_format(draft->ctx, &draft->scratch, "%.*s", (int)(mark - source), source);
    if (!file || !dc_is_file(file)) return;
    draft->path = file;
    draft->part = mark + 1;
}

/* Scoring needs no sizes, so a missing or damaged file is left for the check of images. */
static void fill_sizes(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    for (int i = 0; i < set->image_count && dc_ok(ctx); i++) {
        dc_dataset_image *image = &set->images[i];
        if (image->width || !dc_is_file(image->path)) continue;
        if (dc_draft_measure(ctx, image, image->path) != DC_OK) {
            dc_clear_error(ctx);
            continue;
        }
        dc_found(&draft->findings, DC_FOUND_NO_SIZE, image->labels ? image->labels : set->source,
                 "%s", image->file_name);
    }
}

static void read_draft(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    find_part(draft);
    if (dc_is_folder(draft->path))
        read_folder(draft);
    else
        read_file(draft, NULL);
    if (!set->image_count) dc_fail(ctx, DC_ERR_DATA, "%s: there are no images in it", set->source);
    if (dc_ok(ctx)) dc_draft_join_classes(draft);
    dc_draft_group_objects(draft);
    dc_draft_place_images(draft);
    fill_sizes(draft);
    dc_findings_note(&draft->findings);
}

dc_status dc_dataset_open(dc_ctx *ctx, dc_dataset **out, const char *source,
                          const dc_dataset_options *options) {
    static const dc_dataset_options defaults;
    *out = NULL;
    dc_dataset *set = dc_alloc(ctx, 1, sizeof *set);
    if (!set) return dc_ctx_status(ctx);
    dc_draft draft = {.ctx = ctx, .set = set, .options = options ? options : &defaults};
    set->source = dc_forward_slashes(dc_pool_format(ctx, &set->pool, "%s", source));
    set->skip_bad_images = draft.options->skip_bad_images;
    set->with_masks = draft.options->with_masks;
    set->masks_optional = draft.options->masks_optional;
    set->log = draft.options->log;
    draft.findings = dc_findings_of(ctx, set);
    if (draft.options->images) dc_draft_set_images_folder(&draft, draft.options->images);

    dc_locale previous = dc_c_locale_begin();
    if (dc_ok(ctx)) read_draft(&draft);
    dc_c_locale_end(previous);
    free(draft.objects);
    dc_memo_release(&draft.unread);
    dc_memo_release(&draft.labels);
    dc_pool_release(&draft.scratch);
    if (dc_ok(ctx))
        *out = set;
    else
        dc_dataset_free(set);
    return dc_ctx_status(ctx);
}
