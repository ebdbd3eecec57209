#include "fuzz.h"

#include <stdlib.h>

#include "data/masks/label_map.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    dc_label_map map = {0};
    if (dc_label_map_read(ctx, fuzz_write("mask.png", bytes, size), &map) == DC_OK) {
        int64_t area = 0;
        for (int i = 0; i < map.count; i++) area += dc_mask_area(&map.regions[i].mask);
        if (area > (int64_t)map.width * map.height) abort();
    }
    dc_label_map_release(&map);
}
