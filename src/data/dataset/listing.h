/* The XML or image files in and below a folder, found by name whatever their extensions. */
#ifndef DC_DATA_DATASET_LISTING_H
#define DC_DATA_DATASET_LISTING_H

#include "base/pool.h"
#include "data/dataset/id.h"
#include "data/dataset/walk.h"

typedef enum { DC_FILE_OTHER, DC_FILE_XML, DC_FILE_IMAGE } dc_file_kind;

/* By extension, in any case. */
dc_file_kind dc_file_kind_of(const char *name);
bool dc_has_extension(const char *name, const char *extension);

/* A zeroed listing is empty. */
typedef struct {
    const char **names; /* relative to the folder, in the order of their stems */
    int count;
    bool is_nested;                 /* some are in subfolders */
    dc_id_entry *by_path, *by_base; /* names without their extensions, and indices */
    size_t capacity;
    dc_pool pool;
} dc_listing;

/* Lists the files that dc_walk finds, each folder's once. */
void dc_listing_read(dc_ctx *ctx, dc_listing *listing, const char *folder, dc_file_kind kind,
                     int depth);
void dc_listing_release(dc_listing *listing);

/* Indices into the names, or -1. The rival is a second file that fits as well. */
typedef struct {
    int index, rival;
} dc_listing_match;

/* The file whose name differs from `name` in extensions alone. For "a.jpg" the best is a.jpg.xml,
 * then a.jpg, then a.xml, then a.png.xml. */
dc_listing_match dc_listing_find(const dc_listing *listing, const char *name);
/* The same in any folder, for the base name of `name`. */
dc_listing_match dc_listing_find_base(const dc_listing *listing, const char *name);

/* Whether a file of this kind lies directly in the folder. */
bool dc_holds(const char *folder, dc_file_kind kind);
/* Whether the folder has the image `name`, as it stands or with an image's extension added. */
bool dc_has_image(const char *folder, const char *name);

/* Turns the backslashes of a Windows path into slashes. */
void dc_fix_slashes(char *path);
/* A copy of the name less its extension. One that is neither XML's nor an image's stays. */
const char *dc_file_stem(dc_ctx *ctx, dc_pool *pool, const char *name);
/* A copy whose base name is the folder's own. */
const char *dc_without_end_slashes(dc_ctx *ctx, dc_pool *pool, const char *path);
/* The folder that holds a file or a folder, worked out from the path's text. */
const char *dc_parent_folder(dc_ctx *ctx, dc_pool *pool, const char *path);

/* The deepest folder with which the texts of both paths begin; "" if there is none. */
const char *dc_shared_folder(dc_ctx *ctx, dc_pool *pool, const char *a, const char *b);

/* The images that a command line names, and where pictures made from them may go. */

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

/* A path in `folder` for each image's name, which the pool owns; or NULL with an error, as when one
 * would be an input or the folder cannot be written. Each keeps its name, with .png for a type that
 * is neither JPEG nor PNG, and with "-2", "-3" and so on after a stem that is taken. */
const char **dc_picture_paths(dc_ctx *ctx, dc_pool *pool, const char *const *names, int count,
                              const char *folder);
/* The same for videos, from names without their extensions. Each is an .mp4. */
const char **dc_video_paths(dc_ctx *ctx, dc_pool *pool, const char *const *stems, int count,
                            const char *folder);

#endif
