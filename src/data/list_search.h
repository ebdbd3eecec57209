/* The split lists that go with a folder of VOC XML. */
#ifndef DC_DATA_LIST_SEARCH_H
#define DC_DATA_LIST_SEARCH_H

#include <stdint.h>

#include "base/pool.h"
#include "data/split_names.h"

/* Those of one split. Each path may be NULL. */
typedef struct {
    const char *exact; /* as train.txt */
    const char *loose; /* without that, one such as cat_train.txt or train_list.txt */
    const char *rival; /* another such, which names other images */
    uint64_t images;   /* a hash of those that the loose one names */
    bool has_flags;    /* as VOC's lists for a class have */
} dc_found_lists;

/* Takes the lists of the first place that has any: `parent`'s ImageSets/Main and ImageSets,
 * `parent` itself, which may be NULL, and the folder of XML. The pool takes the paths. */
void dc_search_lists(dc_ctx *ctx, dc_pool *pool, const char *xml_folder, const char *parent,
                     dc_found_lists of[DC_UNNAMED_SPLIT]);

#endif
