#include "engine/snapshot.h"

#include <stdlib.h>

#include "autograd/download.h"
#include "engine/weights_save.h"

enum { PER_LAYER = 2 * DC_SLOTS };

struct dc_snapshot {
    const dc_parameters *all;
    dc_download download;
    const void *copies[]; /* of each slot's weight and channels, for the slots that there are */
};

dc_snapshot *dc_snapshot_new(const dc_parameters *all) {
    dc_snapshot *s =
        dc_alloc(all->device->ctx, 1, sizeof *s + sizeof(void *[PER_LAYER]) * all->layer_count);
    if (s) *s = (dc_snapshot){all, {.device = all->device}};
    return s;
}

void dc_snapshot_free(dc_snapshot *s) {
    if (s) dc_download_release(&s->download);
    free(s);
}

dc_status dc_snapshot_take(dc_snapshot *s) {
    const dc_parameters *all = s->all;
    dc_tape *t = dc_tape_new(all->device);
    dc_tensor **x = dc_alloc(all->device->ctx, all->layer_count, sizeof(dc_tensor *[PER_LAYER]));
    int count = 0;
    for (int i = 0; t && x && i < all->layer_count; i++) {
        const dc_layer_slot *slots = all->layers[i]->slots;
        for (dc_slot slot = DC_VALUES; slot < DC_SLOTS; slot++) {
            if (!slots[slot].weight.data) continue;
            x[count++] = dc_input(t, &slots[slot].weight);
            x[count++] = dc_input(t, &slots[slot].channels);
        }
    }
    dc_download_start(&s->download, x, count, s->copies);
    free(x);
    dc_tape_free(t);
    return dc_download_wait(&s->download);
}

/* Makes the layer's buffers the copies. Returns the next layer's. */
static const void *const *move_to_copies(dc_layer *layer, dc_device *cpu, const void *const *copies,
                                         bool with_moments) {
    layer->folded_weight = layer->folded_bias = (dc_buffer){.device = cpu};
    for (dc_slot slot = DC_VALUES; slot < DC_SLOTS; slot++) {
        dc_layer_slot *s = &layer->slots[slot];
        if (!s->weight.data) continue;
        s->weight = (dc_buffer){cpu, s->weight.spec, .data = (void *)*copies++};
        s->channels = (dc_buffer){cpu, s->channels.spec, .data = (void *)*copies++};
        if (slot == DC_AVERAGE && !with_moments) layer->slots[DC_VALUES] = *s;
        if (slot != DC_VALUES && !with_moments) *s = (dc_layer_slot){0};
    }
    return copies;
}

/* The same parameters, on the CPU and in the copy. */
static void save_on(dc_device *cpu, const dc_snapshot *s, const char *path, dc_checkpoint_meta meta,
                    bool with_moments) {
    const dc_parameters *all = s->all;
    dc_layer *layers = dc_alloc(cpu->ctx, all->layer_count, sizeof *layers);
    dc_parameter *items = dc_alloc(cpu->ctx, all->count, sizeof *items);
    const void *const *copies = s->copies;
    for (int i = 0; layers && items && i < all->layer_count; i++) {
        layers[i] = *all->layers[i];
        copies = move_to_copies(&layers[i], cpu, copies, with_moments);
        for (int j = 0; j < all->count; j++) {
            if (all->items[j].layer != all->layers[i]) continue;
            items[j] = all->items[j];
            items[j].layer = &layers[i];
        }
    }
    if (dc_ok(cpu->ctx))
        dc_weights_save(&(dc_parameters){.device = cpu, .items = items, .count = all->count}, path,
                        meta);
    free(layers);
    free(items);
}

dc_status dc_snapshot_save(dc_ctx *ctx, const dc_snapshot *s, const char *path,
                           dc_checkpoint_meta meta, bool with_moments) {
    dc_device *cpu;
    if (dc_device_open(ctx, &cpu, (dc_device_options){.gpu = DC_CPU}) == DC_OK)
        save_on(cpu, s, path, meta, with_moments);
    dc_device_close(cpu);
    return dc_ctx_status(ctx);
}
