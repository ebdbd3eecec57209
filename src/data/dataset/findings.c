#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/dataset/findings.h"

const dc_finding_words dc_finding_kinds[DC_FOUND_KINDS] = {
    [DC_FOUND_BAD_LABELS] = {"bad_labels", "labels that cannot be used"},
    [DC_FOUND_BAD_OBJECT] = {"bad_object", "objects that cannot be read"},
    [DC_FOUND_UNKNOWN_CLASS] = {"unknown_class", "classes that the config does not list"},
    [DC_FOUND_MISSING_IMAGE] = {"missing_image", "image files that are missing"},
    [DC_FOUND_BAD_IMAGE] = {"bad_image", "images that cannot be decoded"},
    [DC_FOUND_SKIPPED_IMAGE] = {"skipped_image", "missing or damaged images, skipped"},
    [DC_FOUND_UNUSED_LABELS] = {"unused_labels", "labels that no split uses"},
    [DC_FOUND_UNLISTED_XML] = {"unlisted_xml", "XML files that no split's list names, left out"},
    [DC_FOUND_OTHER_SET] =
        {"other_set", "XML files in the folder of another split or set, not part of this one"},
    [DC_FOUND_STRAY_XML] = {"stray_xml", "XML files in subfolders that have no image, left out"},
    [DC_FOUND_UNLISTED_LABELS] = {"unlisted_labels", "label files of no split's image, left out"},
    [DC_FOUND_OTHER_SPLIT] = {"other_split",
                              "label files in the folder of another split, not part of this one"},
    [DC_FOUND_STRAY_LABELS] = {"stray_labels", "label files that have no image, left out"},
    [DC_FOUND_BACKGROUND] = {"background_image",
                             "images with no label file, taken to have no objects"},
    [DC_FOUND_BARE_IMAGE] = {"bare_image", "images that have no labels, left out"},
    [DC_FOUND_RIVAL_LABELS] =
        {"rival_labels",
         "images labelled several times; the ground truth or else the last is used"},
    [DC_FOUND_NO_NAMES] = {"no_names", "classes that no file names"},
    [DC_FOUND_OTHER_FOLDER] =
        {"other_folder",
         "other folders with images of the same names; give the folder if the choice is wrong"},
    [DC_FOUND_UNLABELLED] = {"unlabelled_image", "unlabelled images (no XML), left out"},
    [DC_FOUND_NO_LABELS] = {"no_labels", "images of a list that has no XML, kept to predict on"},
    [DC_FOUND_REPEATED_IMAGE] =
        {"repeated_image", "image files that are given twice; each time has only its own boxes"},
    [DC_FOUND_NO_SIZE] = {"no_size", "sizes missing or 0, read from the image files"},
    [DC_FOUND_WRONG_SIZE] =
        {"wrong_size", "images of another size than their labels say; the boxes are not scaled"},
    [DC_FOUND_MOVED] = {"moved_image", "images found by their base name alone"},
    [DC_FOUND_MOVED_PATH] = {"moved_path", "paths that were followed without their first folders"},
    [DC_FOUND_TURNED] = {"exif_applied", "images given the quarter turn of their EXIF tag"},
    [DC_FOUND_UNTURNED] =
        {"exif_ignored",
         "images whose EXIF turn is ignored, since the labels have the stored size"},
    [DC_FOUND_UNSURE_TURN] = {"exif_unsure", "images turned or mirrored by EXIF (data.ignore_exif "
                                             "stops that), where the size cannot confirm it"},
    [DC_FOUND_DIM] = {"dim_image", "16-bit images that are nearly flat in 8 bits; raise "
                                   "data.black_level or lower data.white_level"},
    [DC_FOUND_SMALL_IMAGE] = {"small_image", "images under 32 pixels a side, left out of training"},
    [DC_FOUND_EMPTY_IMAGE] =
        {"empty_image",
         "images with no objects, left out of training unless data.keep_empty is true"},
    [DC_FOUND_SHARED_IMAGE] = {"shared_image",
                               "images that an earlier split has too, which flatters the scores"},
    [DC_FOUND_RESPELT] = {"respelt_class", "class names matched in spite of case or spaces"},
    [DC_FOUND_ALIKE_CLASSES] = {"alike_classes",
                                "categories that differ only in case or spaces, kept apart"},
    [DC_FOUND_EXCLUDED] = {"excluded_class", "objects of excluded classes, left out"},
    [DC_FOUND_UNTRAINED_CLASS] = {"untrained_class",
                                  "classes with no box to train on, which will score 0"},
    [DC_FOUND_UNREAD] = {"unread_field", "kinds of field or attribute that are not read"},
    [DC_FOUND_ODD_VALUE] = {"odd_value", "values that are not understood"},
    [DC_FOUND_MISPLACED_BOX] = {"misplaced_box",
                                "elements with boxes that are not the root's <object>, left out"},
    [DC_FOUND_UNUSED_SHAPE] = {"unused_shape", "points, lines and other non-objects, left out"},
    [DC_FOUND_GROUPED] = {"grouped_shape", "shapes joined to an object of their group and class"},
    [DC_FOUND_ROTATED] = {"rotated_box", "rotated boxes, replaced by the upright box around each"},
    [DC_FOUND_SWAPPED] = {"swapped_box", "boxes whose minimum and maximum were swapped back"},
    [DC_FOUND_FLAT] = {"flat_box", "boxes with no width or height, dropped"},
    [DC_FOUND_NOT_FINITE] = {"not_finite_box", "boxes that are not finite numbers, dropped"},
    [DC_FOUND_FAR_BOX] = {"far_box", "shapes over a million pixels from their image, dropped"},
    [DC_FOUND_NO_IMAGE] = {"unlisted_image", "annotations of unlisted images, dropped"},
    [DC_FOUND_NO_CATEGORY] = {"unlisted_category", "annotations of unlisted categories, dropped"},
    [DC_FOUND_THIN] = {"thin_box", "boxes under a pixel a side, left out of training"},
    [DC_FOUND_OUTSIDE] = {"outside_box", "boxes outside their image, left out of training"},
    [DC_FOUND_CLIPPED] = {"clipped_box", "boxes past the edge, clipped for training"},
    [DC_FOUND_REPEATED_BOX] = {"repeated_box",
                               "boxes given twice; both are kept, and only one can be found"},
    [DC_FOUND_NO_ANCHOR] = {"no_anchor",
                            "boxes that no anchor fits, from which the RPN cannot learn"},
    [DC_FOUND_ZERO_ID] = {"zero_id",
                          "annotations with the id 0, which pycocotools would score wrongly"},
    [DC_FOUND_REPEATED_ID] =
        {"repeated_id", "annotations that repeat an id, which pycocotools would score wrongly"},
    [DC_FOUND_NO_MASK] = {"no_mask", "objects without a mask, left out of training"},
    [DC_FOUND_BAD_MASK] = {"bad_mask", "masks that would stop a model that needs them"},
    [DC_FOUND_SHORT_POLYGON] = {"short_polygon",
                                "masks with a polygon of under three vertices, which is skipped"},
    [DC_FOUND_EMPTY_MASK] = {"empty_mask",
                             "masks that are flat or outside their image, and so cover nothing"},
    [DC_FOUND_LOOSE_MASK] = {"loose_mask", "masks that fit no box in their XML, left out"},
    [DC_FOUND_STRAY_MASK] = {"stray_mask", "masks that lie mostly outside their box"},
};

