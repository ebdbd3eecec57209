/* The labels in a folder, as a labelling program or a publisher left it. */
#ifndef DC_DATA_LABEL_SEARCH_H
#define DC_DATA_LABEL_SEARCH_H

#include "base/pool.h"
#include "data/split_names.h"

/* Labels count only where there are none of an earlier rank. */
typedef enum { DC_RANK_NEAR, DC_RANK_DEEP, DC_RANK_SPARE, DC_RANK_NEVER } dc_label_rank;

typedef struct {
    const char *path;
    const char *xml_folder; /* of a split list; otherwise NULL */
    dc_split_role role;
    dc_label_rank rank;
    const char *drawback; /* why it has a later rank or is empty, to follow "since" */
    bool is_empty;        /* it has images and no objects */
} dc_found_labels;

typedef struct {
    dc_found_labels *items; /* sorted by path; for free() */
    size_t count, capacity;
} dc_label_search;

/* Looks at any depth and through links. The pool takes the strings. */
dc_label_search dc_search_labels(dc_ctx *ctx, dc_pool *pool, const char *root);

#endif
