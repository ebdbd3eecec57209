/* For formats with a file of labels for each image: which file goes with which image. */
#ifndef DC_DATA_FORMATS_PAIRS_H
#define DC_DATA_FORMATS_PAIRS_H

#include "data/formats/format.h"

typedef struct {
    const char *labels; /* a path */
    const char *stem;   /* its name in the folder of labels, less the extension */
    const char *image;  /* a name in the folder of images, or NULL */
} dc_pair;

/* Its strings are in the draft's scratch pool. */
typedef struct {
    const char *folder; /* the deepest that holds all the labels */
    dc_pair *items;     /* in the order of their stems */
    int count;
    dc_listing images;
    bool *taken; /* [images.count] */
} dc_pairs;

/* Lists the format's files in and below draft->path, but for those of other splits, settles the
 * draft's folder of images, and pairs the files with the images of their stems. A file that the
 * format does not recognise counts only if it has an image. False after an error. */
bool dc_pairs_find(dc_draft *draft, const dc_format *format, dc_pairs *pairs);
void dc_pairs_release(dc_pairs *pairs);

/* Notes each file that has no image as left out, and fails if that is all of them. */
void dc_pairs_report_strays(dc_draft *draft, const dc_pairs *pairs);
/* Whether this image of the listing has no labels, and is in no folder of another split. */
bool dc_pairs_is_bare(const dc_pairs *pairs, int image);
/* Notes each such image as left out. */
void dc_pairs_report_bare(dc_draft *draft, const dc_pairs *pairs);

#endif
