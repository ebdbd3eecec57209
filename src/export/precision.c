#include "export/precision.h"

#include <math.h>

#include "nn/conv/conv.h"
#include "nn/matmul/matmul_kernels.h"

static const float largest_half = 65504;

/* Those that paste masks come from no op of the model. */
static bool is_product(const dc_onnx_node *node) {
    return node->origin && dc_onnx_is(node, "Conv Gemm MatMul");
}

static bool passes_features(const dc_onnx_graph *g, const dc_onnx_node *node, int input) {
    if (dc_onnx_type_of(g, node->in[input]) != DC_ONNX_F32 || dc_onnx_is(node, "Sin Cos"))
        return false;
    return input == 0 || !dc_onnx_is(node, "RoiAlign MaxRoiPool GridSample");
}

/* By node: whether a product reads its value, at once or later. What only tells where to sample,
 * or becomes an index or a wave, is no feature: it is arithmetic on boxes. NULL after an error. */
static bool *find_features(dc_onnx_graph *g, dc_onnx_node **order) {
    bool *is_feature = order ? dc_pool_alloc(g->ctx, &g->pool, g->count, sizeof(bool)) : NULL;
    int count = 0;
    while (is_feature && order[count]) count++;
    while (count--) {
        const dc_onnx_node *node = order[count];
        for (int i = 0; i < node->in_count && (is_feature[node->id] || is_product(node)); i++)
            if (passes_features(g, node, i)) is_feature[dc_onnx_find(g, node->in[i])->id] = true;
    }
    return is_feature;
}

static bool is_float_constant(const dc_onnx_node *node) {
    return node && node->values && node->type == DC_ONNX_F32;
}

/* fp16 */

static bool fits_half(const dc_onnx_node *constant) {
    const float *x = constant->values;
    for (int64_t i = dc_onnx_count(constant) - 1; i >= 0; i--)
        if (isfinite(x[i]) && fabsf(x[i]) > largest_half) return false;
    return true;
}

/* Whether an op is safe in fp16, and has its inputs in that already. */
static bool may_follow(const dc_onnx_graph *g, const dc_onnx_node *node) {
    if (!dc_onnx_is(node, "Relu Max Sigmoid Erf HardSwish Clip Softmax Add Mul Div MaxPool "
                          "AveragePool Resize DepthToSpace Reshape Flatten Transpose Squeeze "
                          "Unsqueeze Expand Concat Slice Gather Pad"))
        return false;
    bool any = false;
    for (int i = 0; i < node->in_count; i++) {
        const dc_onnx_node *x = dc_onnx_find(g, node->in[i]);
        const dc_onnx_type type = dc_onnx_type_of(g, node->in[i]);
        if (type == DC_ONNX_F32 && !(is_float_constant(x) && fits_half(x))) return false;
        any |= type == DC_ONNX_F16;
    }
    return any;
}

static const char *half_constant(dc_onnx_graph *g, const dc_onnx_node *x) {
    if (!fits_half(x))
        dc_fail(g->ctx, DC_ERR_DATA,
                "a weight of the model is beyond %g, the largest number of fp16; export it in fp32",
                largest_half);
    const char *name = dc_onnx_constant(g, DC_ONNX_F16, x->rank, x->dim, NULL);
    const dc_onnx_node *y = dc_onnx_find(g, name);
    for (int64_t i = 0; y && i < dc_onnx_count(x); i++)
        ((uint16_t *)y->values)[i] = dc_f16_from_float(((const float *)x->values)[i]);
    return name;
}

/* The value in its other float type. `others` keeps each node's first output, once converted. */
static const char *converted(dc_onnx_graph *g, const char *value, const char **others) {
    const dc_onnx_node *x = dc_onnx_find(g, value);
    const dc_onnx_type other = x->type == DC_ONNX_F32 ? DC_ONNX_F16 : DC_ONNX_F32;
    if (strcmp(value, x->name) != 0) return dc_onnx_cast(g, value, other);
    if (!others[x->id])
        others[x->id] = x->values ? half_constant(g, x) : dc_onnx_cast(g, value, other);
    return others[x->id];
}

void dc_onnx_to_fp16(dc_onnx_graph *g) {
    dc_onnx_node **order = dc_onnx_needed(g);
    const bool *is_feature = find_features(g, order);
    const char **others = dc_pool_alloc(g->ctx, &g->pool, g->count, sizeof *others);
    for (; is_feature && dc_ok(g->ctx) && *order; order++) {
        dc_onnx_node *node = *order;
        const bool half = is_product(node) || (is_feature[node->id] && may_follow(g, node));
        const dc_onnx_type wrong = half ? DC_ONNX_F32 : DC_ONNX_F16;
        for (int i = 0; i < node->in_count && !dc_onnx_is(node, "Shape"); i++)
            if (dc_onnx_type_of(g, node->in[i]) == wrong)
                node->in[i] = converted(g, node->in[i], others);
        if (half) node->type = DC_ONNX_F16;
    }
}

/* int8 */

