/* RoIAlign between quantized layers. Where the maps have been rounded to bytes for another layer,
 * and its result is about to be, it goes from bytes to bytes. */
#include "autograd/plan/lowering.h"
#include "cvops/roi/roi_kernels.h"
#include "nn/conv/quantized/quantized.h"

/* The CPU's kernel works on copies in floats: the result, and then the maps. */
static size_t prepare(dc_launch *k) {
    int64_t count = k->count;
    for (int i = 0; i < DC_ATTRS_AS(dc_quantized_roi_attrs, k).roi.maps.levels; i++)
        count += dc_spec_count(k->in_spec[i]);
    return dc_is_gpu(k->device) ? 0 : sizeof(float) * count;
}

void dc_quantized_roi_align_cpu(const dc_launch *k) {
    const dc_quantized_roi_attrs *a = k->attrs;
    float *y = k->scratch, *map = y + k->count;
    dc_launch in_floats = *k;
    in_floats.attrs = &a->roi;
    in_floats.out[0] = y;
    in_floats.out_spec[0].dtype = DC_F32;
    for (int i = 0; i < a->roi.maps.levels; map += dc_spec_count(k->in_spec[i++])) {
        dc_bytes_to_floats(map, k->in[i], dc_spec_count(k->in_spec[i]),
                           (dc_quantization){a->format, a->factor[i]});
        in_floats.in[i] = map;
    }
    dc_roi_align_cpu(&in_floats);
#pragma omp parallel for
    for (int64_t i = 0; i < k->count; i++)
        ((uint8_t *)k->out[0])[i] = dc_byte_from_float(a->format, y[i]);
}

/* A node before `end` that rounds the map to the format, or NULL. */
static const dc_node *rounding_of(const dc_lowering *l, const dc_tensor *map, int end,
                                  dc_byte_format format) {
    for (int at = -1; (at = dc_next_reader(l, map, at)) >= 0 && at < end;) {
        const dc_quantization *q = dc_quantization_by(l->nodes[at]);
        if (q && q->format == format && dc_can_move_read(l, map, at, end)) return l->nodes[at];
    }
    return NULL;
}

static bool take_bytes(dc_lowering *l, int at) {
    static const dc_op op = {
        .name = "quantized_roi_align", DC_KERNELS(dc_quantized_roi_align), .prepare = prepare};
    dc_node node = *l->nodes[at];
    const int next = node.op->cpu == dc_roi_align_cpu ? dc_only_reader(l, node.out[0]) : -1;
    const dc_quantization *y = next < 0 ? NULL : dc_quantization_by(l->nodes[next]);
    if (!y) return false;
    dc_quantized_roi_attrs a = {DC_ATTRS_AS(dc_roi_attrs, &node), .format = y->format};
    for (int i = 0; i < a.roi.maps.levels; i++) {
        const dc_node *rounding = rounding_of(l, node.in[i], at, y->format);
        if (!rounding) return false;
        node.in[i] = rounding->out[0];
        a.factor[i] = dc_quantization_by(rounding)->scale / y->scale;
    }
    node.op = &op;
    node.attrs = dc_lowering_attrs(l, DC_ATTRS(a));
    *l->nodes[at] = node;
    dc_absorb_node(l, at, next);
    return true;
}

bool dc_roi_align_lower(dc_lowering *l) {
    bool took = false;
    for (int at = 0; at < l->count; at++) took |= take_bytes(l, at);
    return took;
}