enum { TEXT_SIZE = 2048 };

void dc_finding_log_release(dc_finding_log *log) {
    free(log->items);
    dc_pool_release(&log->pool);
    *log = (dc_finding_log){0};
}

void dc_found(dc_findings *f, dc_finding_kind kind, const char *file, const char *format, ...) {
    char text[TEXT_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!dc_ok(f->ctx)) return; /* what follows an error may be only its effect */
    dc_tally_add(&f->tallies[kind], "%s", text);
    dc_finding_log *log = f->log;
    if (!log) return;
    dc_finding made = {kind, dc_pool_format(f->ctx, &log->pool, "%s", file),
                       dc_pool_format(f->ctx, &log->pool, "%s", text)};
    if (dc_ok(f->ctx) && dc_grow(f->ctx, &log->items, &log->capacity, log->count + 1, sizeof made))
        log->items[log->count++] = made;
}

bool dc_found_error(dc_findings *f, dc_finding_kind kind, const char *file) {
    dc_status status = dc_ctx_status(f->ctx);
    if (f->log && (status == DC_ERR_DATA || status == DC_ERR_IO)) {
        char text[TEXT_SIZE];
        snprintf(text, sizeof text, "%s", dc_error(f->ctx));
        dc_clear_error(f->ctx);
        dc_found(f, kind, file, "%s", text);
    }
    return status != DC_OK;
}

void dc_findings_note(const dc_findings *f) {
    for (int kind = 0; kind < DC_FOUND_KINDS && !f->log; kind++)
        dc_tally_note(f->ctx, &f->tallies[kind], f->source, dc_finding_kinds[kind].meaning);
}

void dc_tally_add(dc_tally *tally, const char *format, ...) {
    if (tally->count++) return;
    va_list args;
    va_start(args, format);
    vsnprintf(tally->first, sizeof tally->first, format, args);
    va_end(args);
}

void dc_tally_note(dc_ctx *ctx, const dc_tally *tally, const char *source, const char *what) {
    if (tally->count && dc_ok(ctx))
        dc_note(ctx, "%s: %s: %d (first: %s)", source, what, tally->count, tally->first);
}
