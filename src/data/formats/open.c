/* From a source of any format to a data set. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/os/file.h"
#include "base/os/system.h"
#include "base/text/text.h"
#include "data/dataset/walk.h"
#include "data/formats/draft.h"

static void read_source_file(dc_draft *draft) {
    const char *path = draft->set->source, *extension = strrchr(path, '.');
    size_t size;
    char *text = dc_text_read(draft->ctx, path, DC_MAX_SOURCE_BYTES, &size);
    if (!text) return;
    char first = text[strspn(text, DC_SPACES)];
    if (first == '{' || (extension && strcasecmp(extension, ".json") == 0))
        dc_read_coco(draft, text, size);
    else if (first != '<' && strlen(text) == size)
        dc_read_voc_list(draft, text);
    else
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s: expected COCO JSON, a VOC split list or a folder of VOC XML", path);
    free(text);
}

/* Scoring needs no sizes, so a missing or damaged file is left for the check of images. */
static void fill_sizes(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    for (int i = 0; i < set->image_count && dc_ok(ctx); i++) {
        dc_dataset_image *image = &set->images[i];
        dc_image_info info;
        if (image->width || !dc_is_file(image->path)) continue;
        if (dc_image_probe(ctx, image->path, &info) != DC_OK) {
            dc_clear_error(ctx);
            continue;
        }
        bool turns = dc_exif_swaps_sides(info.orientation) && !image->decoding.ignore_exif;
        image->width = turns ? info.height : info.width;
        image->height = turns ? info.width : info.height;
        dc_found(&draft->findings, DC_FOUND_NO_SIZE, image->xml ? image->xml : set->source, "%s",
                 image->file_name);
    }
}

static void read_draft(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    if (dc_is_folder(set->source))
        dc_read_voc_folder(draft);
    else
        read_source_file(draft);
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
    set->source = dc_pool_format(ctx, &set->pool, "%s", source);
    set->skip_bad_images = draft.options->skip_bad_images;
    set->with_masks = draft.options->with_masks;
    set->masks_optional = draft.options->masks_optional;
    set->log = draft.options->log;
    draft.findings = dc_findings_of(ctx, set);
    if (draft.options->images) dc_draft_set_images_folder(&draft, draft.options->images);

    locale_t previous = dc_c_locale_begin();
    if (dc_ok(ctx)) read_draft(&draft);
    dc_c_locale_end(previous);
    free(draft.objects);
    dc_memo_release(&draft.unread);
    dc_pool_release(&draft.scratch);
    if (dc_ok(ctx))
        *out = set;
    else
        dc_dataset_free(set);
    return dc_ctx_status(ctx);
}
