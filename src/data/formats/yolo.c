/* A folder of YOLO's labels, and the folder of images that goes with it. */
#include <string.h>

#include "base/os/file.h"
#include "data/formats/pairs.h"
#include "data/formats/yolo_text.h"

static void find_folder_names(dc_yolo_reader *reader, const dc_pairs *pairs) {
    dc_draft *draft = reader->draft;
    dc_memo seen = {0};
    dc_yolo_find_names(draft->ctx, &draft->scratch, pairs->folder, &reader->data);
    for (int i = 0; i < pairs->count && dc_ok(draft->ctx); i++) {
        const char *path = pairs->items[i].labels;
        size_t length = (size_t)(dc_base_name(path) - path);
        if (!strchr(pairs->items[i].stem, '/') || dc_memo_find(&seen, path, length)) continue;
        dc_memo_add(draft->ctx, &seen, path, length, "", 1, NULL);
        const char *folder = dc_parent_folder(draft->ctx, &draft->scratch, path);
        if (folder) dc_yolo_add_names(draft->ctx, &draft->scratch, folder, &reader->data);
    }
    dc_memo_release(&seen);
}

/* The split that a folder is named for, as labels/val and val/labels are. */
static dc_split_role role_of_folder(const char *folder) {
    const char *name = dc_base_name(folder), *start = name;
    if (start > folder && (dc_is_labels_folder(name) || dc_is_images_folder(name)))
        for (start--; start > folder && start[-1] != '/';) start--;
    return dc_role_of_path(start);
}

static void add_pairs(dc_yolo_reader *reader, const dc_pairs *pairs) {
    dc_draft *draft = reader->draft;
    const char *images = draft->set->images_folder;
    dc_pairs_report_strays(draft, pairs);
    for (int i = 0; i < pairs->count && dc_ok(draft->ctx); i++)
        if (pairs->items[i].image)
            dc_yolo_add_image(reader, pairs->items[i].image, pairs->items[i].labels);
    /* Where splits share a folder of images, the rest may be another's. */
    if (role_of_folder(pairs->folder) != role_of_folder(images) &&
        !dc_is_same_file(pairs->folder, images)) {
        dc_pairs_report_bare(draft, pairs);
        return;
    }
    for (int i = 0; i < pairs->images.count && dc_ok(draft->ctx); i++)
        if (dc_pairs_is_bare(pairs, i)) dc_yolo_add_image(reader, pairs->images.names[i], NULL);
}

static void read_folder(dc_draft *draft) {
    dc_yolo_reader reader = {.draft = draft};
    dc_pairs pairs;
    if (dc_pairs_find(draft, &dc_yolo_format, &pairs)) find_folder_names(&reader, &pairs);
    if (dc_yolo_declare_classes(&reader)) add_pairs(&reader, &pairs);
    dc_pairs_release(&pairs);
    dc_yolo_finish(&reader);
}

bool dc_has_yolo_labels(dc_ctx *ctx, const char *images) {
    char labels[DC_PATH_SIZE];
    return dc_ok(ctx) && dc_yolo_mirror(images, (int)strlen(images), labels) &&
           dc_holds(images, DC_FILE_IMAGE) && !dc_holds(labels, DC_FILE_XML);
}

bool dc_read_yolo_images(dc_draft *draft) {
    char labels[DC_PATH_SIZE];
    if (!dc_has_yolo_labels(draft->ctx, draft->path)) return false;
    dc_yolo_mirror(draft->path, (int)strlen(draft->path), labels);
    if (!draft->set->images_folder) dc_draft_set_images_folder(draft, draft->path);
    draft->path = dc_pool_format(draft->ctx, &draft->scratch, "%s", labels);
    if (draft->path) read_folder(draft);
    return true;
}

const dc_format dc_yolo_format = {"YOLO text", .recognises = dc_is_yolo_text, .extension = ".txt",
                                  .read_folder = read_folder};
