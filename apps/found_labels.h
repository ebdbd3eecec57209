/* What `detc detect` has found, gathered as a data set and written as labels. */
#ifndef DC_APPS_FOUND_LABELS_H
#define DC_APPS_FOUND_LABELS_H

#include "data/writers/writers.h"
#include "findings.h"

/* A zeroed value is empty. */
typedef struct {
    dc_dataset set;
    size_t image_capacity, object_capacity;
} cli_labels;

/* Adds an image, even if nothing was found in it. It borrows `path`, and `name`, which is the
 * image's place in the folder of labels. */
void cli_labels_add(dc_ctx *ctx, cli_labels *labels, const char *path, const char *name,
                    const dc_image *image, const cli_findings *found);
/* Lists all of the detector's classes, whichever were found. */
dc_status cli_labels_write(dc_ctx *ctx, cli_labels *labels, const dc_detector *detector,
                           const dc_writer *writer, const char *folder);
void cli_labels_release(cli_labels *labels);

#endif
