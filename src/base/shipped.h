/* The files of configs/, compiled in, so that a config can build on one wherever detc runs. */
#ifndef DC_BASE_SHIPPED_H
#define DC_BASE_SHIPPED_H

#include <stdbool.h>

/* In place of a config's path, this and a name mean a shipped config. */
#define DC_SHIPPED_PREFIX "detc:"
bool dc_is_shipped(const char *path);

typedef struct {
    const char *name; /* the file's, less ".json" */
    const char *text;
} dc_shipped_config;

/* Ends with a NULL name. */
extern const dc_shipped_config dc_shipped_configs[];

#endif
