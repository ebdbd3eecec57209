/* A folder of VOC XML and a folder of images, and which files go together. */
#ifndef DC_DATA_VOC_FILES_H
#define DC_DATA_VOC_FILES_H

#include "data/listing.h"

typedef struct {
    dc_listing xml, images;
} dc_voc_files;

/* The image with an XML file's stem: in the same subfolder, or else anywhere if nothing else has
 * that name. */
dc_listing_match dc_voc_image_of(const dc_voc_files *files, int xml);
/* The image that the file's <filename> names, unless that has XML of its own. */
dc_listing_match dc_voc_named_image(const dc_voc_files *files, int xml, const char *file_name);

/* At most one of the two is found. */
typedef struct {
    dc_listing_match xml, bare_image;
    bool is_elsewhere; /* than in the folder that the name gives */
} dc_voc_listed;

/* What a name in a split list stands for. Folders at its start may be another machine's. */
dc_voc_listed dc_voc_find_listed(const dc_voc_files *files, const char *name);

#endif
