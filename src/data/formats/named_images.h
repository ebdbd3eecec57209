/* For formats with one file for many images: finding the images that it names. */
#ifndef DC_DATA_FORMATS_NAMED_IMAGES_H
#define DC_DATA_FORMATS_NAMED_IMAGES_H

#include "data/formats/draft.h"

typedef struct {
    const char *subset; /* a name that the folder may have, or NULL */
    /* If set, gives the end of a base name that the file may have instead, or NULL. */
    const char *(*own_name)(const char *name);
} dc_image_hints;

/* Settles the draft's folder of images, and replaces each name that lacks its extension or has
 * another machine's folders by the file's own, if just one fits. Other names stay. */
void dc_find_named_images(dc_draft *draft, const char **names, int count, dc_image_hints hints);
/* The same for the images that the draft has. */
void dc_draft_find_images(dc_draft *draft, dc_image_hints hints);

#endif
