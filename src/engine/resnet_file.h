/* Telling which ResNet a weight file holds. */
#ifndef DC_ENGINE_RESNET_FILE_H
#define DC_ENGINE_RESNET_FILE_H

#include "base/context.h"

/* The keys of model.backbone that build it. A number is 0 where the type's default serves. */
typedef struct {
    const char *type;
    int base_channels, groups, base_width;
} dc_resnet_keys;

/* The type is NULL, with an error that gives the reason, unless we can build the file's ResNet. */
dc_resnet_keys dc_resnet_in_file(dc_ctx *ctx, const char *path);

#endif
