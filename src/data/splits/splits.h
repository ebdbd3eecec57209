/* A data set as a whole: its training, validation and test splits, and the classes they share. */
#ifndef DC_DATA_SPLITS_SPLITS_H
#define DC_DATA_SPLITS_SPLITS_H

#include "data/dataset/dataset.h"
#include "data/formats/folders.h"
#include "data/formats/formats.h"

typedef struct {
    const char *labels, *images; /* NULL for a split that is absent; `images` may always be */
    const char *xml_folder;      /* if a search found the labels, and they are a split list */
    dc_sources more;             /* that are joined to those */
    dc_dataset *set;             /* NULL too if a logged error kept it from opening */
    dc_finding_log log;
} dc_split;

typedef struct {
    const char *name;
    int boxes[DC_SPLITS], images[DC_SPLITS]; /* counting only what training would learn from */
} dc_shared_class;

/* A zeroed value is empty. */
typedef struct {
    dc_split split[DC_SPLITS];
    dc_shared_class *classes; /* those that the options list, or else those that have an object */
    int class_count;
    size_t class_capacity;
    bool skips_images;     /* set it for work that needs no image files: they go unchecked */
    dc_finding_log unused; /* what a search left out, and YOLO's folders that may be in part */
    dc_pool pool;
} dc_splits;

/* Sets the labels of the splits that lie in or below a folder, by the names of files and folders.
 * A file that names no splits, or labels whose name tells nothing, are the training split. */
DC_MUST_CHECK dc_status dc_splits_find(dc_ctx *ctx, dc_splits *splits, const char *source);
/* Opens each split that has labels, checks its images and masks, and reports the labels that a
 * search left out. With `logged`, what is wrong goes to the split's log. */
DC_MUST_CHECK dc_status dc_splits_open(dc_ctx *ctx, dc_splits *splits, dc_dataset_options options,
                                       bool logged);
void dc_splits_release(dc_splits *splits);

/* Setting some of a data set's images aside, to validate on. */

/* Picks a fifth of the images, up to 2000, by the seed and their names. Where it can, it takes each
 * class in, and it never takes a class's last boxes. Returns a flag for each image, for free(); or
 * NULL with an error, as when nothing can be spared. */
bool *dc_hold_out(dc_ctx *ctx, const dc_dataset *set, uint64_t seed);

#endif
