#include "cvops/roi/roi.h"

#include "cvops/pyramid.h"
#include "cvops/roi/patches_kernels.h"

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op op = {.name = "gather_patches_grad",
                             DC_KERNELS(dc_gather_patches_grad),
                             .carries = DC_MAX_LEVELS};
    const dc_patch_attrs *a = node->attrs;
    dc_record_pyramid_grad(t, &op, node, true, DC_INPUTS(node->out[1], dy), DC_ATTRS(a->shape));
}

dc_tensor *dc_gather_patches(dc_tape *t, dc_pyramid maps, const dc_anchor_grid *grid,
                             dc_samples samples, int size) {
    static const dc_op op = {
        .name = "gather_patches", DC_KERNELS(dc_gather_patches), .backward = backward};
    dc_patch_attrs a = {{.slots = samples.index->spec.dim[1], .size = size}, *grid};
    dc_pyramid_shape *shape = &a.shape.maps;
    if (!dc_expect_pyramid(t, &op, maps, grid->levels, shape)) return dc_placeholder(t);
    for (int level = 0; level < grid->levels; level++)
        dc_expect_spec(t, &op, maps.level[level],
                       DC_SPEC(maps.level[0]->spec.dtype, shape->images, grid->rows[level],
                               grid->columns[level], shape->channels));
    dc_expect(t, &op, size > 0 && size % 2 == 1, "the size must be positive and odd, not %d", size);
    dc_expect_spec(t, &op, samples.index, DC_SPEC(DC_I32, shape->images, a.shape.slots));
    dc_expect_spec(t, &op, samples.boxes.count, DC_SPEC(DC_I32, shape->images));

    int count = shape->images * a.shape.slots;
    dc_specs out =
        DC_OUTPUTS(DC_SPEC(maps.level[0]->spec.dtype, count, size, size, shape->channels),
                   DC_SPEC(DC_U8, count, (int)sizeof(dc_patch_cell)));
    dc_tensors in =
        dc_pyramid_inputs(maps, grid->levels, DC_INPUTS(samples.index, samples.boxes.count));
    return dc_record_many(t, &op, out, in, DC_ATTRS(a))->out[0];
}

void dc_gather_patches_cpu(const dc_launch *k) {
    const dc_patch_attrs *a = k->attrs;
    const dc_pyramid_shape *maps = &a->shape.maps;
    int size = a->shape.size;
    float *y = k->out[0];
    dc_patch_cell *corners = k->out[1];
    for (int slot = 0; slot < maps->images * a->shape.slots; slot++) {
        corners[slot] =
            dc_patch_corner(a, k->in[DC_PATCH_IN_INDEX], k->in[DC_PATCH_IN_COUNT], slot);
        for (int nth = 0; nth < size * size; nth++, y += maps->channels) {
            dc_patch_cell cell = dc_patch_cell_at(corners[slot], size, nth);
            int offset = dc_patch_offset(maps, cell);
            if (offset < 0)
                memset(y, 0, maps->channels * sizeof *y);
            else
                memcpy(y, (const float *)k->in[cell.level] + offset, maps->channels * sizeof *y);
        }
    }
}

void dc_gather_patches_grad_cpu(const dc_launch *k) {
    const dc_patch_shape *shape = k->attrs;
    const dc_pyramid_shape *maps = &shape->maps;
    const dc_patch_cell *corners = k->in[DC_PATCH_IN_CORNERS];
    const float *dy = k->in[DC_PATCH_IN_DY];
    dc_map_grads grads = dc_map_grads_of(k, maps);
    for (int slot = 0; slot < maps->images * shape->slots; slot++)
        for (int nth = 0; nth < shape->size * shape->size; nth++, dy += maps->channels) {
            dc_patch_cell cell = dc_patch_cell_at(corners[slot], shape->size, nth);
            int offset = dc_patch_offset(maps, cell);
            if (offset < 0 || !grads.level[cell.level]) continue;
            float *dx = (float *)grads.level[cell.level] + offset;
            for (int c = 0; c < maps->channels; c++) dx[c] += dy[c];
        }
}
