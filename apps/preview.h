/* Pictures of what the network gets. */
#ifndef DC_APPS_PREVIEW_H
#define DC_APPS_PREVIEW_H

#include "data/augment/transform.h"
#include "data/dataset/dataset.h"

/* Writes each image into the folder, decoded and resized as for training but never flipped, with
 * its boxes drawn on it and any masks tinted. Those that training leaves out are dashed. A picture
 * has the name of its image, with "_" for each slash, and a number if that is taken. */
dc_status dc_preview_write(dc_ctx *ctx, const dc_dataset *set, dc_transform transform,
                           const char *folder);

#endif
