/* Labelled images, read from COCO JSON or VOC XML into one form. docs/data.md has the rules. */
#ifndef DC_DATA_DATASET_H
#define DC_DATA_DATASET_H

#include "base/pool.h"
#include "data/findings.h"
#include "data/id.h"
#include "data/image.h"
#include "data/segmentation.h"

enum { DC_MAX_CLASSES = 100000, DC_MAX_IMAGE_OBJECTS = 100000 };
#define DC_MAX_SOURCE_BYTES ((size_t)8 << 30)

typedef struct {
    const char *name;
    dc_id id; /* the source's own; an unused one for a listed class that the source lacks */
} dc_class;

typedef struct {
    double x, y, w, h, area; /* source pixels, as in COCO; finite and not clipped */
    int label;               /* an index into the classes */
    int place;               /* its line in XML, or its index among COCO's annotations */
    bool swapped;            /* its corners came the wrong way round */
    bool crowd;
    bool difficult; /* VOC's: no part of the COCO metric, and neutral in the VOC metric */
    bool ignore;    /* COCO's: it keeps the object out of training, and out of nothing else */
    int mask;       /* counts from 1 among the set's masks; 0 if it has none */
} dc_object;

typedef struct {
    const char *path;      /* where the file is expected */
    const char *file_name; /* relative to the images folder */
    const char *source;    /* the one that has it, even once the set is joined to others */
    const char *xml;       /* the path of its labels, or NULL */
    dc_id id;
    int width, height; /* 0 if neither the labels nor an image file gave them */
    int first_object, object_count;
    dc_decode_options decoding; /* it ignores EXIF if the labels are on the stored pixels */
} dc_dataset_image;

/* Read it freely. Images are in the source's order, and so are the objects of each. */
typedef struct {
    const char *source, *images_folder;
    dc_class *classes;
    dc_dataset_image *images;
    dc_object *objects;
    int class_count, image_count, object_count;
    int source_boxes; /* in the source, with those that were dropped */
    int peak;         /* the highest sample in the 16-bit images that the check decoded, or 0 */
    bool skip_bad_images;
    bool with_masks, masks_optional; /* as the options asked; see object_masks.h */
    int source_masks;                /* annotations that have a segmentation, read or not */
    dc_segmentation *masks;          /* [mask_count] */
    int mask_count;
    size_t mask_capacity;
    dc_finding_log *log;
    dc_id_entry *classes_by_id, *images_by_id; /* ascending */
    dc_pool pool;                              /* owns the strings */
} dc_dataset;

/* Objects named `from` count as the class `to`, or are left out if that is NULL. */
typedef struct {
    const char *from, *to;
} dc_class_rename;

/* All optional. */
typedef struct {
    const char *images; /* by default VOC's own JPEGImages, or the folder of the labels */
    /* Label k is class_names[k], whatever the source's order. Without names, a `class_count` of 20
     * picks VOC's twenty classes if the XML names no other. */
    const char *const *class_names;
    int class_count;
    const dc_class_rename *renames;
    int rename_count;
    dc_decode_options decoding;
    bool skip_bad_images; /* the check removes them from the set, rather than fail */
    bool with_masks;      /* reads each annotation's segmentation too */
    bool masks_optional;  /* with that: no model needs them, so their faults are only notes */
    dc_finding_log *log;  /* the set borrows it, for the check and the selection too */
} dc_dataset_options;

/* `source` is a COCO JSON file, a VOC split list or a folder of VOC XML. The image files need not
 * exist. Each kind of repair gives one note. `options` may be NULL, and is not kept.
 * The caller owns *out, which is NULL on failure. */
DC_MUST_CHECK dc_status dc_dataset_open(dc_ctx *ctx, dc_dataset **out, const char *source,
                                        const dc_dataset_options *options);
/* Accepts NULL. */
void dc_dataset_free(dc_dataset *set);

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

/* How each file that we write begins. Some versions of pycocotools fail without "info". */
#define DC_COCO_START "{\"info\":{\"description\":\"Converted by detc\"},\n"
/* Writes COCO JSON, without the difficult objects. */
dc_status dc_dataset_write_coco(dc_ctx *ctx, const dc_dataset *set, const char *path);

#endif
