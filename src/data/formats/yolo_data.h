/* The files that describe a YOLO data set: data.yaml, darknet's obj.data, and lists of names. */
#ifndef DC_DATA_FORMATS_YOLO_DATA_H
#define DC_DATA_FORMATS_YOLO_DATA_H

#include "data/formats/folders.h"

enum { DC_MAX_DESCRIPTION_BYTES = 16 << 20 };

typedef struct {
    const char *file;   /* NULL if none gives names */
    const char **names; /* by number, with NULL for one that is skipped */
    int count;
} dc_class_list;

/* Its strings are in the pool that it was read with. */
typedef struct {
    const char *file, *folder;
    const char *root; /* the YAML's `path`, or NULL */
    dc_class_list classes;
    int keypoint_values; /* that follow a box on each line */
    struct {
        const char **paths; /* of folders of images and of lists, as they are written */
        int count;
    } splits[DC_SPLITS];
} dc_yolo_data;

bool dc_is_yaml(const char *path);
/* Whether a line of the text starts with this key of YAML's, or of obj.data's. */
bool dc_has_key(const char *text, const char *key);
/* Reads either kind, by the path's extension. */
dc_status dc_yolo_data_read(dc_ctx *ctx, dc_pool *pool, const char *path, const char *text,
                            dc_yolo_data *data);
/* The file or folder that a path in it stands for, or NULL. *is_moved tells that it was found only
 * without some of its folders, which may be another machine's. */
const char *dc_yolo_data_find(dc_ctx *ctx, dc_pool *pool, const dc_yolo_data *data,
                              const char *path, bool *is_moved);
/* The end of a path without its first folder; or NULL if that would lose the split's name. */
const char *dc_shorter_path(const char *path);

/* Takes the classes from any list of names that lies directly in the folder, such as classes.txt.
 * It fails if there are some already, and they differ. */
void dc_yolo_add_names(dc_ctx *ctx, dc_pool *pool, const char *folder, dc_yolo_data *data);
/* The same for the first folder that has one, from this one up to the data set's own. */
void dc_yolo_find_names(dc_ctx *ctx, dc_pool *pool, const char *folder, dc_yolo_data *data);

#endif
