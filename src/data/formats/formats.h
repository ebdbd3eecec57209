/* Reading and writing labels. docs/formats.md has the rules. */
#ifndef DC_DATA_FORMATS_FORMATS_H
#define DC_DATA_FORMATS_FORMATS_H

#include "data/dataset/dataset.h"

/* Objects named `from` count as the class `to`, or are left out if that is NULL. */
typedef struct {
    const char *from, *to;
} dc_class_rename;

/* All optional. */
typedef struct {
    const char *images; /* by default VOC's own JPEGImages, or the folder of the labels */
    /* Label k is class_names[k], whatever the source's order. Without names, a `class_count` of 20
     * picks VOC's twenty classes if the XML names no other. */
    const char *const *class_names;
    int class_count;
    const dc_class_rename *renames;
    int rename_count;
    dc_decode_options decoding;
    bool skip_bad_images; /* the check removes them from the set, rather than fail */
    bool with_masks;      /* reads each annotation's segmentation too */
    bool masks_optional;  /* with that: no model needs them, so their faults are only notes */
    bool exact_masks;     /* with that: polygons keep every digit, to be written again */
    dc_finding_log *log;  /* the set borrows it, for the check and the selection too */
} dc_dataset_options;

/* `source` is a file or a folder of labels in any format, or FILE#PART for a split of a file that
 * has several. The image files need not exist where the labels give their sizes.
 * Each kind of repair gives one note. `options` may be NULL, and is not kept.
 * The caller owns *out, which is NULL on failure. */
DC_MUST_CHECK dc_status dc_dataset_open(dc_ctx *ctx, dc_dataset **out, const char *source,
                                        const dc_dataset_options *options);

/* Several sources of labels, to train on as one. A zeroed value is empty. */
typedef struct {
    const char *const *labels;
    const char *const *images; /* a folder for each, or NULL for that of the options */
    int count;
} dc_sources;

/* Opens each source, checks its images and appends it to a set that has been checked. A class that
 * the set lacks by name is added. Classes and images are then numbered afresh, from 1. */
DC_MUST_CHECK dc_status dc_dataset_join(dc_ctx *ctx, dc_dataset *set, dc_sources more,
                                        dc_dataset_options options);

/* How each file that we write begins. Some versions of pycocotools fail without "info". */
#define DC_COCO_START "{\"info\":{\"description\":\"Converted by detc\"},\n"
/* Writes COCO JSON, with any masks that the set has, and without the difficult objects. */
dc_status dc_dataset_write_coco(dc_ctx *ctx, const dc_dataset *set, const char *path);
/* The same, with an empty "segmentation" for a plain box, as labelling tools expect. */
dc_status dc_dataset_write_complete_coco(dc_ctx *ctx, const dc_dataset *set, const char *path);

#endif
