/* A data set while it is being read: what the VOC and COCO readers fill in. */
#ifndef DC_DATA_FORMATS_DRAFT_H
#define DC_DATA_FORMATS_DRAFT_H

#include "base/memo.h"
#include "data/formats/formats.h"

typedef struct {
    dc_object object; /* its label is an index into the source's own classes, or -1 to drop it */
    int image;
    const char *name; /* VOC only, where labels come from the names found */
} dc_draft_object;

typedef struct {
    dc_ctx *ctx;
    const dc_dataset_options *options;
    dc_dataset *set;          /* takes the images and the source's classes directly */
    dc_draft_object *objects; /* in any order of images */
    int object_count;
    bool declares_classes; /* the source lists its classes, with ids */
    size_t object_capacity, image_capacity, class_capacity;
    dc_findings findings;
    dc_memo unread;  /* the names of the fields that have been reported as not read */
    dc_pool scratch; /* lasts until the set is open */
} dc_draft;

/* These copy the strings that they are given. */
void dc_draft_add_class(dc_draft *draft, const char *name, dc_id id);
void dc_draft_add_image(dc_draft *draft, const char *file_name, dc_id id, double width,
                        double height);
void dc_draft_add_object(dc_draft *draft, dc_draft_object object);
void dc_draft_set_images_folder(dc_draft *draft, const char *folder);

/* True once for each name, so that a field that every object has is reported once. */
bool dc_draft_is_first_unread(dc_draft *draft, const char *field);
/* Gives the images their paths, once their folder is known. */
void dc_draft_place_images(dc_draft *draft);

/* Both sort the ids for look-up, and fail if one repeats. */
void dc_draft_index_classes(dc_draft *draft);
void dc_draft_index_images(dc_draft *draft);

/* The readers may change `text`, which is the source file's. */
void dc_read_coco(dc_draft *draft, char *text, size_t size);
void dc_read_voc_list(dc_draft *draft, char *text);
void dc_read_voc_folder(dc_draft *draft);

/* Replaces the source's classes with those that the options ask for, and relabels the objects. */
void dc_draft_join_classes(dc_draft *draft);
/* Moves the objects into the set, each image's together. */
void dc_draft_group_objects(dc_draft *draft);

/* What COCO JSON and VOC XML have in common: flags, CVAT's rotation, and fields that go unread. */

typedef enum { DC_FLAG_OFF, DC_FLAG_ON, DC_FLAG_ODD } dc_flag;

/* Reads 0 and 1, true and false, or yes and no. A blank, and words such as "Unspecified", are off.
 */
dc_flag dc_flag_of(const char *text);

/* Whether an object's field or attribute of this name has no bearing on its box or its class. */
bool dc_is_harmless_field(const char *name);

/* Replaces the box by the upright one around it, once it is turned about its centre. Returns false
 * if that changes nothing. */
bool dc_rotate_box(dc_object *box, double degrees);

#endif
