#include "io/weights/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "io/torch/pickle_opcodes.h"
#include "io/torch/zip.h"

/* The pickle keeps to the part of protocol 2 that torch.load(weights_only=True) accepts. */

static void put_uint(FILE *out, uint64_t value, int width) {
    for (int i = 0; i < width; i++) fputc((uint8_t)(value >> 8 * i), out);
}

static void put_int(FILE *out, int64_t value) {
    fputc(PICKLE_LONG1, out);
    fputc(8, out);
    put_uint(out, value, 8);
}

static void put_text(FILE *out, const char *text) {
    fputc(PICKLE_BINUNICODE, out);
    put_uint(out, strlen(text), 4);
    fputs(text, out);
}

static void put_global(FILE *out, const char *module, const char *name) {
    fprintf(out, "%c%s\n%s\n", PICKLE_GLOBAL, module, name);
}

static void put_int_tuple(FILE *out, const int64_t *values, int count) {
    fputc(PICKLE_MARK, out);
    for (int i = 0; i < count; i++) put_int(out, values[i]);
    fputc(PICKLE_TUPLE, out);
}

static void put_ordered_dict(FILE *out) {
    put_global(out, "collections", "OrderedDict");
    fputc(PICKLE_EMPTY_TUPLE, out);
    fputc(PICKLE_REDUCE, out);
}

/* The elements in the axes from `axis` on. */
static int64_t count_from(const dc_host_tensor *tensor, int axis) {
    int64_t count = 1;
    for (int i = axis; i < tensor->rank; i++) count *= tensor->shape[i];
    return count;
}

static void put_storage(FILE *out, const dc_host_tensor *tensor, int number) {
    char key[16];
    snprintf(key, sizeof key, "%d", number);
    fputc(PICKLE_MARK, out);
    put_text(out, "storage");
    put_global(out, "torch", tensor->is_int64 ? "LongStorage" : "FloatStorage");
    put_text(out, key);
    put_text(out, "cpu");
    put_int(out, count_from(tensor, 0));
    fputc(PICKLE_TUPLE, out);
    fputc(PICKLE_BINPERSID, out);
}

static void put_tensor(FILE *out, const dc_host_tensor *tensor, int storage_number) {
    int64_t strides[DC_WEIGHT_MAX_RANK];
    for (int i = 0; i < tensor->rank; i++) strides[i] = count_from(tensor, i + 1);
    put_global(out, "torch._utils", "_rebuild_tensor_v2");
    fputc(PICKLE_MARK, out);
    put_storage(out, tensor, storage_number);
    put_int(out, 0); /* offset */
    put_int_tuple(out, tensor->shape, tensor->rank);
    put_int_tuple(out, strides, tensor->rank);
    fputc(PICKLE_NEWFALSE, out); /* requires_grad */
    put_ordered_dict(out);       /* hooks */
    fputc(PICKLE_TUPLE, out);
    fputc(PICKLE_REDUCE, out);
}

/* Each of these adds one entry to the dict that was written last. */

static void set_int(FILE *out, const char *key, int64_t value) {
    put_text(out, key);
    put_int(out, value);
    fputc(PICKLE_SETITEM, out);
}

static void set_float(FILE *out, const char *key, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_text(out, key);
    fputc(PICKLE_BINFLOAT, out);
    for (int i = 7; i >= 0; i--) put_uint(out, bits >> 8 * i, 1);
    fputc(PICKLE_SETITEM, out);
}

static void set_texts(FILE *out, const char *key, const char *const *texts, int count) {
    put_text(out, key);
    fputc(PICKLE_MARK, out);
    for (int i = 0; i < count; i++) put_text(out, texts[i]);
    fputc(PICKLE_TUPLE, out);
    fputc(PICKLE_SETITEM, out);
}

