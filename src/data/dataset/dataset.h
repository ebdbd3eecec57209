/* Labelled images, in one form whatever their source. data/formats/formats.h reads them. */
#ifndef DC_DATA_DATASET_DATASET_H
#define DC_DATA_DATASET_DATASET_H

#include <detc/dataset.h>

#include "base/pool.h"
#include "data/dataset/findings.h"
#include "data/dataset/id.h"
#include "data/image/image.h"
#include "data/masks/segmentation.h"

enum { DC_MAX_CLASSES = 100000, DC_MAX_IMAGE_OBJECTS = 100000 };

typedef struct {
    const char *name;
    dc_id id; /* the source's own; an unused one for a listed class that the source lacks */
} dc_class;

typedef struct {
    double x, y, w, h, area; /* source pixels, as in COCO; finite and not clipped */
    int label;               /* an index into the classes */
    int place;               /* its line, or its index in an array such as COCO's annotations */
    bool swapped;            /* its corners came the wrong way round */
    bool crowd;
    bool difficult; /* VOC's: no part of the COCO metric, and neutral in the VOC metric */
    bool ignore;    /* COCO's: it keeps the object out of training, and out of nothing else */
    int mask;       /* counts from 1 among the set's masks; 0 if it has none */
} dc_object;

typedef struct dc_dataset_image {
    const char *path;      /* where the file is expected */
    const char *file_name; /* relative to the images folder */
    const char *source;    /* the one that has it, even once the set is joined to others */
    const char *labels; /* the file that has its objects; NULL for COCO's, and if there is none */
    const char *places; /* the array there that its objects' places index, or NULL for lines */
    dc_id id;
    int width, height; /* 0 if neither the labels nor an image file gave them */
    int first_object, object_count;
    dc_decode_options decoding; /* it ignores EXIF if the labels are on the stored pixels */
    const struct dc_dataset_image *whole; /* what it is a tile of, or NULL: see tiles.h */
    int left, top;                        /* its place there */
} dc_dataset_image;

/* Read it freely. Images are in the source's order, and so are the objects of each. */
struct dc_dataset {
    const char *source, *images_folder;
    dc_class *classes;
    dc_dataset_image *images;
    dc_object *objects;
    int class_count, image_count, object_count;
    int source_boxes;        /* in the source, with those that were dropped */
    dc_sample_range samples; /* of the 16-bit images that the check decoded */
    bool skip_bad_images, has_checked_images;
    int skipped_images;              /* that the check removed */
    bool with_masks, masks_optional; /* as the options asked */
    int source_masks;                /* annotations that have a segmentation, read or not */
    dc_segmentation *masks;          /* [mask_count] */
    int mask_count;
    size_t mask_capacity;
    dc_finding_log *log;
    dc_id_entry *classes_by_id, *images_by_id; /* ascending */
    dc_pool pool;                              /* owns the strings */
    struct dc_tile_cache *cache;               /* in a set of tiles */
    dc_guard *guard; /* its own, of its files, if a host program read it; or NULL */
};

/* Both return an index, or -1. */
int dc_dataset_find_image(const dc_dataset *set, dc_id id);
int dc_dataset_find_class(const dc_dataset *set, dc_id id);

/* Removes each image i for which keep[i] is false, with its objects. */
void dc_dataset_keep(dc_dataset *set, const bool *keep);

/* Fails unless every image file exists, has a known format and is not cut short. It settles each
 * image's path, size and EXIF frame, so call it before selecting or loading images. With a log or
 * skip_bad_images, it decodes every file and removes those that fail. Then it checks the boxes. */
DC_MUST_CHECK dc_status dc_dataset_check_images(dc_ctx *ctx, dc_dataset *set);
/* Fails if the boxes follow another convention, and notes those that are thin or pass an edge. For
 * work that needs no image files: it goes by the sizes that the set has. */
dc_status dc_dataset_check_boxes(dc_ctx *ctx, const dc_dataset *set);

/* What training does with an object. Ignored ones are crowd, difficult or marked so. */
typedef enum {
    DC_BOX_USED,
    DC_BOX_REPAIRED,
    DC_BOX_IGNORED,
    DC_BOX_DROPPED,
    DC_BOX_FATES
} dc_box_fate;
dc_box_fate dc_fate_of(const dc_dataset_image *image, const dc_object *object);
/* Whether training learns from this object of this image. */
bool dc_is_target(const dc_dataset_image *image, const dc_object *object);

static inline dc_findings dc_findings_of(dc_ctx *ctx, const dc_dataset *set) {
    return (dc_findings){.ctx = ctx, .source = set->source, .log = set->log};
}
/* Reports an object by its class, its image and its place in the labels, and then `more`. */
void dc_found_object(dc_findings *f, dc_finding_kind kind, const dc_dataset *set,
                     const dc_dataset_image *image, const dc_object *object, const char *more);

typedef struct {
    int *indices; /* of images, ascending; for free() */
    int count;
    int max_targets; /* the most in any one of them; at least 1 */
} dc_selection;

/* Picks the images to train on, and notes those that it leaves out. Fails if there is no target. */
DC_MUST_CHECK dc_status dc_dataset_select_training(dc_ctx *ctx, const dc_dataset *set,
                                                   bool keep_empty, dc_selection *out);

/* The masks of a data set that was opened with them. */

/* Keeps a mask whose words last as long as the set does. Returns a dc_object's `mask`. */
int dc_dataset_add_mask(dc_ctx *ctx, dc_dataset *set, dc_segmentation segmentation);

/* Deals with a mask's error, if the context has one: it goes to the log, or is a mere note where
 * masks are optional. Returns whether there was one. */
bool dc_found_mask_error(dc_findings *f, const dc_dataset *set, const char *file);

/* Fails unless each mask fits its image, so call it once the images' sizes are settled, and notes
 * those that are empty or away from their box. If the set has masks that are not optional, objects
 * without one are kept out of training, with a note. */
DC_MUST_CHECK dc_status dc_dataset_check_masks(dc_ctx *ctx, dc_dataset *set);
/* Fails, saying that `purpose` needs them, if the set has none. */
dc_status dc_dataset_expect_masks(dc_ctx *ctx, const dc_dataset *set, const char *purpose);

/* In the image's pixels. It is empty if the object has none. */
dc_status dc_object_mask(dc_ctx *ctx, const dc_dataset *set, const dc_dataset_image *image,
                         const dc_object *object, dc_mask *mask);

#endif
