/* cuDNN's graph API, said briefly: it describes a convolution problem as an operation graph. */
#ifndef DC_NN_CONV_CUDNN_GRAPH_H
#define DC_NN_CONV_CUDNN_GRAPH_H

#include "device/gpu.h"
#include "nn/conv/conv_kernels.h"

typedef cudnnBackendDescriptor_t dc_cudnn_item;

/* A descriptor's attribute. A list of them ends with {0}. */
typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} dc_cudnn_attribute;

#define DC_CUDNN_ITEM(name, item)                                                                  \
    { CUDNN_ATTR_##name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(item) }
#define DC_CUDNN_VALUE(name, type, value)                                                          \
    { CUDNN_ATTR_##name, CUDNN_TYPE_##type, 1, &(value) }

/* Creates, fills and finalises a descriptor; NULL if cuDNN refuses. */
dc_cudnn_item dc_cudnn_make(cudnnBackendDescriptorType_t type,
                            const dc_cudnn_attribute *attributes);

/* Both are for lists that cuDNN fills in. The first creates all of them, or returns false. */
bool dc_cudnn_create_all(cudnnBackendDescriptorType_t type, dc_cudnn_item *items, int count);
void dc_cudnn_destroy_all(dc_cudnn_item *items, int count);
/* Reads up to `most` values of an attribute. Returns how many, or -1. */
int dc_cudnn_get(dc_cudnn_item item, cudnnBackendAttributeName_t name,
                 cudnnBackendAttributeType_t type, int most, void *values);

/* In a graph, the id of an input is its index in the launch plus one. */
enum { DC_CUDNN_RESULT_ID = DC_PRODUCT_BIAS + 2 };

typedef struct {
    dc_cudnn_item root; /* the operation graph; NULL if cuDNN refused it */
    bool reads_bias, reads_addend;
    dc_cudnn_item parts[24];
    int part_count;
} dc_cudnn_graph;

/* Unless it is `fused`, a forward pass is the convolution alone. */
dc_cudnn_graph dc_cudnn_graph_new(dc_gpu *gpu, const dc_conv_problem *p, bool fused);
void dc_cudnn_graph_release(dc_cudnn_graph *graph);

#endif
