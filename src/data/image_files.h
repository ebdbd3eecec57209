/* The images that a command line names, and where pictures made from them may go. */
#ifndef DC_DATA_IMAGE_FILES_H
#define DC_DATA_IMAGE_FILES_H

#include "base/pool.h"

/* A zeroed list is empty. */
typedef struct {
    const char **paths;
    const char **names; /* the end of each path: from below the folder named, or the base name */
    int count;
    size_t path_capacity, name_capacity;
    dc_pool pool;
} dc_image_files;

/* Adds the images in and below a folder, sorted by name, or else the path itself, whether or not it
 * exists. Returns how many that is. */
int dc_image_files_add(dc_ctx *ctx, dc_image_files *files, const char *path);
void dc_image_files_release(dc_image_files *files);

/* A path in `folder` for each image, which the list owns; or NULL with an error, as when one would
 * be an input or the folder cannot be written. Each keeps its name, with .png for a type that is
 * neither JPEG nor PNG, and with "-2", "-3" and so on after a stem that is taken. */
const char **dc_image_files_place(dc_ctx *ctx, dc_image_files *files, const char *folder);

#endif
