/* Finding ImageNet weights on this machine, and telling which ResNet they are for. */
#ifndef DC_ENGINE_SETUP_BACKBONE_FILE_H
#define DC_ENGINE_SETUP_BACKBONE_FILE_H

#include "base/context.h"
#include "base/os/file.h"

#define DC_USUAL_BACKBONE "resnet50.tv_in1k"

/* Looks where people and tools keep a ResNet-50. If there is none, it gives false, and the path in
 * our cache that DC_USUAL_BACKBONE will have once it is fetched. */
bool dc_backbone_find(dc_ctx *ctx, char path[DC_PATH_SIZE]);
/* As "resnet50"; NULL with an error for a file that holds no ResNet that we build. */
const char *dc_backbone_type(dc_ctx *ctx, const char *path);

/* resnet_file.c */

/* The keys of model.backbone that build it. A number is 0 where the type's default serves. */
typedef struct {
    const char *type;
    int base_channels, groups, base_width;
} dc_resnet_keys;

/* The type is NULL, with an error that gives the reason, unless we can build the file's ResNet. */
dc_resnet_keys dc_resnet_in_file(dc_ctx *ctx, const char *path);

#endif
