/* Reading VOC: which XML files and images go together, and what one XML file holds. */
#ifndef DC_DATA_FORMATS_VOC_H
#define DC_DATA_FORMATS_VOC_H

#include "data/dataset/listing.h"
#include "data/formats/draft.h"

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

/* The list's reader changes `text`, which is the source file's. */
void dc_read_voc_list(dc_draft *draft, char *text);
void dc_read_voc_folder(dc_draft *draft);

/* One VOC annotation file. */

typedef struct {
    char file_name[1024]; /* "" if there is none; it may be stale */
    double width, height; /* 0 if there are none */
} dc_voc_header;

/* Adds the file's objects to the draft, as those of the image that will be added next. */
void dc_voc_read_xml(dc_draft *draft, const char *path, dc_voc_header *header);
/* Gives the objects from `first_object` on their masks, from a PNG in SegmentationObject. */
void dc_voc_add_masks(dc_draft *draft, const char *png, int first_object);
/* The name of VOC's class of this index from 0; or NULL. */
const char *dc_voc_class_name(int index);

#endif
