#include "cvops/pyramid.h"

#include "autograd/ops/ops.h"

bool dc_expect_pyramid(dc_tape *t, const dc_op *op, dc_pyramid maps, int levels,
                       dc_pyramid_shape *shape) {
    if (!dc_expect(t, op, levels >= 1 && levels <= maps.count,
                   "cannot use %d levels of a pyramid that has %d", levels, maps.count))
        return false;
    const dc_device *device = dc_tape_device(t);
    dc_spec finest = maps.level[0]->spec;
    dc_dtype dtype = finest.dtype == DC_F32 ? DC_F32 : dc_feature_dtype(device);
    *shape = (dc_pyramid_shape){
        .levels = levels, .images = finest.dim[0], .channels = dc_spec_columns(finest)};
    dc_expect(t, op, shape->channels % device->channel_multiple == 0,
              "the maps have %d channels, which is not a multiple of %d", shape->channels,
              device->channel_multiple);
    for (int level = 0; level < levels; level++) {
        const dc_tensor *map = maps.level[level];
        int rows = map->spec.dim[1], columns = map->spec.dim[2];
        dc_expect_spec(t, op, map, DC_SPEC(dtype, shape->images, rows, columns, shape->channels));
        shape->rows[level] = rows;
        shape->columns[level] = columns;
        shape->first_row[level + 1] = shape->first_row[level] + rows;
        shape->needs_grad[level] = map->needs_grad;
    }
    return dc_tape_ok(t);
}

dc_tensors dc_pyramid_inputs(dc_pyramid maps, int levels, dc_tensors others) {
    dc_tensors in = {.count = DC_MAX_LEVELS + others.count};
    for (int i = 0; i < levels; i++) in.items[i] = maps.level[i];
    for (int i = 0; i < others.count; i++) in.items[DC_MAX_LEVELS + i] = others.items[i];
    return in;
}

void dc_record_pyramid_grad(dc_tape *t, const dc_op *op, const dc_node *node, bool scatters,
                            dc_tensors others, dc_attrs attrs) {
    dc_pyramid maps = {0}, so_far = {0};
    dc_specs out = {0};
    for (int level = 0; level < DC_MAX_LEVELS; level++) {
        dc_tensor *map = node->in[level];
        if (!map || !map->needs_grad) continue;
        maps.level[maps.count++] = map;
        so_far.level[so_far.count++] = scatters ? dc_take_grad_or_zeros(t, map) : dc_take_grad(map);
        out.items[out.count++] = map->spec;
    }
    const dc_node *grad =
        dc_record_many(t, op, out, dc_pyramid_inputs(so_far, so_far.count, others), attrs);
    for (int i = 0; i < maps.count; i++) dc_add_grad(t, maps.level[i], grad->out[i]);
}
