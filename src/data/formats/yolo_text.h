/* YOLO's text: a file for each image, with a class's number and fractions of the image on each
 * line. yolo.c finds the images of a folder, and yolo_lists.c those that other files name. */
#ifndef DC_DATA_FORMATS_YOLO_TEXT_H
#define DC_DATA_FORMATS_YOLO_TEXT_H

#include "base/os/file.h"
#include "data/formats/format.h"
#include "data/formats/yolo_data.h"

typedef struct {
    dc_draft *draft;
    dc_yolo_data data;
    int *label_of;  /* [DC_MAX_CLASSES]: for a class's number, its label plus 1; or 0 */
    double *values; /* of the current line */
    size_t value_capacity;
    const char **images; /* the paths of those that lists and splits have named */
    size_t image_count, image_capacity;
    dc_memo texts; /* an image's path gives that of its text, if a list leads there and not to it */
} dc_yolo_reader;

/* Without a file of names, a config's classes go by their order, unless they are the numbers. */
bool dc_yolo_declare_classes(dc_yolo_reader *reader);
/* `labels` is NULL for an image that has no file. */
void dc_yolo_add_image(dc_yolo_reader *reader, const char *name, const char *labels);
/* Completes the draft, and frees what the reader holds. */
void dc_yolo_finish(dc_yolo_reader *reader);

bool dc_is_yolo_text(const char *path, const char *text);
/* The first line that is neither blank nor a comment. */
const char *dc_yolo_first_line(const char *text);
/* The path with "labels" for the last folder named for images; false if it has no such folder. */
bool dc_yolo_mirror(const char *path, int length, char mirrored[DC_PATH_SIZE]);

#endif
