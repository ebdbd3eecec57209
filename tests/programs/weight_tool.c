/* Lets scripts see what the library makes of a weight file.
 *   weight_tool FILE       prints each tensor's name, shape, least and greatest value
 *   weight_tool FILE COPY  writes all that was read as a checkpoint of ours
 * With --bare after COPY, the copy lacks the config and the class names. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "io/weight_file.h"
#include "io/weights/checkpoint.h"

static const dc_host_tensor *read_group(dc_ctx *ctx, dc_pool *pool, dc_weight_file *file,
                                        dc_weight_group group) {
    int count = dc_weight_file_count(file, group);
    dc_host_tensor *tensors = dc_pool_alloc(ctx, pool, count, sizeof *tensors);
    for (int i = 0; tensors && i < count; i++) {
        const dc_weight *weight = dc_weight_file_at(file, group, i);
        float *values = dc_pool_alloc(ctx, pool, weight->count, sizeof *values);
        if (!values || dc_weight_file_read(file, weight, values) != DC_OK) return NULL;
        tensors[i] = (dc_host_tensor){.name = weight->name, .rank = weight->rank, .values = values};
        memcpy(tensors[i].shape, weight->shape, sizeof weight->shape);
        if (weight->count == 1 && strstr(weight->name, "num_batches_tracked")) {
            tensors[i].is_int64 = true;
            tensors[i].values = dc_pool_copy(ctx, pool, &(int64_t){llrintf(*values)}, 8);
        }
    }
    return tensors;
}

static void print_tensor(const dc_host_tensor *tensor) {
    int64_t count = 1;
    printf("%s\t", tensor->name);
    for (int i = 0; i < tensor->rank; i++) {
        printf("%s%" PRId64, i ? "x" : "", tensor->shape[i]);
        count *= tensor->shape[i];
    }
    double least = INFINITY, greatest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        double value = tensor->is_int64 ? (double)((const int64_t *)tensor->values)[i]
                                        : ((const float *)tensor->values)[i];
        least = fmin(least, value);
        greatest = fmax(greatest, value);
    }
    printf("\t%.17g\t%.17g\n", least, greatest);
}

static void print_or_copy(dc_ctx *ctx, dc_weight_file *file, const char *copy_path, bool bare) {
    dc_pool pool = {0};
    dc_checkpoint all = {
        .meta = bare ? (dc_checkpoint_meta){0} : *dc_weight_file_meta(file),
        .model_count = dc_weight_file_count(file, DC_WEIGHTS_MODEL),
        .optimizer_count = dc_weight_file_count(file, DC_WEIGHTS_OPTIMIZER),
    };
    all.model = read_group(ctx, &pool, file, DC_WEIGHTS_MODEL);
    all.optimizer = read_group(ctx, &pool, file, DC_WEIGHTS_OPTIMIZER);
    if (all.model && all.optimizer && copy_path) dc_checkpoint_write(ctx, copy_path, &all);
    for (int i = 0; all.model && !copy_path && i < all.model_count; i++)
        print_tensor(&all.model[i]);
    dc_pool_release(&pool);
}

int main(int argc, char **argv) {
    bool bare = argc == 4 && strcmp(argv[3], "--bare") == 0;
    if (argc != 2 && argc != 3 && !bare) {
        fputs("usage: weight_tool FILE [COPY [--bare]]\n", stderr);
        return 2;
    }
    dc_ctx *ctx = dc_ctx_new();
    if (!ctx) return 1;
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, argv[1]) == DC_OK) print_or_copy(ctx, file, argv[2], bare);
    bool ok = dc_ok(ctx);
    if (!ok) fprintf(stderr, "%s\n", dc_error(ctx));
    dc_weight_file_free(file);
    dc_ctx_free(ctx);
    return ok ? 0 : 1;
}
