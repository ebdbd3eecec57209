#ifndef DC_AUTOGRAD_POINTWISE_KERNELS_H
#define DC_AUTOGRAD_POINTWISE_KERNELS_H

#include <math.h>

#include "autograd/each.h"

typedef enum {
    /* Of two tensors. */
    DC_ADD,
    DC_SUB,
    DC_MUL,
    DC_DIV,
    DC_EQUAL,
    /* Of one tensor and a parameter. */
    DC_TIMES,
    DC_POW,
    DC_LEAKY_RELU,
    /* Of one tensor. */
    DC_SQRT,
    DC_EXP,
    DC_LOG,
    DC_ABS,
    DC_RELU,
    DC_SIGMOID,
    DC_TANH,
    DC_GELU,
    DC_SILU
} dc_formula;

/* The output's axes come last first, and neighbours that both inputs walk alike are merged. A
 * stride of 0 broadcasts. */
typedef struct {
    dc_formula formula;
    bool is_grad; /* of a formula of one tensor: the inputs are x and dy */
    float parameter;
    int rank, dim[DC_MAX_RANK], stride[2][DC_MAX_RANK];
} dc_pointwise_attrs;

DC_HOST_DEVICE float dc_logistic(float x) {
    return 1 / (1 + expf(-x));
}

DC_HOST_DEVICE float dc_normal_below(float x) {
    return 0.5f * erfcf(-x * 0.70710678f);
}

DC_HOST_DEVICE float dc_formula_value(dc_formula f, float p, float x, float other) {
    switch (f) {
    case DC_ADD: return x + other;
    case DC_SUB: return x - other;
    case DC_MUL: return x * other;
    case DC_DIV: return x / other;
    case DC_EQUAL: return x == other ? 1.0f : 0.0f;
    case DC_TIMES: return p * x;
    case DC_POW: return p == 2 ? x * x : powf(x, p);
    case DC_LEAKY_RELU: return x > 0 ? x : p * x;
    case DC_SQRT: return sqrtf(x);
    case DC_EXP: return expf(x);
    case DC_LOG: return logf(x);
    case DC_ABS: return fabsf(x);
    case DC_RELU: return x < 0 ? 0 : x;
    case DC_SIGMOID: return dc_logistic(x);
    case DC_TANH: return tanhf(x);
    case DC_GELU: return x * dc_normal_below(x);
    default: return x * dc_logistic(x);
    }
}

DC_HOST_DEVICE float dc_formula_grad(dc_formula f, float p, float x, float dy) {
    switch (f) {
    case DC_TIMES: return dy * p;
    case DC_POW: return p == 0 ? 0 : dy * p * (p == 2 ? x : powf(x, p - 1));
    case DC_LEAKY_RELU: return x > 0 ? dy : dy * p;
    case DC_SQRT: return dy / (2 * sqrtf(x));
    case DC_EXP: return dy * expf(x);
    case DC_LOG: return dy / x;
    case DC_ABS: return dy * (float)((x > 0) - (x < 0));
    case DC_RELU: return x <= 0 ? 0 : dy;
    case DC_SIGMOID: return dy * dc_logistic(x) * dc_logistic(-x);
    case DC_TANH: return dy * (1 - tanhf(x) * tanhf(x));
    case DC_GELU: return dy * (dc_normal_below(x) + x * 0.39894228f * expf(-0.5f * x * x));
    default: return dy * dc_logistic(x) * (1 + x * dc_logistic(-x));
    }
}

DC_HOST_DEVICE float dc_formula_result(dc_formula f, bool is_grad, float p, float x, float other) {
    return is_grad ? dc_formula_grad(f, p, x, other) : dc_formula_value(f, p, x, other);
}

/* The inputs' values for value i of the output. A formula of one tensor gets that twice. */
typedef struct {
    const float *x, *other;
} dc_pointwise_inputs;

DC_HOST_DEVICE dc_pointwise_inputs dc_pointwise_locate(const dc_operands *o,
                                                       const dc_pointwise_attrs *a, int i) {
    dc_pointwise_inputs in = {dc_floats_in(o, 0),
                              o->in[1] ? dc_floats_in(o, 1) : dc_floats_in(o, 0)};
    for (int axis = 0; axis < a->rank; axis++) {
        int outer = axis + 1 < a->rank ? i / a->dim[axis] : 0, index = i - outer * a->dim[axis];
        in.x += index * a->stride[0][axis];
        in.other += index * a->stride[1][axis];
        i = outer;
    }
    return in;
}

DC_HOST_DEVICE void dc_pointwise_at(const dc_operands *o, const dc_pointwise_attrs *a, int i) {
    dc_pointwise_inputs in = dc_pointwise_locate(o, a, i);
    dc_floats_out(o, 0)[i] =
        dc_formula_result(a->formula, a->is_grad, a->parameter, *in.x, *in.other);
}

DC_DECLARE_KERNELS(dc_pointwise);

#endif
