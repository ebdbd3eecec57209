#include "io/weights/stored_tensor.h"

#include <math.h>
#include <string.h>

static const int64_t max_elements = (int64_t)1 << 31;

#define DEFINE_LOAD(type)                                                                          \
    static float load_##type(const uint8_t *bytes) {                                               \
        type value;                                                                                \
        memcpy(&value, bytes, sizeof value);                                                       \
        return (float)value;                                                                       \
    }
DEFINE_LOAD(float)
DEFINE_LOAD(double)
DEFINE_LOAD(int64_t)
DEFINE_LOAD(int32_t)
DEFINE_LOAD(int16_t)
DEFINE_LOAD(int8_t)
DEFINE_LOAD(uint8_t)

static float load_bfloat16(const uint8_t *bytes) {
    return load_float((const uint8_t[]){0, 0, bytes[0], bytes[1]});
}

/* A sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction. */
static float load_half(const uint8_t *bytes) {
    int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    float sign = bytes[1] & 0x80 ? -1 : 1;
    if (exponent == 31) return fraction ? NAN : sign * INFINITY;
    if (exponent == 0) return sign * fraction * 0x1p-24f;
    return sign * (1024 + fraction) * (1 << exponent) * 0x1p-25f;
}

static const dc_element_type types[] = {
    {"FloatStorage", "F32", 4, load_float},   {"DoubleStorage", "F64", 8, load_double},
    {"HalfStorage", "F16", 2, load_half},     {"BFloat16Storage", "BF16", 2, load_bfloat16},
    {"LongStorage", "I64", 8, load_int64_t},  {"IntStorage", "I32", 4, load_int32_t},
    {"ShortStorage", "I16", 2, load_int16_t}, {"CharStorage", "I8", 1, load_int8_t},
    {"ByteStorage", "U8", 1, load_uint8_t},   {"BoolStorage", "BOOL", 1, load_uint8_t},
};

const dc_element_type *dc_element_type_named(const char *name) {
    for (int i = 0; i < DC_COUNT(types); i++)
        if (strcmp(name, types[i].torch_name) == 0 || strcmp(name, types[i].safetensors_name) == 0)
            return &types[i];
    return NULL;
}

/* -1 if a size is negative or there are too many. */
static int64_t count_elements(const dc_weight *weight) {
    int64_t count = 1;
    for (int i = 0; i < weight->rank; i++) {
        if (weight->shape[i] < 0 || (count && weight->shape[i] > INT64_MAX / count)) return -1;
        count *= weight->shape[i];
    }
    return count <= max_elements ? count : -1;
}

static bool lies_in_storage(const dc_stored_tensor *tensor) {
    int64_t last = tensor->offset;
    if (last < 0) return false;
    for (int i = 0; i < tensor->weight.rank; i++) {
        const int64_t steps = tensor->weight.shape[i] - 1, stride = tensor->strides[i];
        if (stride < 0 || (stride && steps > (INT64_MAX - last) / stride)) return false;
        last += steps * stride;
    }
    return (uint64_t)last < tensor->storage->size / tensor->storage->type->size;
}

bool dc_stored_tensor_check(dc_weight_source *source, dc_stored_tensor *tensor) {
    dc_weight *weight = &tensor->weight;
    weight->count = count_elements(weight);
    if (weight->count < 0)
        dc_source_fail(source, "%s has a negative size, or passes the limit of 2^31 elements",
                       weight->name);
    if (weight->count > 0 && !lies_in_storage(tensor))
        dc_source_damaged(source, "%s reaches outside its data", weight->name);
    return dc_ok(source->ctx);
}

static bool is_contiguous(const dc_stored_tensor *tensor) {
    int64_t stride = 1;
    for (int i = tensor->weight.rank - 1; i >= 0; i--) {
        if (tensor->weight.shape[i] > 1 && tensor->strides[i] != stride) return false;
        stride *= tensor->weight.shape[i];
    }
    return true;
}

/* Copies the axes from `axis` on, starting at element `first`. Returns the end of the output. */
static float *gather(const dc_stored_tensor *tensor, int axis, int64_t first, float *out) {
    if (axis == tensor->weight.rank) {
        const dc_element_type *type = tensor->storage->type;
        *out = type->load(tensor->storage->bytes + first * type->size);
        return out + 1;
    }
    for (int64_t i = 0; i < tensor->weight.shape[axis]; i++)
        out = gather(tensor, axis + 1, first + i * tensor->strides[axis], out);
    return out;
}

void dc_stored_tensor_read(dc_weight_source *source, const dc_stored_tensor *tensor,
                           float *values) {
    dc_storage *storage = tensor->storage;
    if (tensor->weight.count == 0 || !dc_source_verify(source, tensor->weight.name, storage->bytes,
                                                       storage->size, storage->pending_crc))
        return;
    storage->pending_crc = 0;
    if (storage->type->load == load_float && is_contiguous(tensor))
        memcpy(values, storage->bytes + tensor->offset * sizeof(float),
               tensor->weight.count * sizeof(float));
    else
        gather(tensor, 0, tensor->offset, values);
}
