/* Finding ImageNet weights on this machine, and telling which backbone a file holds. */
#ifndef DC_ENGINE_SETUP_BACKBONE_FILE_H
#define DC_ENGINE_SETUP_BACKBONE_FILE_H

#include "base/context.h"
#include "base/os/file.h"
#include "io/weight_file.h"

#define DC_USUAL_BACKBONE "resnet50.tv_in1k"

/* Looks where people and tools keep a ResNet-50. If there is none, it gives false, and the path in
 * our cache that DC_USUAL_BACKBONE will have once it is fetched. */
bool dc_backbone_find(dc_ctx *ctx, char path[DC_PATH_SIZE]);

/* resnet_file.c */

/* The keys of model.backbone that build it. A number is 0 where the type's default serves. */
typedef struct {
    const char *type;
    int base_channels, groups, base_width;
} dc_resnet_keys;

/* The type is NULL, with an error that gives the reason, unless we can build the file's ResNet. */
dc_resnet_keys dc_resnet_of(dc_ctx *ctx, const dc_weight_file *file, const char *path);
/* The same for a file that is not open. */
dc_resnet_keys dc_resnet_in_file(dc_ctx *ctx, const char *path);

/* dinov2_file.c */

/* As for a ResNet. */
typedef struct {
    const char *type;
    int embed_dims, num_heads, num_layers, position_grid;
} dc_dinov2_keys;

bool dc_is_dinov2(const char *type);
bool dc_holds_dinov2(const dc_weight_file *file);
/* For a file that does. Only loading it shows whether we can build its variant. */
dc_dinov2_keys dc_dinov2_of(const dc_weight_file *file);

#endif
