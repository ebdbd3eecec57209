/* One engine serves every op whose output values each come from one value of each input: it applies
 * a formula to operands of any type that lie at any strides. So it also broadcasts, converts,
 * permutes and slices. */
#ifndef DC_AUTOGRAD_OPS_POINTWISE_KERNELS_H
#define DC_AUTOGRAD_OPS_POINTWISE_KERNELS_H

#include "autograd/ops/values.h"

DC_HOST_DEVICE float dc_logistic(float x) {
    return 1 / (1 + expf(-x));
}

DC_HOST_DEVICE float dc_normal_below(float x) {
    return 0.5f * erfcf(-x * 0.70710678f);
}

DC_HOST_DEVICE float dc_sign_of(float x) {
    return (float)((x > 0) - (x < 0));
}

/* These three keep NaN. */
DC_HOST_DEVICE float dc_greater_of(float a, float b) {
    return a > b || isnan(a) ? a : b;
}

DC_HOST_DEVICE float dc_lesser_of(float a, float b) {
    return a < b || isnan(a) ? a : b;
}

DC_HOST_DEVICE float dc_between(float x, float low, float high) {
    return dc_lesser_of(dc_greater_of(x, low), high);
}

DC_HOST_DEVICE float dc_smooth_distance(float d, float beta) {
    return fabsf(d) < beta ? 0.5f * d * d / beta : fabsf(d) - 0.5f * beta;
}

/* Each formula is of the inputs a, b and c and the parameters p and q. A gradient's last input is
 * dy. On a GPU the heavy ones have a kernel of their own, which takes more registers. */
/* clang-format off */
#define DC_LIGHT_FORMULAS(X)                                                                       \
    X(DC_FILL, p)                                                                                  \
    X(DC_COPY, a)                                                                                  \
    X(DC_ADD, a + b)                                                                               \
    X(DC_SUB, a - b)                                                                               \
    X(DC_MUL, a * b)                                                                               \
    X(DC_ADD_PRODUCT, a + b * c)                                                                   \
    X(DC_TIMES, p * a)                                                                             \
    X(DC_NEG, -a)                                                                                  \
    X(DC_ABS, fabsf(a))                                                                            \
    X(DC_ABS_GRAD, b * dc_sign_of(a))                                                              \
    X(DC_FLOOR, floorf(a))                                                                         \
    X(DC_MAXIMUM, dc_greater_of(a, b))                                                             \
    X(DC_MINIMUM, dc_lesser_of(a, b))                                                              \
    X(DC_MAXIMUM_GRAD, a < b ? 0 : a == b ? 0.5f * c : c)                                          \
    X(DC_CLAMP, dc_between(a, p, q))                                                               \
    X(DC_CLAMP_GRAD, a >= p && a <= q ? b : 0)                                                     \
    X(DC_RELU, a < 0 ? 0 : a)                                                                      \
    X(DC_RELU_GRAD, a <= 0 ? 0 : b)                                                                \
    X(DC_RELU6_GRAD, a <= p || a >= q ? 0 : b)                                                     \
    X(DC_LEAKY_RELU, a > 0 ? a : p * a)                                                            \
    X(DC_LEAKY_RELU_GRAD, a > 0 ? b : p * b)                                                       \
    X(DC_HARDSIGMOID, dc_between(a + 3, 0, 6) * (1.0f / 6))                                        \
    X(DC_HARDSIGMOID_GRAD, a > -3 && a < 3 ? b * (1.0f / 6) : 0)                                   \
    X(DC_HARDSWISH, a * (dc_between(a + 3, 0, 6) * (1.0f / 6)))                                    \
    X(DC_HARDSWISH_GRAD, a <= -3 ? 0 : a < 3 ? b * (a * (1.0f / 3) + 0.5f) : b)                    \
    X(DC_EQ, a == b)                                                                               \
    X(DC_NE, a != b)                                                                               \
    X(DC_LT, a < b)                                                                                \
    X(DC_LE, a <= b)                                                                               \
    X(DC_GT, a > b)                                                                                \
    X(DC_GE, a >= b)                                                                               \
    X(DC_AND, a != 0 && b != 0)                                                                    \
    X(DC_OR, a != 0 || b != 0)                                                                     \
    X(DC_NOT, a == 0)                                                                              \
    X(DC_WHERE, a != 0 ? b : c)                                                                    \
    X(DC_KEEP_IF, a != 0 ? b : 0)                                                                  \
    X(DC_KEEP_UNLESS, a != 0 ? 0 : b)                                                              \
    X(DC_SQUARED_ERROR, (a - b) * (a - b))                                                         \
    X(DC_SQUARED_ERROR_GRAD, 2 * (a - b) * c)                                                      \
    X(DC_NEG_MUL, -a * b)