static void set_meta(FILE *out, const dc_checkpoint_meta *meta) {
    put_text(out, "meta");
    fputc(PICKLE_EMPTY_DICT, out);
    set_int(out, "detc_format", DC_CHECKPOINT_VERSION);
    set_int(out, "epoch", meta->epoch);
    set_int(out, "iter", meta->iter);
    if (meta->steps_per_epoch) set_int(out, "steps_per_epoch", meta->steps_per_epoch);
    if (meta->total_batch) set_int(out, "total_batch", meta->total_batch);
    if (meta->score > 0) set_float(out, "mAP", meta->score);
    if (meta->val_hash) set_int(out, "val_hash", meta->val_hash);
    if (meta->class_count > 0) set_texts(out, "CLASSES", meta->class_names, meta->class_count);
    if (meta->config) {
        put_text(out, "config");
        put_text(out, meta->config);
        fputc(PICKLE_SETITEM, out);
    }
    fputc(PICKLE_SETITEM, out);
}

static void set_tensors(FILE *out, const char *key, const dc_host_tensor *tensors, int count,
                        int first_storage) {
    if (count == 0) return;
    put_text(out, key);
    put_ordered_dict(out);
    for (int i = 0; i < count; i++) {
        put_text(out, tensors[i].name);
        put_tensor(out, &tensors[i], first_storage + i);
        fputc(PICKLE_SETITEM, out);
    }
    fputc(PICKLE_SETITEM, out);
}

static void put_checkpoint(FILE *out, const dc_checkpoint *c) {
    fputc(PICKLE_PROTO, out);
    fputc(2, out);
    fputc(PICKLE_EMPTY_DICT, out);
    set_meta(out, &c->meta);
    set_tensors(out, "state_dict", c->model, c->model_count, 0);
    set_tensors(out, "optimizer_state", c->optimizer, c->optimizer_count, c->model_count);
    fputc(PICKLE_STOP, out);
}

static void write_pickle(dc_zip_writer *zip, const dc_checkpoint *checkpoint) {
    dc_memory_stream memory;
    if (dc_memory_stream_open(&memory)) put_checkpoint(memory.stream, checkpoint);
    char *bytes = dc_memory_stream_close(&memory);
    if (bytes)
        dc_zip_write(zip, "archive/data.pkl", bytes, memory.size);
    else
        dc_fail(zip->ctx, DC_ERR_MEMORY, "out of memory while describing a checkpoint");
    free(bytes);
}

static void write_storages(dc_zip_writer *zip, const dc_host_tensor *tensors, int count,
                           int first_storage) {
    for (int i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "archive/data/%d", first_storage + i);
        size_t element_size = tensors[i].is_int64 ? sizeof(int64_t) : sizeof(float);
        dc_zip_write(zip, path, tensors[i].values, count_from(&tensors[i], 0) * element_size);
    }
}

/* A checkpoint that could not be read back must never replace one that can. */
static void check_tensors(dc_ctx *ctx, const char *path, const dc_host_tensor *tensors, int count) {
    for (int i = 0; i < count; i++) {
        const dc_host_tensor *tensor = &tensors[i];
        bool valid = tensor->rank >= 0 && tensor->rank <= DC_WEIGHT_MAX_RANK;
        for (int axis = 0; valid && axis < tensor->rank; axis++) valid = tensor->shape[axis] >= 0;
        if (!valid) dc_fail(ctx, DC_ERR_USAGE, "%s: %s has no valid shape", path, tensor->name);
        for (int j = 0; j < i; j++)
            if (strcmp(tensors[j].name, tensor->name) == 0)
                dc_fail(ctx, DC_ERR_USAGE, "%s: two tensors are named %s", path, tensor->name);
    }
}

dc_status dc_checkpoint_write(dc_ctx *ctx, const char *path, const dc_checkpoint *checkpoint) {
    const dc_checkpoint *c = checkpoint;
    check_tensors(ctx, path, c->model, c->model_count);
    check_tensors(ctx, path, c->optimizer, c->optimizer_count);
    dc_output output;
    if (dc_output_open(ctx, &output, path) != DC_OK) return dc_ctx_status(ctx);
    dc_zip_writer zip = {.ctx = ctx, .stream = output.stream};
    write_pickle(&zip, c);
    write_storages(&zip, c->model, c->model_count, 0);
    write_storages(&zip, c->optimizer, c->optimizer_count, c->model_count);
    dc_zip_write(&zip, "archive/version", "3\n", 2);
    dc_zip_finish(&zip);
    return dc_output_close(ctx, &output);
}
