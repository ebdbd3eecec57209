/* Plugins are shared objects that are loaded only when they are needed, so that the programs start
 * quickly, and start at all where a plugin's libraries are missing. */
#ifndef DC_BASE_OS_PLUGIN_H
#define DC_BASE_OS_PLUGIN_H

#include "base/os/file.h"
#include "base/os/library.h"

/* Looks for the file `name` where a build folder and an installation have it. */
bool dc_plugin_find(dc_ctx *ctx, const char *name, char path[DC_PATH_SIZE]);

#endif
