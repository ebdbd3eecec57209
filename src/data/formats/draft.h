/* A data set while it is being read: what the reader of each format fills in. */
#ifndef DC_DATA_FORMATS_DRAFT_H
#define DC_DATA_FORMATS_DRAFT_H

#include "base/memo.h"
#include "data/formats/formats.h"

typedef struct {
    dc_object object; /* its label is an index into the source's own classes, or -1 to drop it */
    int image;
    const char *name; /* VOC only, whose reader labels the objects last of all */
} dc_draft_object;

typedef struct {
    dc_ctx *ctx;
    const dc_dataset_options *options;
    const char *path, *part;  /* the source, and what follows a "#" in it or NULL */
    dc_dataset *set;          /* takes the images and the source's classes directly */
    dc_draft_object *objects; /* in any order of images */
    int object_count;
    bool declares_classes; /* the source lists its classes, with ids */
    bool may_be_voc;       /* so that twenty classes may mean VOC's */
    size_t object_capacity, image_capacity, class_capacity;
    dc_findings findings;
    dc_memo unread;  /* the names of the fields that have been reported as not read */
    dc_memo labels;  /* of the names that dc_draft_label has been given */
    dc_pool scratch; /* lasts until the set is open */
} dc_draft;

/* These copy the strings that they are given. */
void dc_draft_add_class(dc_draft *draft, const char *name, dc_id id);
void dc_draft_add_image(dc_draft *draft, const char *file_name, dc_id id, double width,
                        double height);
void dc_draft_add_object(dc_draft *draft, dc_draft_object object);
void dc_draft_set_images_folder(dc_draft *draft, const char *folder);

/* The label of the class of this name, which is added if it is new; or -1 after an error. */
int dc_draft_label(dc_draft *draft, const char *name);
/* Adds an image whose objects are in the file `labels`, and returns its index; or -1 after an
 * error. It has no id until dc_draft_name_images. See dc_dataset_image for `places`. */
int dc_draft_add_labelled(dc_draft *draft, const char *file_name, double width, double height,
                          const char *labels, const char *places);
/* For labels that are fractions of the image: gives the last image its file's size. Without a
 * readable file it returns false, having failed or, where the options allow, removed the image. */
bool dc_draft_measure_last(dc_draft *draft);
/* Takes the context's error as the reason why an image has no size, and deals with it likewise. */
void dc_draft_lose_image(dc_draft *draft, const char *path);
/* Sets an image's size from the file, as it will be decoded. */
dc_status dc_draft_measure(dc_ctx *ctx, dc_dataset_image *image, const char *path);
/* Gives the images ids from their names, and indexes them. */
void dc_draft_name_images(dc_draft *draft);
/* Turns ids that are stems into integers, if every one is a different integer. */
void dc_draft_number_images(dc_draft *draft);

/* Counts the mask, and keeps a copy if the set wants that. Returns a dc_object's `mask`. */
int dc_draft_keep_mask(dc_draft *draft, const dc_mask *mask);
/* After the last box: fails if too many were swapped to trust. `maxima` names their fields. */
void dc_draft_check_swaps(dc_draft *draft, const char *maxima);

/* True once for each name, so that a field that every object has is reported once. */
bool dc_draft_is_first_unread(dc_draft *draft, const char *field);
/* Gives the images their paths, once their folder is known. */
void dc_draft_place_images(dc_draft *draft);

/* Both sort the ids for look-up, and fail if one repeats. */
void dc_draft_index_classes(dc_draft *draft);
void dc_draft_index_images(dc_draft *draft);

/* Replaces the source's classes with those that the options ask for, and relabels the objects. */
void dc_draft_join_classes(dc_draft *draft);
/* Moves the objects into the set, each image's together. */
void dc_draft_group_objects(dc_draft *draft);

/* What formats have in common: flags, CVAT's rotation, and fields that go unread. */

typedef enum { DC_FLAG_OFF, DC_FLAG_ON, DC_FLAG_ODD } dc_flag;

/* Reads 0 and 1, true and false, or yes and no. A blank, and words such as "Unspecified", are off.
 */
dc_flag dc_flag_of(const char *text);

/* Whether an object's field or attribute of this name has no bearing on its box or its class. */
bool dc_is_harmless_field(const char *name);

/* Sets `difficult`, `crowd` or `ignore`, if the field is one of those. Returns whether that leaves
 * nothing unread, as it does too for a field that is harmless or off. */
bool dc_set_flag(dc_object *object, const char *name, const char *value);
/* The same for an object of the image, with a note for the first unread field of each name. */
void dc_read_attribute(dc_draft *draft, int image, dc_object *object, const char *name,
                       const char *value);

/* Replaces the box by the upright one around it, once it is turned about its centre. Returns false
 * if that changes nothing. */
bool dc_rotate_box(dc_object *box, double degrees);

#endif
