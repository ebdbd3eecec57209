/* Filling the cache of named models. */
#ifndef DC_APPS_DOWNLOAD_H
#define DC_APPS_DOWNLOAD_H

#include "io/zoo/zoo.h"

/* Leaves the model's file in the cache with the right checksum, and downloads it unless it is so
 * already. Any number of processes may call it at once. It reports on standard error. */
dc_status cli_download(dc_ctx *ctx, const dc_zoo_model *model);

/* A dc_fetch_fn. */
static inline dc_status cli_fetch(dc_ctx *ctx, const char *name) {
    return cli_download(ctx, dc_zoo_find(name));
}

#endif
