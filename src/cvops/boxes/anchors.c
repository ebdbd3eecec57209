#include "cvops/boxes/anchors.h"

/* The order of the float operations is mmdetection's, so that IoUs tie where its do. */
static dc_box base_anchor(int stride, float scale, float ratio, double center_offset) {
    float stretch = sqrtf(ratio), center = (float)(center_offset * stride);
    float half_w = 0.5f * ((float)stride * (1 / stretch) * scale);
    float half_h = 0.5f * ((float)stride * stretch * scale);
    return (dc_box){center - half_w, center - half_h, center + half_w, center + half_h};
}

dc_anchor_grid dc_anchor_grid_of(const dc_anchor_options *options, dc_pyramid maps) {
    int scales = options->scale_count, shapes = scales * options->ratio_count;
    if (options->stride_count != maps.count || shapes < 1 || shapes > DC_MAX_ANCHOR_SHAPES)
        return (dc_anchor_grid){0};

    dc_anchor_grid grid = {.levels = maps.count, .shapes = shapes};
    for (int level = 0; level < grid.levels; level++) {
        grid.stride[level] = options->strides[level];
        grid.rows[level] = maps.level[level]->spec.dim[1];
        grid.columns[level] = maps.level[level]->spec.dim[2];
        grid.first[level + 1] = grid.first[level] + grid.rows[level] * grid.columns[level] * shapes;
        for (int shape = 0; shape < shapes; shape++)
            grid.base[level][shape] =
                base_anchor(grid.stride[level], options->scales[shape % scales],
                            options->ratios[shape / scales], options->center_offset);
    }
    return grid;
}
