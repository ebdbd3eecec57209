/* The labels in a folder, as a labelling program or a publisher left it. */
#ifndef DC_DATA_SPLITS_SEARCH_H
#define DC_DATA_SPLITS_SEARCH_H

#include <stdint.h>

#include "base/pool.h"
#include "data/formats/format.h"

/* Labels count only where there are none of an earlier rank. */
typedef enum {
    DC_RANK_NEAR,
    DC_RANK_DEEP,
    DC_RANK_OTHER_FORMAT, /* than VOC and COCO; plus dc_format_rank */
    DC_RANK_SPARE = DC_RANK_OTHER_FORMAT + DC_MAX_FORMATS,
    DC_RANK_NEVER
} dc_label_rank;

typedef struct {
    const char *path;
    const char *xml_folder;  /* of a split list; otherwise NULL */
    const dc_format *format; /* NULL for VOC and COCO */
    const char *file;        /* with that: the one that has the labels, or one of the folder's */
    dc_split_role role;
    dc_label_rank rank;
    const char *drawback; /* why it has a later rank or is empty, to follow "since" */
    bool is_empty;        /* it has images and no objects */
} dc_label_source;

typedef struct {
    dc_label_source *items; /* sorted by path; for free() */
    size_t count, capacity;
} dc_label_search;

/* Looks at any depth and through links. The pool takes the strings. */
dc_label_search dc_search_labels(dc_ctx *ctx, dc_pool *pool, const char *root);

/* The splits of a file that has its own, as a data.yaml does; otherwise nothing. */
dc_label_search dc_search_parts(dc_ctx *ctx, dc_pool *pool, const char *file);

/* The split lists that go with a folder of VOC XML. */

/* Those of one split. Each path may be NULL. */
typedef struct {
    const char *exact; /* as train.txt */
    const char *loose; /* without that, one such as cat_train.txt or train_list.txt */
    const char *rival; /* another such, which names other images */
    uint64_t images;   /* a hash of those that the loose one names */
    bool has_flags;    /* as VOC's lists for a class have */
} dc_found_lists;

/* Takes the lists of the first place that has any: `parent`'s ImageSets/Main and ImageSets,
 * `parent` itself, which may be NULL, the folder of XML, and then all others down to two below
 * `parent`. The pool takes the paths. */
void dc_search_lists(dc_ctx *ctx, dc_pool *pool, const char *xml_folder, const char *parent,
                     dc_found_lists of[DC_UNNAMED_SPLIT]);

#endif