#define DC_HEAVY_FORMULAS(X)                                                                       \
    X(DC_DIV, a / b)                                                                               \
    X(DC_DIVISOR_GRAD, -c * (a / b / b))                                                           \
    X(DC_POW, p == 2 ? a * a : powf(a, p))                                                         \
    X(DC_POW_GRAD, p == 0 ? 0 : b * p * (p == 2 ? a : powf(a, p - 1)))                             \
    X(DC_SQRT, sqrtf(a))                                                                           \
    X(DC_SQRT_GRAD, b / (2 * sqrtf(a)))                                                            \
    X(DC_EXP, expf(a))                                                                             \
    X(DC_EXP_GRAD, b * expf(a))                                                                    \
    X(DC_LOG, logf(a))                                                                             \
    X(DC_LOG_GRAD, b / a)                                                                          \
    X(DC_SIN, sinf(a))                                                                             \
    X(DC_SIN_GRAD, b * cosf(a))                                                                    \
    X(DC_COS, cosf(a))                                                                             \
    X(DC_COS_GRAD, -b * sinf(a))                                                                   \
    X(DC_SIGMOID, dc_logistic(a))                                                                  \
    X(DC_SIGMOID_GRAD, b * dc_logistic(a) * dc_logistic(-a))                                       \
    X(DC_TANH, tanhf(a))                                                                           \
    X(DC_TANH_GRAD, b * (1 - tanhf(a) * tanhf(a)))                                                 \
    X(DC_GELU, a * dc_normal_below(a))                                                             \
    X(DC_GELU_GRAD, b * (dc_normal_below(a) + a * 0.39894228f * expf(-0.5f * a * a)))              \
    X(DC_SILU, a * dc_logistic(a))                                                                 \
    X(DC_SILU_GRAD, b * dc_logistic(a) * (1 + a * dc_logistic(-a)))                                \
    X(DC_SMOOTH_L1, dc_smooth_distance(a - b, p))                                                  \
    X(DC_SMOOTH_L1_GRAD, c * (fabsf(a - b) < p ? (a - b) / p : dc_sign_of(a - b)))                 \
    X(DC_BCE, dc_greater_of(a, 0) - a * b + log1pf(expf(-fabsf(a))))                               \
    X(DC_BCE_GRAD, c * (dc_logistic(a) - b))

#define DC_FORMULA_NAME(name, expression) name,
typedef enum {
    DC_LIGHT_FORMULAS(DC_FORMULA_NAME)
    DC_FIRST_HEAVY_FORMULA,
    DC_HEAVY_FORMULAS(DC_FORMULA_NAME)
    DC_FLOOR_DIVIDE, /* these two are of integers alone */
    DC_REMAINDER
} dc_formula;
/* clang-format on */

/* Where every operand is int32. Sums and products wrap around, and dividing by 0 gives 0. */
DC_HOST_DEVICE int32_t dc_integer_formula(dc_formula formula, int64_t a, int64_t b, int64_t c,
                                          int64_t p, int64_t q) {
    int64_t y = a;
    switch (formula) {
    case DC_FILL: y = p; break;
    case DC_ADD: y = a + b; break;
    case DC_SUB: y = a - b; break;
    case DC_MUL: y = a * b; break;
    case DC_NEG: y = -a; break;
    case DC_ABS: y = a < 0 ? -a : a; break;
    case DC_MAXIMUM: y = DC_MAX(a, b); break;
    case DC_MINIMUM: y = DC_MIN(a, b); break;
    case DC_CLAMP: y = DC_MIN(DC_MAX(a, p), q); break;
    case DC_RELU: y = DC_MAX(a, 0); break;
    case DC_EQ: y = a == b; break;
    case DC_NE: y = a != b; break;
    case DC_LT: y = a < b; break;
    case DC_LE: y = a <= b; break;
    case DC_GT: y = a > b; break;
    case DC_GE: y = a >= b; break;
    case DC_AND: y = a && b; break;
    case DC_OR: y = a || b; break;
    case DC_NOT: y = !a; break;
    case DC_WHERE: y = a ? b : c; break;
    case DC_FLOOR_DIVIDE: y = b ? (a - (a % b + b) % b) / b : 0; break;
    case DC_REMAINDER: y = b ? (a % b + b) % b : 0; break;
    default: break; /* a copy, or the floor */
    }
    return (int32_t)y;
}

enum { DC_POINTWISE_INPUTS = 3 };

/* Strides count values, and one of 0 broadcasts. */
typedef struct {
    void *data;
    dc_dtype dtype;
    int stride[DC_MAX_RANK];
} dc_strided;

typedef struct {
    dc_formula formula;
    double parameter[2];
    int rank, dim[DC_MAX_RANK], in_count;
    dc_strided out, in[DC_POINTWISE_INPUTS];
} dc_pointwise_job;

/* A job as the kernels take it. Its axes come last first, and are as few as the strides allow. */
typedef struct {
    dc_formula formula;
    bool is_integer;
    float p, q;
    int32_t integer_p, integer_q;
    int rank, dim[DC_MAX_RANK], count, in_count;
    dc_strided out, in[DC_POINTWISE_INPUTS];
} dc_pointwise_loop;

DC_BEGIN_C

/* A dense tensor, as seen from a job of `rank` axes whose last ones are the tensor's. */
dc_strided dc_strided_of(const void *data, dc_spec spec, int rank);
/* Moves the operand's start along an axis. */
void dc_strided_advance(dc_strided *x, int axis, int steps);
/* A job over the shape of `over`, as yet without operands. */
dc_pointwise_job dc_pointwise_job_over(dc_formula formula, dc_spec over);

/* For a launcher: queues the job on its device. */
void dc_pointwise_run(const dc_launch *k, const dc_pointwise_job *job);
void dc_pointwise_loop_cuda(const dc_launch *k, const dc_pointwise_loop *loop);

DC_END_C
#endif
