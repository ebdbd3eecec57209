/* The tensors of the `rfdetr` package whose shapes are not ours. */
#include "io/weights/weight_table.h"

#include <string.h>

#include "base/text/text.h"

enum { THIRDS = 3, MOST_ROWS = 1 << 14, MOST_VALUES = 1 << 26 };

/* MultiheadAttention keeps the projections of queries, keys and values as one tensor. */
static void split_projections(dc_weight_source *source, dc_weight_list *list) {
    static const char mark[] = "in_proj_";
    for (size_t i = 0, count = list->count; i < count && dc_ok(source->ctx); i++) {
        const dc_stored_tensor whole = list->items[i];
        const char *name = whole.weight.name, *at = strstr(name, mark);
        if (!at || !whole.weight.count || !whole.weight.rank || whole.weight.shape[0] % THIRDS)
            continue;
        for (int j = 0; j < THIRDS; j++) {
            dc_stored_tensor part = whole;
            part.weight.shape[0] /= THIRDS;
            part.weight.count /= THIRDS;
            part.offset += j * part.weight.shape[0] * part.strides[0];
            part.weight.name = dc_pool_format(source->ctx, &source->pool, "%.*s%c_proj.%s",
                                              (int)(at - name), name, "qkv"[j], at + strlen(mark));
            if (!part.weight.name) return;
            if (j)
                dc_weight_list_add(source, list, part.weight.name, part);
            else
                list->items[i] = part;
        }
    }
}

static bool is_logits(const dc_weight *w, int64_t rows) {
    return strstr(w->name, "class_embed.") && (w->rank == 1 || w->rank == 2) && w->shape[0] == rows;
}

static int64_t count_rows(const dc_weight_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const dc_weight *w = &list->items[i].weight;
        if (strcmp(w->name, "class_embed.bias") == 0 && w->rank == 1) return w->shape[0];
    }
    return 0;
}

/* Its head has a row for each of COCO's ids, or for each class and then at least one more. The
 * sizes are limited, since a few bytes can describe tensors of any size. */
static void arrange_logits(dc_weight_source *source, dc_weight_table *table) {
    dc_checkpoint_meta *meta = &table->meta;
    const int64_t rows = count_rows(&table->model), spare = rows - meta->class_count;
    const bool by_id = rows == DC_COCO_IDS && (!meta->class_count || spare == DC_SPARE_LOGITS);
    const bool named = meta->class_count && spare > 0 && spare <= DC_SPARE_LOGITS;
    if (rows < 2 || rows > MOST_ROWS) return;
    if (by_id && !named) dc_name_coco_classes(source, meta);
    const int count = (by_id || named ? meta->class_count : (int)rows - 1) + DC_SPARE_LOGITS;
    int *from = dc_source_alloc(source, count, sizeof *from);
    if (!from || !dc_ok(source->ctx)) return;
    for (int i = 0; i < count; i++) from[i] = i < rows ? i : -1;
    if (by_id) dc_sort_coco_ids(from);
    int64_t room = MOST_VALUES;
    for (size_t i = 0; i < table->model.count && dc_ok(source->ctx); i++) {
        dc_stored_tensor *tensor = &table->model.items[i];
        if (is_logits(&tensor->weight, rows) && (room -= tensor->weight.count / rows * count) >= 0)
            dc_pick_rows(source, tensor, from, count,
                         tensor->weight.rank == 1 ? DC_UNUSED_LOGIT_BIAS : 0);
    }
}

void dc_reshape_rf_detr(dc_weight_source *source, dc_weight_table *table) {
    split_projections(source, &table->model);
    arrange_logits(source, table);
}