static const dc_node *producer_of(const dc_tape *t, const dc_tensor *x) {
    const dc_node *node;
    for (int i = 0; (node = dc_tape_node(t, i)); i++)
        if (node->out_count && node->out[0] == x) break;
    return node;
}

/* A weight may have been rearranged on its way, as a grouped or a transposed convolution's is. */
const dc_parameter *dc_quantized_weight(const dc_model *model, const dc_tape *t,
                                        const dc_node *node, const dc_tensor *images) {
    if (!dc_is_conv(node) || node->in[DC_PRODUCT_FIRST]->storage == images) return NULL;
    const dc_tensor *weight = node->in[DC_PRODUCT_SECOND];
    while (weight && !weight->buffer) {
        const dc_node *maker = producer_of(t, weight);
        weight = maker ? maker->in[0] : NULL;
    }
    const dc_parameters *all = &model->parameters;
    for (const dc_parameter *p = all->items; weight && p < all->items + all->count; p++)
        if (weight->buffer == &p->entry->values || weight->buffer == &p->entry->compute) return p;
    return NULL;
}

/* An x86 processor without VNNI multiplies unsigned bytes by the weights of two neighbouring input
 * channels, and adds the pair in 16 bits, which saturate. So the pair's sum must fit a byte too. */
static float magnitude(const float *values, int64_t i, int64_t input_stride, int inputs) {
    const bool is_second = i / input_stride % inputs % 2;
    return fmaxf(fabsf(values[i]), is_second ? fabsf(values[i] + values[i - input_stride]) : 0);
}

/* The output channels are the first axis and the input channels the second, or else the last two
 * axes are the inputs and the outputs. */
static const char *int8_weight(dc_onnx_graph *g, const dc_onnx_node *x, int axis) {
    const int channels = x->dim[axis], inputs = x->dim[axis ? axis - 1 : 1];
    const int64_t count = dc_onnx_count(x), run = axis ? 1 : count / channels;
    const int64_t input_stride = axis ? channels : run / inputs;
    const dc_onnx_node *y = dc_onnx_find(g, dc_onnx_constant(g, DC_ONNX_I8, x->rank, x->dim, NULL));
    const dc_onnx_node *s = dc_onnx_find(g, dc_onnx_constant(g, DC_ONNX_F32, 1, &channels, NULL));
    if (!y || !s) return "";
    const float *values = x->values;
    float *scales = s->values;
    for (int64_t i = 0; i < count; i++)
        scales[i / run % channels] =
            fmaxf(scales[i / run % channels], magnitude(values, i, input_stride, inputs));
    /* A runtime divides the bias by the scale, so that of a channel of zeros must not be tiny. */
    float largest = 0;
    for (int c = 0; c < channels; c++) largest = fmaxf(largest, scales[c]);
    for (int c = 0; c < channels; c++)
        scales[c] = fmaxf(scales[c], largest > 0 ? largest / 1024 : 1) / DC_INT8_MOST;
    for (int64_t i = 0; i < count; i++)
        ((int8_t *)y->values)[i] = (int8_t)rintf(values[i] / scales[i / run % channels]);
    return dc_onnx(g, "DequantizeLinear<axis=%d>(%s, %s, %s)", axis, y->name, s->name,
                   dc_onnx_constant(g, DC_ONNX_I8, 1, &channels, NULL));
}

static const char *int8_input(dc_onnx_graph *g, const char *x, dc_config *scales,
                              const char *name) {
    const char *scale = dc_onnx(g, "%a", dc_read_scale(scales, name));
    const char *zero = dc_onnx_constant(g, DC_ONNX_I8, 0, NULL, NULL);
    return dc_onnx(g, "DequantizeLinear(QuantizeLinear(%s, %s, %s), %s, %s)", x, scale, zero, scale,
                   zero);
}

void dc_onnx_to_int8(dc_onnx_graph *g, const dc_model *model, const dc_tape *t,
                     const dc_tensor *images, dc_config *scales) {
    dc_onnx_node **order = dc_onnx_needed(g);
    const bool *is_feature = find_features(g, order);
    const char **weights = dc_pool_alloc(g->ctx, &g->pool, g->count, sizeof *weights);
    for (; is_feature && dc_ok(g->ctx) && *order; order++) {
        dc_onnx_node *node = *order;
        if (!is_product(node) || !is_feature[node->id]) continue;
        const dc_onnx_node *weight = dc_onnx_find(g, node->in[1]);
        const dc_parameter *p = dc_quantized_weight(model, t, node->origin, images);
        const bool is_matmul = dc_onnx_is(node, "MatMul") && weight->rank >= 2;
        if (!is_float_constant(weight) || !(p ? dc_config_has(scales, p->name) : is_matmul))
            continue;
        if (!weights[weight->id])
            weights[weight->id] = int8_weight(g, weight, is_matmul ? weight->rank - 1 : 0);
        node->in[1] = weights[weight->id];
        if (p) node->in[0] = int8_input(g, node->in[0], scales, p->name);
    }
}
