/* Writing labels as a folder that labelling and training programs import, and that detc reads. */
#ifndef DC_DATA_WRITERS_WRITERS_H
#define DC_DATA_WRITERS_WRITERS_H

#include "data/dataset/dataset.h"
#include "data/formats/folders.h"

typedef struct dc_writer dc_writer;

/* The writer of "coco", "voc", "yolo" or "labelme"; or NULL with an error that names `option`. */
const dc_writer *dc_writer_named(dc_ctx *ctx, const char *option, const char *name);

/* Fails unless the folder is empty or absent, and can be written. It creates the folder. */
dc_status dc_labels_check_folder(dc_ctx *ctx, const char *folder, const char *option);

/* Writes the sets, by split, into such a folder, with their images. Any may be NULL, and
 * one alone gets no split's name. What the format cannot hold gets a note.
 *
 * A set may be made in memory. It needs its classes; its images with distinct ids, paths, file
 * names and sizes; its objects; and their masks, if any. */
dc_status dc_labels_write(dc_ctx *ctx, const dc_writer *writer,
                          const dc_dataset *const sets[DC_SPLITS], const char *folder);

/* The same for what a model has found. People will correct it, so polygons get few vertices. */
dc_status dc_labels_write_found(dc_ctx *ctx, const dc_writer *writer, const dc_dataset *set,
                                const char *folder);

#endif
