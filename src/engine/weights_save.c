#include "engine/weights_save.h"

#include <strings.h>

#include "engine/stored_names.h"
#include "io/weights/checkpoint.h"

static dc_host_tensor copy_to_host(dc_ctx *ctx, dc_pool *pool, const dc_parameter *p, dc_slot slot,
                                   const char *suffix) {
    dc_spec spec = dc_parameter_spec(p);
    float *values = dc_pool_alloc(ctx, pool, dc_spec_count(spec), sizeof *values);
    if (values) dc_parameter_read(p, slot, values);
    dc_host_tensor tensor = {.name = dc_pool_format(ctx, pool, "%s%s", p->name, suffix),
                             .rank = spec.rank,
                             .values = values};
    for (int i = 0; i < spec.rank; i++) tensor.shape[i] = spec.dim[i];
    return tensor;
}

/* PyTorch's BatchNorm has one more tensor, after its variance. */
static dc_host_tensor counter_beside(dc_ctx *ctx, dc_pool *pool, const dc_parameter *variance) {
    static const int64_t zero = 0;
    int scope = (int)(strrchr(variance->name, '.') - variance->name);
    return (dc_host_tensor){
        .name = dc_pool_format(ctx, pool, "%.*s.%s", scope, variance->name, DC_BATCH_COUNTER),
        .is_int64 = true,
        .values = &zero};
}

dc_status dc_weights_save(const dc_parameters *all, const char *path, dc_checkpoint_meta meta) {
    dc_ctx *ctx = all->device->ctx;
    dc_pool pool = {0};
    dc_host_tensor *values = dc_pool_alloc(ctx, &pool, all->count, 2 * sizeof *values);
    dc_host_tensor *moments =
        dc_pool_alloc(ctx, &pool, all->count, DC_STEPPED_SLOTS * sizeof *moments);
    dc_checkpoint c = {.meta = meta, .model = values, .optimizer = moments};
    for (const dc_parameter *p = all->items; p < all->items + all->count && dc_ok(ctx); p++) {
        bool averaged = dc_parameter_has(p, DC_AVERAGE);
        values[c.model_count++] =
            copy_to_host(ctx, &pool, p, averaged ? DC_AVERAGE : DC_VALUES, "");
        if (p->part == DC_VARIANCE) values[c.model_count++] = counter_beside(ctx, &pool, p);
        for (dc_slot slot = DC_FIRST_MOMENT; slot <= DC_SECOND_MOMENT; slot++)
            if (dc_parameter_has(p, slot))
                moments[c.optimizer_count++] =
                    copy_to_host(ctx, &pool, p, slot, dc_slot_suffix(slot));
        if (averaged)
            moments[c.optimizer_count++] =
                copy_to_host(ctx, &pool, p, DC_VALUES, DC_TRAINED_SUFFIX);
    }
    const char *extension = strrchr(path, '.');
    bool as_safetensors = extension && strcasecmp(extension, ".safetensors") == 0;
    if (dc_ok(ctx)) (as_safetensors ? dc_safetensors_write : dc_checkpoint_write)(ctx, path, &c);
    dc_pool_release(&pool);
    return dc_ctx_status(ctx);
}
