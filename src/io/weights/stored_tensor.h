/* Tensors as they lie in a file: strided views of storages, which several may share. */
#ifndef DC_IO_WEIGHTS_STORED_TENSOR_H
#define DC_IO_WEIGHTS_STORED_TENSOR_H

#include "io/weights/checkpoint.h"
#include "io/weights/weight_source.h"

typedef struct {
    const char *torch_name, *safetensors_name;
    int size;
    float (*load)(const uint8_t *bytes); /* from any alignment */
} dc_element_type;

/* By either format's name, "FloatStorage" or "F32". NULL for a type that we do not read. */
const dc_element_type *dc_element_type_named(const char *name);

typedef struct {
    const dc_element_type *type;
    const uint8_t *bytes;
    uint64_t size;        /* in bytes */
    uint32_t pending_crc; /* 0 if there is none, and once it has been checked */
} dc_storage;

typedef struct {
    dc_weight weight; /* first, so that a dc_weight leads back here */
    dc_storage *storage;
    int64_t offset, strides[DC_WEIGHT_MAX_RANK]; /* in elements */
} dc_stored_tensor;

/* Sets the element count from the shape, and makes sure that each element lies in the storage. */
DC_MUST_CHECK bool dc_stored_tensor_check(dc_weight_source *source, dc_stored_tensor *tensor);
/* The tensor must have passed the check. */
void dc_stored_tensor_read(dc_weight_source *source, const dc_stored_tensor *tensor, float *values);

#endif
