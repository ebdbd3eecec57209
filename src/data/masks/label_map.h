/* A PNG whose pixels are numbers, of objects or of classes, rather than a picture. */
#ifndef DC_DATA_MASKS_LABEL_MAP_H
#define DC_DATA_MASKS_LABEL_MAP_H

#include <stdio.h>

#include "data/masks/mask.h"

enum { DC_MAX_MAP_PIXELS = 1 << 28, DC_MAX_MAP_VALUES = 10000, DC_VOC_VOID = 255 };

typedef struct {
    uint32_t value; /* an index into the palette, a grey level, or 0xRRGGBB */
    dc_mask mask;
} dc_region;

typedef struct {
    int width, height;
    bool is_colour;
    dc_region *regions; /* by ascending value */
    int count;
    size_t capacity;
} dc_label_map;

/* Fills a zeroed map with a region for each value but the background: 0, what is transparent, and
 * the outline that VOC draws around objects. Release it after an error too. */
dc_status dc_label_map_read(dc_ctx *ctx, const char *path, dc_label_map *map);
void dc_label_map_release(dc_label_map *map);

/* The colour, as 0xRRGGBB, of an index in VOC's palette. */
uint32_t dc_voc_colour(int index);
/* Writes [height,width] indices as a PNG with that palette. `name` stands for it in messages. */
void dc_label_map_put(dc_ctx *ctx, const char *name, FILE *stream, const uint8_t *indices,
                      int width, int height);

#endif
