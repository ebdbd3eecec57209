#include "nn/conv/cudnn/graph.h"

typedef struct {
    dc_cudnn_graph graph;
    const dc_conv_problem *p;
    dc_cudnn_item operations[4];
    int operation_count;
    bool refused;
} builder;

static const cudnnDataType_t f32 = CUDNN_DATA_FLOAT;
static const float zero = 0, one = 1;

dc_cudnn_item dc_cudnn_make(cudnnBackendDescriptorType_t type,
                            const dc_cudnn_attribute *attributes) {
    dc_cudnn_item item;
    cudnnStatus_t status = cudnnBackendCreateDescriptor(type, &item);
    if (status != CUDNN_STATUS_SUCCESS) return NULL;
    for (const dc_cudnn_attribute *a = attributes; a->values && status == CUDNN_STATUS_SUCCESS; a++)
        status = cudnnBackendSetAttribute(item, a->name, a->type, a->count, a->values);
    if (status == CUDNN_STATUS_SUCCESS && cudnnBackendFinalize(item) == CUDNN_STATUS_SUCCESS)
        return item;
    cudnnBackendDestroyDescriptor(item);
    return NULL;
}

bool dc_cudnn_create_all(cudnnBackendDescriptorType_t type, dc_cudnn_item *items, int count) {
    int made = 0;
    while (made < count && cudnnBackendCreateDescriptor(type, &items[made]) == CUDNN_STATUS_SUCCESS)
        made++;
    if (made < count) dc_cudnn_destroy_all(items, made);
    return made == count;
}

void dc_cudnn_destroy_all(dc_cudnn_item *items, int count) {
    while (count--)
        if (items[count]) cudnnBackendDestroyDescriptor(items[count]);
}

int dc_cudnn_get(dc_cudnn_item item, cudnnBackendAttributeName_t name,
                 cudnnBackendAttributeType_t type, int most, void *values) {
    int64_t count = 0;
    cudnnStatus_t status = cudnnBackendGetAttribute(item, name, type, most, &count, values);
    return status == CUDNN_STATUS_SUCCESS ? (int)DC_MIN(count, most) : -1;
}

static dc_cudnn_item add_part(builder *b, cudnnBackendDescriptorType_t type,
                              const dc_cudnn_attribute *attributes) {
    dc_cudnn_item item = b->refused ? NULL : dc_cudnn_make(type, attributes);
    if (item) b->graph.parts[b->graph.part_count++] = item;
    b->refused = !item;
    return item;
}

/* cuDNN lists dimensions as N, C, H, W whatever the layout. Ids past the result's are virtual. */
static dc_cudnn_item tensor(builder *b, int64_t id, int dtype, int64_t n, int64_t h, int64_t w,
                            int64_t c) {
    const int64_t dims[] = {n, c, h, w}, strides[] = {h * w * c, 1, w * c, c}, alignment = 16;
    const cudnnDataType_t type = dc_cudnn_types[dtype];
    const bool is_virtual = id > DC_CUDNN_RESULT_ID;
    return add_part(b, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                    (dc_cudnn_attribute[]){
                        DC_CUDNN_VALUE(TENSOR_UNIQUE_ID, INT64, id),
                        DC_CUDNN_VALUE(TENSOR_DATA_TYPE, DATA_TYPE, type),
                        DC_CUDNN_VALUE(TENSOR_BYTE_ALIGNMENT, INT64, alignment),
                        DC_CUDNN_VALUE(TENSOR_IS_VIRTUAL, BOOLEAN, is_virtual),
                        {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, dims},
                        {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides},
                        {0},
                    });
}

static dc_cudnn_item like_x(builder *b, int id) {
    const dc_conv_problem *p = b->p;
    return tensor(b, id, p->dtype, p->images, p->height, p->width, p->in);
}

/* cuDNN tells the groups from its width. */
static dc_cudnn_item like_weight(builder *b, int id) {
    const dc_conv_problem *p = b->p;
    return tensor(b, id, p->dtype, p->out, p->kernel_height, p->kernel_width, p->in / p->groups);
}

static dc_cudnn_item like_y(builder *b, int id, int dtype) {
    const dc_conv_problem *p = b->p;
    return tensor(b, id, dtype, p->images, p->out_height, p->out_width, p->out);
}

/* What the next operation of a forward pass writes. */
static dc_cudnn_item next_y(builder *b, bool last) {
    return last ? like_y(b, DC_CUDNN_RESULT_ID, b->p->result_dtype)
                : like_y(b, DC_CUDNN_RESULT_ID + 1 + b->operation_count, DC_F32);
}

static dc_cudnn_item geometry(builder *b) {
    const int64_t axes = 2, pad[] = {b->p->pad, b->p->pad},
                  dilation[] = {b->p->dilation, b->p->dilation};
    const int64_t stride[] = {b->p->stride, b->p->stride};
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    return add_part(b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                    (dc_cudnn_attribute[]){
                        DC_CUDNN_VALUE(CONVOLUTION_COMP_TYPE, DATA_TYPE, f32),
                        DC_CUDNN_VALUE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, mode),
                        DC_CUDNN_VALUE(CONVOLUTION_SPATIAL_DIMS, INT64, axes),
                        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, pad},
                        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, pad},
                        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, dilation},
                        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, stride},
                        {0},
                    });
}

