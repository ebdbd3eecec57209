/* Visiting every folder below one, through links too, and looking into the files there. */
#ifndef DC_DATA_DATASET_WALK_H
#define DC_DATA_DATASET_WALK_H

#include <limits.h>

#include "base/context.h"

enum { DC_ANY_DEPTH = INT_MAX };
#define DC_MAX_SOURCE_BYTES ((size_t)8 << 30) /* of a JSON file or a split list */

typedef struct {
    const char *path;
    const char *inner;  /* the end of the path, below the root; "" for the root */
    const char **files; /* sorted names of what is neither hidden nor a folder */
    int file_count, depth;
    bool is_repeat; /* a link has led to a folder that was visited under another path */
} dc_walked_folder;

/* Returns whether to visit the folders inside this one. The strings last only for the call. */
typedef bool dc_walk_fn(void *user, const dc_walked_folder *folder);

/* Visits the root and the folders that are not hidden, down to `depth` below it. Links come after
 * all real folders, and each is followed once, unless it leads back up. What cannot be opened below
 * the root gets a note. A missing root is no error. */
void dc_walk(dc_ctx *ctx, const char *root, int depth, dc_walk_fn *visit, void *user);

/* The text of a file that may be labels, for free(); or NULL. It gives no error but for memory, so
 * that one file cannot hide the others, and leaves a wrong encoding to the reader. A look does not
 * make the file an input, since it may be one that this command wrote before. */
char *dc_peek(dc_ctx *ctx, const char *path);

#endif
