#include "nn/conv/absorb.h"

#include "autograd/ops/ops.h"
#include "nn/conv/conv_kernels.h"
#include "nn/norm/norm.h"

/* Unless all are weights, folding would have to be done for each run. */
static bool fold(dc_tape *t, dc_tensors *in, const dc_node *norm) {
    dc_tensor **weight = &in->items[DC_PRODUCT_SECOND], **bias = &in->items[DC_PRODUCT_BIAS];
    const dc_spec spec = (*weight)->spec;
    if (dc_spec_columns(norm->out[0]->spec) != spec.dim[0] || !dc_is_of_weights(*weight) ||
        (*bias && !dc_is_of_weights(*bias)))
        return false;
    dc_tensor *scale, *shift;
    if (!dc_norm_as_affine(t, norm, &scale, &shift)) return false;
    *bias = dc_cast(t, *bias ? dc_add_product(t, shift, *bias, scale) : shift, spec.dtype);
    scale = dc_reshape(t, scale, DC_SHAPE(-1, 1, 1, 1));
    *weight = dc_cast(t, dc_mul(t, *weight, scale), spec.dtype);
    return true;
}

dc_tensor *dc_conv_absorb(dc_tape *t, const dc_node *node, const dc_node *next) {
    dc_conv_problem p = DC_ATTRS_AS(dc_conv_problem, node);
    const dc_spec y = node->out[0]->spec;
    dc_tensors in = {.count = node->in_count};
    memcpy(in.items, node->in, sizeof in.items);
    if (p.relu || y.dtype != in.items[DC_PRODUCT_FIRST]->spec.dtype) return NULL;
    dc_tensor *addend = dc_addend_in(next, node->out[0]);
    if (dc_is_relu(next)) {
        p.relu = true;
    } else if (!p.has_addend && addend && addend->spec.dtype == y.dtype) {
        in.items[DC_PRODUCT_ADDEND] = dc_reshape_to(t, addend, y);
        p.has_addend = true;
    } else if (p.has_addend || !fold(t, &in, next)) {
        return NULL;
    }
    if (!in.items[DC_PRODUCT_BIAS])
        in.items[DC_PRODUCT_BIAS] = dc_full(t, DC_SPEC(y.dtype, p.out), 0);
    p.has_bias = true;
    return dc_record(t, node->op, y, in, DC_ATTRS(p));
}
