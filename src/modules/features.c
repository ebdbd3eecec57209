#include "modules/features.h"

#include "autograd/ops/ops.h"

dc_tensor *dc_to_features(dc_tape *t, dc_tensor *x) {
    if (x->features) return x->features;
    const dc_device *device = dc_tape_device(t);
    dc_spec spec = dc_spec_as(x->spec, dc_feature_dtype(device));
    spec.dim[spec.rank - 1] = DC_ROUND_UP(dc_spec_columns(spec), device->channel_multiple);
    return dc_rearrange(t, x, NULL, spec);
}

dc_tensor *dc_from_features(dc_tape *t, dc_tensor *map, int channels) {
    dc_spec spec = dc_spec_as(map->spec, DC_F32);
    spec.dim[spec.rank - 1] = channels;
    return dc_rearrange(t, map, NULL, spec);
}

dc_tensor *dc_stand_for_features(dc_tape *t, dc_tensor *map, int channels) {
    dc_tensor *x = dc_from_features(t, map, channels);
    if (dc_tape_ok(t)) x->features = map;
    return x;
}