/* The three passes take the same six attributes under different names. */
#define CONVOLUTION(b, descriptor, pass, x_name, x, w_name, w, y_name, y, beta)                    \
    do {                                                                                           \
        dc_cudnn_item shape = geometry(b);                                                         \
        dc_cudnn_attribute attributes[] = {                                                        \
            DC_CUDNN_ITEM(OPERATION_CONVOLUTION_##pass##_##x_name, x),                             \
            DC_CUDNN_ITEM(OPERATION_CONVOLUTION_##pass##_##w_name, w),                             \
            DC_CUDNN_ITEM(OPERATION_CONVOLUTION_##pass##_##y_name, y),                             \
            DC_CUDNN_ITEM(OPERATION_CONVOLUTION_##pass##_CONV_DESC, shape),                        \
            DC_CUDNN_VALUE(OPERATION_CONVOLUTION_##pass##_ALPHA, FLOAT, one),                      \
            DC_CUDNN_VALUE(OPERATION_CONVOLUTION_##pass##_BETA, FLOAT, beta),                      \
            {0},                                                                                   \
        };                                                                                         \
        (b)->operations[(b)->operation_count++] = add_part(                                        \
            b, CUDNN_BACKEND_OPERATION_CONVOLUTION_##descriptor##_DESCRIPTOR, attributes);         \
    } while (0)

/* `other` is NULL for an operation on x alone. */
static dc_cudnn_item pointwise(builder *b, cudnnPointwiseMode_t mode, dc_cudnn_item x,
                               dc_cudnn_item other, bool last) {
    dc_cudnn_item y = next_y(b, last);
    dc_cudnn_item kind = add_part(b, CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
                                  (dc_cudnn_attribute[]){
                                      DC_CUDNN_VALUE(POINTWISE_MODE, POINTWISE_MODE, mode),
                                      DC_CUDNN_VALUE(POINTWISE_MATH_PREC, DATA_TYPE, f32),
                                      {0},
                                  });
    dc_cudnn_attribute attributes[] = {
        DC_CUDNN_ITEM(OPERATION_POINTWISE_PW_DESCRIPTOR, kind),
        DC_CUDNN_ITEM(OPERATION_POINTWISE_XDESC, x),
        DC_CUDNN_ITEM(OPERATION_POINTWISE_YDESC, y),
        DC_CUDNN_ITEM(OPERATION_POINTWISE_BDESC, other),
        {0},
    };
    if (!other) attributes[3].values = NULL;
    b->operations[b->operation_count++] =
        add_part(b, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, attributes);
    return y;
}

/* The precompiled engines know this order: convolution, residual, bias, ReLU. */
static void forward(builder *b, bool fused) {
    const dc_conv_problem *p = b->p;
    dc_cudnn_item x = like_x(b, DC_PRODUCT_FIRST + 1), w = like_weight(b, DC_PRODUCT_SECOND + 1);
    dc_cudnn_item y = next_y(b, !fused);
    CONVOLUTION(b, FORWARD, FORWARD, X, x, W, w, Y, y, zero);
    if (!fused) return;
    b->graph.reads_bias = true;
    b->graph.reads_addend = p->has_addend;
    if (p->has_addend)
        y = pointwise(b, CUDNN_POINTWISE_ADD, y, like_y(b, DC_PRODUCT_ADDEND + 1, p->dtype), false);
    dc_cudnn_item bias = tensor(b, DC_PRODUCT_BIAS + 1, p->result_dtype, 1, 1, 1, p->out);
    y = pointwise(b, CUDNN_POINTWISE_ADD, y, bias, !p->relu);
    if (p->relu) pointwise(b, CUDNN_POINTWISE_RELU_FWD, y, NULL, true);
}

/* The result already holds the addend, which beta keeps. */
static void gradient(builder *b) {
    const float beta = b->p->has_addend ? 1 : 0;
    dc_cudnn_item dy = like_y(b, DC_PRODUCT_FIRST + 1, b->p->dtype);
    if (b->p->pass == DC_CONV_INPUT_GRAD) {
        dc_cudnn_item dx = like_x(b, DC_CUDNN_RESULT_ID), w = like_weight(b, DC_PRODUCT_SECOND + 1);
        CONVOLUTION(b, BACKWARD_DATA, BWD_DATA, DX, dx, W, w, DY, dy, beta);
    } else {
        dc_cudnn_item x = like_x(b, DC_PRODUCT_SECOND + 1), dw = like_weight(b, DC_CUDNN_RESULT_ID);
        CONVOLUTION(b, BACKWARD_FILTER, BWD_FILTER, X, x, DW, dw, DY, dy, beta);
    }
}

dc_cudnn_graph dc_cudnn_graph_new(dc_gpu *gpu, const dc_conv_problem *p, bool fused) {
    builder b = {.p = p};
    if (p->pass == DC_CONV_FORWARD)
        forward(&b, fused && p->has_bias);
    else
        gradient(&b);
    b.graph.root = add_part(&b, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                            (dc_cudnn_attribute[]){
                                DC_CUDNN_VALUE(OPERATIONGRAPH_HANDLE, HANDLE, gpu->cudnn),
                                {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                 b.operation_count, b.operations},
                                {0},
                            });
    return b.graph;
}

void dc_cudnn_graph_release(dc_cudnn_graph *graph) {
    dc_cudnn_destroy_all(graph->parts, graph->part_count);
    *graph = (dc_cudnn_graph){0};
}
