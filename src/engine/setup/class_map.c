#include "engine/setup/class_map.h"

#include <stdio.h>

#include "base/memo.h"
#include "base/text/text.h"

/* The tensors decide, since mmdetection lists COCO's names in a model that was never given any. */
static int count_stored(const dc_model *model, const dc_weight_file *file) {
    const dc_parameters *all = &model->parameters;
    int count = model->facts.class_count;
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++) {
        const dc_weight *w = dc_weight_file_find(file, DC_WEIGHTS_MODEL, p->name);
        if (!p->class_rows || !w || !w->rank) continue;
        int64_t stored = count + (w->shape[0] - p->spec.dim[0]) / p->class_blocks / p->class_rows;
        return stored > 0 && stored <= DC_MAX_CLASSES ? (int)stored : count;
    }
    return count;
}

/* The same spelling wins over one in another case. Of two that are alike, the first does. */
static void find_names(dc_ctx *ctx, dc_class_map *map, const dc_checkpoint_meta *meta,
                       const dc_class *classes) {
    dc_memo places[2] = {0}; /* of the stored names: as they are, and folded */
    dc_pool pool = {0};
    for (int i = meta->class_count - 1; i >= 0; i--) {
        const char *keys[] = {meta->class_names[i], dc_utf8_fold(ctx, &pool, meta->class_names[i])};
        for (int k = 0; k < 2 && keys[1]; k++)
            dc_memo_add(ctx, &places[k], keys[k], strlen(keys[k]), &i, sizeof i, NULL);
    }
    for (int i = 0; i < map->count; i++) {
        const char *name = classes[i].name, *folded = dc_utf8_fold(ctx, &pool, name);
        const int *place = dc_memo_find(&places[0], name, strlen(name));
        if (!place && folded) place = dc_memo_find(&places[1], folded, strlen(folded));
        map->stored_as[i] = place ? *place : -1;
    }
    for (int k = 0; k < 2; k++) dc_memo_release(&places[k]);
    dc_pool_release(&pool);
}

dc_class_map dc_class_map_new(const dc_model *model, const dc_class *classes,
                              const dc_weight_file *file) {
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    dc_class_map map = {.count = model->facts.class_count,
                        .stored_count = count_stored(model, file)};
    map.named = meta->class_count == map.stored_count;
    dc_ctx *ctx = model->parameters.device->ctx;
    map.stored_as = dc_alloc(ctx, map.count, sizeof(int));
    for (int i = 0; map.stored_as && i < map.count; i++)
        map.stored_as[i] = map.count == map.stored_count ? i : -1;
    if (map.stored_as && map.named) find_names(ctx, &map, meta, classes);
    return map;
}

void dc_class_map_note(dc_ctx *ctx, const dc_class_map *map, const dc_class *classes,
                       const char *path) {
    enum { MOST_LISTED = 8 };
    char fresh[512] = "";
    int fresh_count = 0;
    for (int i = 0; i < map->count; i++) {
        if (map->stored_as[i] >= 0 || ++fresh_count > MOST_LISTED + 1) continue;
        dc_append(fresh, sizeof fresh, "%s%s", fresh_count == 1 ? "; these start afresh: " : ", ",
                  fresh_count > MOST_LISTED ? "..." : classes[i].name);
    }
    dc_note(ctx, "fine-tuning %s%s: %d of its %d classes are kept%s", path,
            map->named ? "" : ", which does not name its classes", map->count - fresh_count,
            map->stored_count, fresh);
}
