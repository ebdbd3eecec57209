/* Copies values of any type, at any strides, into a dense tensor. */
#ifndef DC_AUTOGRAD_CONVERT_KERNELS_H
#define DC_AUTOGRAD_CONVERT_KERNELS_H

#include <detc/device_memory.h>

#include "autograd/core/each.h"
#include "autograd/ops/values.h"

typedef struct {
    dc_value_type from;
    dc_spec to;
    int64_t stride[DC_MAX_RANK];
} dc_conversion;

DC_HOST_DEVICE int64_t dc_load_integer(const void *values, dc_value_type type, int64_t i) {
    if (type == DC_VALUES_U8) return ((const uint8_t *)values)[i];
    return type == DC_VALUES_I32 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i];
}

DC_HOST_DEVICE void dc_convert_values_at(const dc_operands *o, const dc_conversion *c, int i) {
    int64_t from = 0;
    for (int axis = c->to.rank - 1, rest = i; axis >= 0; rest /= c->to.dim[axis--])
        from += rest % c->to.dim[axis] * c->stride[axis];
    if (c->from < DC_VALUES_I32 || c->from == DC_VALUES_F64) {
        const float value = c->from == DC_VALUES_F64
                                ? (float)((const double *)o->in[0])[from]
                                : dc_load_float(o->in[0], (dc_dtype)c->from, from);
        dc_store_value(o->out[0], c->to.dtype, i, value);
        return;
    }
    const int64_t value = dc_load_integer(o->in[0], c->from, from);
    if (c->to.dtype == DC_I32)
        ((int32_t *)o->out[0])[i] = (int32_t)DC_MIN(DC_MAX(value, INT32_MIN), INT32_MAX);
    else
        dc_store_float(o->out[0], c->to.dtype, i, (float)value);
}

DC_DECLARE_KERNELS(dc_convert_values);

#endif
