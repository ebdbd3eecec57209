/* A format of labels: how its files are told from others, and how they are read. VOC's many
 * layouts have a search of their own, and come before all of these. */
#ifndef DC_DATA_FORMATS_FORMAT_H
#define DC_DATA_FORMATS_FORMAT_H

#include "data/dataset/listing.h"
#include "data/formats/draft.h"
#include "data/formats/folders.h"

typedef struct dc_format dc_format;

/* Labels that a look at a folder has found. */
typedef struct {
    const dc_format *format;
    const char *source;   /* what dc_dataset_open takes */
    const char *file;     /* the one that was recognised */
    const char *part;     /* the split of that file, or NULL */
    const char *drawback; /* why it cannot be used, to follow "since"; or NULL */
} dc_sighting;

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool; /* takes the strings */
    /* If set, it gets each JSON file that may be COCO's. The text is NULL if it cannot be read. */
    void (*visit_json)(void *user, const char *path, const char *text);
    void *user;
    dc_sighting *items; /* for free() */
    size_t count, capacity;
} dc_look;

struct dc_format {
    const char *name; /* for messages */
    /* A glance, so that a damaged file is still found, and then gets the reader's error. */
    bool (*recognises)(const char *path, const char *text);

    /* Either one file has many images. The reader may change the text, which is draft->path's. */
    void (*read_file)(dc_draft *draft, char *text, size_t size);
    /* If it can have several splits: adds each with dc_look_add, or nothing if it names none. */
    void (*list_parts)(dc_look *look, const char *path, const char *text);

    /* Or each image has a file with this extension, in or below draft->path. */
    const char *extension;
    const char *suffix; /* that a file's stem may have after its image's; or NULL */
    /* If set, it takes the place of dc_find_voc_images. */
    const char *(*find_images)(dc_findings *f, dc_pool *pool, const char *folder,
                               const dc_probes *probes);
    void (*read_folder)(dc_draft *draft);
};

extern const dc_format dc_yolo_yaml_format, dc_darknet_format, dc_yolo_list_format, dc_yolo_format;
extern const dc_format dc_cvat_format, dc_labelme_format, dc_label_studio_format, dc_csv_format;
extern const dc_format dc_coco_format, dc_instance_masks_format;

enum { DC_MAX_FORMATS = 16 };

/* Ends with NULL. Where a folder has several, the first is read. */
extern const dc_format *const dc_formats[];
int dc_format_rank(const dc_format *format);
/* Whether both are ways to the same files, as data.yaml and YOLO's text are. Accepts NULL. */
bool dc_are_kindred(const dc_format *a, const dc_format *b);

/* The text of a source, as dc_text_read gives it; but XML's bytes are left as they are. */
char *dc_read_source(dc_ctx *ctx, const char *path, size_t *size);

/* As dc_peek; but only the start of a huge file, if that shows its format. Its reader may then
 * refuse it unread. COCO's is read whole, since the search goes by its annotations. */
char *dc_glance(dc_ctx *ctx, const char *path);

/* Adds what lies directly in the folder. */
void dc_look_in(dc_look *look, const dc_walked_folder *folder);
/* Adds the splits of the file, if it names any. */
void dc_look_for_parts(dc_look *look, const char *path);
/* `part` and `drawback` may be NULL. It copies the strings. */
void dc_look_add(dc_look *look, const dc_format *format, const char *file, const char *part,
                 const char *drawback);
bool dc_holds_voc_xml(dc_ctx *ctx, const dc_walked_folder *folder);

/* Whether a folder of images has YOLO's text in a "labels" folder that mirrors it. */
bool dc_has_yolo_labels(dc_ctx *ctx, const char *images);
/* Reads such a folder, or returns false. */
bool dc_read_yolo_images(dc_draft *draft);

#endif
