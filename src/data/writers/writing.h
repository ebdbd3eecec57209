/* What the writer of each format is given. */
#ifndef DC_DATA_WRITERS_WRITING_H
#define DC_DATA_WRITERS_WRITING_H

#include "base/memo.h"
#include "base/os/output.h"
#include "data/masks/outline.h"
#include "data/writers/writers.h"

typedef struct {
    const dc_dataset *set;
    const char *name;    /* NULL for a set that is alone */
    const char **images; /* relative names, whose stems all differ */
    int *labels;         /* for each of its classes, the index among those of all splits */
} dc_written_split;

typedef enum {
    DC_LOST_NAME,
    DC_LOST_IMAGE,
    DC_LOST_SIZE,
    DC_LOST_IGNORED,
    DC_LOST_CROWD,
    DC_LOST_THIN,
    DC_LOST_MASK,
    DC_LOST_PIXELS,
    DC_LOST_BOX,
    DC_LOST_PLAIN_BOX,
    DC_LOST_KINDS
} dc_loss;

typedef struct {
    dc_ctx *ctx;
    const char *folder;
    bool is_found; /* by a model: see dc_labels_write_found */
    dc_written_split splits[DC_SPLITS];
    int split_count;
    const char **classes;
    int class_count;
    dc_tally losses[DC_LOST_KINDS];
    dc_memo folders; /* that have been made */
    dc_pool pool;
} dc_writing;

struct dc_writer {
    const char *name;
    bool shares_folders;  /* the splits' images go into one */
    bool mirrors_folders; /* a folder named "images" in a name would mislead its readers */
    bool lists_images;    /* so that no folder's name misleads them */
    const char *own_stem; /* that means something else to them; or NULL */
    void (*write)(dc_writing *w);
};

extern const dc_writer dc_coco_writer, dc_voc_writer, dc_yolo_writer, dc_labelme_writer;

/* Paths are relative to the folder, and their folders are made. dc_output_close ends the file. */
DC_MUST_CHECK DC_PRINTF(3) bool dc_writing_open(dc_writing *w, dc_output *output,
                                                const char *format, ...);
/* Puts image i of the split into a folder: as a hard link, or from another disk as a copy. */
void dc_writing_link(dc_writing *w, const dc_written_split *split, int i, const char *folder);
/* The name of image i without its extension, as arguments for "%.*s". */
#define DC_STEM_OF(split, i) dc_writing_stem_length((split)->images[i]), (split)->images[i]
int dc_writing_stem_length(const char *name);

void dc_writing_lose(dc_writing *w, dc_loss kind, const dc_dataset *set,
                     const dc_dataset_image *image, const dc_object *object);
/* For formats with no flags: notes and returns true if training would pass over the object. */
bool dc_writing_skips(dc_writing *w, const dc_dataset *set, const dc_dataset_image *image,
                      const dc_object *object);
/* The object's mask; or NULL if it has none, or one that does not fit its image, which is noted. */
const dc_segmentation *dc_writing_mask(dc_writing *w, const dc_dataset *set,
                                       const dc_dataset_image *image, const dc_object *object);
/* The mask as one polygon. False if that is empty, or after an error. */
bool dc_writing_outline(dc_writing *w, const dc_dataset_image *image, const dc_segmentation *mask,
                        dc_outline *outline);
/* For formats where a polygon stands for the box: notes the object if the two differ. */
void dc_writing_compare_box(dc_writing *w, const dc_dataset *set, const dc_dataset_image *image,
                            const dc_object *object);

#endif
