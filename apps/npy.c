#include "npy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "autograd/core/spec.h"
#include "base/os/output.h"
#include "base/text/text.h"
#include "io/weights/stored_tensor.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, MAX_HEADER = 1024, ALIGNMENT = 64 };

/* Where a key's value starts in the header, which is a Python dict; "" if it has none. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static const dc_element_type *type_of(const char *description) {
    static const char *const types[][2] = {{"<f2", "F16"}, {"<f4", "F32"}, {"<f8", "F64"},
                                           {"|i1", "I8"},  {"<i2", "I16"}, {"<i4", "I32"},
                                           {"<i8", "I64"}, {"|u1", "U8"},  {"|b1", "BOOL"}};
    for (int i = 0; i < DC_COUNT(types); i++)
        if (dc_starts_with(description, types[i][0])) return dc_element_type_named(types[i][1]);
    return NULL;
}

/* An array without axes has the shape [1]. */
static void read_shape(dc_weight_source *source, const char *header, dc_stored_tensor *x) {
    dc_weight *w = &x->weight;
    const char *at = value_of(header, "shape");
    if (*at == '(') at++;
    for (char *end; *at >= '0' && *at <= '9' && w->rank <= DC_MAX_RANK;
         at = end + strspn(end, ", "))
        w->shape[w->rank++] = strtoll(at, &end, 10);
    if (!w->rank) w->shape[w->rank++] = 1;
    const bool is_fortran = dc_starts_with(value_of(header, "fortran_order"), "True");
    int64_t count = 1;
    for (int i = 0; i < w->rank && count; i++) {
        const int axis = is_fortran ? i : w->rank - 1 - i;
        x->strides[axis] = count;
        count = w->shape[axis] <= INT32_MAX / count ? count * w->shape[axis] : 0;
    }
    if (w->rank > DC_MAX_RANK || !count)
        dc_source_fail(source, "an array must have up to %d axes, and 1 to 2^31 - 1 values",
                       DC_MAX_RANK);
    if (*at != ')') dc_source_damaged(source, "its header has no shape");
    const uint64_t size = (uint64_t)count * x->storage->type->size;
    if (x->storage->size < size)
        dc_source_cut_short(source, source->size - x->storage->size + size);
}

static bool read_header(dc_weight_source *source, dc_stored_tensor *x) {
    if (!dc_source_has(source, 0, magic)) {
        dc_source_fail(source, "this is not a .npy file; write one array with numpy.save");
        return false;
    }
    dc_cursor in = dc_source_cursor(source, MAGIC_SIZE);
    const uint64_t version = dc_cursor_uint(&in, 2) & 0xFF;
    const dc_cursor text = dc_cursor_split(&in, dc_cursor_uint(&in, version == 1 ? 2 : 4));
    if (in.overrun) {
        dc_source_cut_short(source, 0);
        return false;
    }
    char header[MAX_HEADER] = "";
    memcpy(header, text.at, DC_MIN(text.left, sizeof header - 1));
    const char *description = value_of(header, "descr");
    *x->storage = (dc_storage){type_of(description), in.at, .size = in.left};
    if (!x->storage->type) {
        dc_source_fail(source, "detc does not read the type \"%.3s\"; save it as float32 or int32",
                       description);
        return false;
    }
    read_shape(source, header, x);
    return dc_ok(source->ctx) && dc_stored_tensor_check(source, x);
}

/* Values are read as floats, which hold every integer only so far. */
static void make_integers(dc_weight_source *source, float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (fabsf(values[i]) >= 0x1p24f) {
            dc_source_fail(source, "it holds an integer of 2^24 or more");
            return;
        }
        memcpy(&values[i], &(int32_t){(int32_t)values[i]}, sizeof(int32_t));
    }
}

static dc_tensor *read_array(dc_weight_source *source, dc_tape *t, bool *is_bool) {
    dc_storage storage;
    dc_stored_tensor x = {.weight.name = "the array", .storage = &storage};
    float *values = read_header(source, &x) ? dc_alloc(source->ctx, x.weight.count, 4) : NULL;
    if (!values) return NULL;
    dc_stored_tensor_read(source, &x, values);
    const bool is_float = storage.type->safetensors_name[0] == 'F';
    *is_bool = storage.type == dc_element_type_named("BOOL");
    if (!is_float) make_integers(source, values, x.weight.count);
    int dims[DC_MAX_RANK];
    for (int i = 0; i < x.weight.rank; i++) dims[i] = (int)x.weight.shape[i];
    dc_tensor *y = dc_tensor_new_as(t, is_float ? DC_F32 : DC_I32, x.weight.rank, dims, values);
    free(values);
    return dc_ok(source->ctx) ? y : NULL;
}

dc_tensor *cli_read_npy(dc_ctx *ctx, dc_tape *t, const char *path, bool *is_bool) {
    size_t size = 0;
    void *bytes = dc_file_map(ctx, path, &size);
    dc_weight_source source = {ctx, path, bytes, .size = bytes ? size : 0};
    dc_tensor *x = dc_ok(ctx) ? read_array(&source, t, is_bool) : NULL;
    if (bytes) dc_os_unmap(bytes, size);
    return x;
}

static void write_header(FILE *to, const dc_tensor *x) {
    enum { PREFIX = MAGIC_SIZE + 4 };
    char header[256] = "";
    dc_append(header, sizeof header, "{'descr': '<%c4', 'fortran_order': False, 'shape': (",
              dc_tensor_dtype(x) == DC_I32 ? 'i' : 'f');
    for (int i = 0; i < dc_tensor_rank(x); i++)
        dc_append(header, sizeof header, "%d,", dc_tensor_dim(x, i));
    dc_append(header, sizeof header, ")}");
    const int size = (int)DC_ROUND_UP(PREFIX + strlen(header) + 1, ALIGNMENT) - PREFIX;
    fprintf(to, "%s%c%c%c%c%-*s\n", magic, 1, 0, size, 0, size - 1, header);
}

void cli_write_npy(dc_ctx *ctx, dc_tape *t, const dc_tensor *x, const char *path) {
    void *values = dc_alloc(ctx, dc_tensor_count(x), 4);
    dc_output file;
    if (values && dc_read(t, x, values) == DC_OK && dc_output_open(ctx, &file, path) == DC_OK) {
        write_header(file.stream, x);
        fwrite(values, 4, dc_tensor_count(x), file.stream);
        dc_output_close(ctx, &file);
    }
    free(values);
}
