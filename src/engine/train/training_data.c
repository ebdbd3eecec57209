#include "engine/train/training_data.h"

#include <stdlib.h>

#include "base/random.h"
#include "base/text/text.h"
#include "data/dataset/tiles.h"

static dc_status make_order(dc_training_data *d, int epoch) {
    const dc_settings *s = &d->setup->settings;
    free(d->order.indices);
    dc_order_options options = {.seed = s->seed,
                                .epoch = epoch,
                                .batch_size = s->train.batch_size,
                                .rank = dc_rank(d->setup->ranks),
                                .rank_count = dc_rank_count(d->setup->ranks),
                                .sorted_batches = s->sorted_batches,
                                .accumulation = s->grad_accum};
    return dc_order_make(d->setup->ctx, &d->order, d->set, &d->selection, &options);
}

static bool has_something_to_find(const dc_dataset *set) {
    for (const dc_object *o = set->objects; o < set->objects + set->object_count; o++)
        if (!o->crowd && !o->difficult) return true;
    return false;
}

static void open_other_splits(dc_training_data *d) {
    const dc_setup *setup = d->setup;
    const dc_settings *s = &setup->settings;
    if (s->val_period) d->val = dc_setup_open_split(setup, &s->val, d->class_names);
    if (d->val && !has_something_to_find(d->val))
        dc_fail(setup->ctx, DC_ERR_DATA,
                "%s has no objects to validate on; name a labelled split in data.val_ann, or set "
                "val_period to 0",
                s->val.labels);
    bool test_is_open = d->val && strcmp(s->val.labels, s->test.labels) == 0;
    if (!test_is_open && dc_rank(setup->ranks) == 0)
        dc_dataset_free(dc_setup_open_split(setup, &s->test, d->class_names));
}

static dc_status cut_into_tiles(dc_training_data *d) {
    dc_ctx *ctx = d->setup->ctx;
    const dc_settings *s = &d->setup->settings;
    d->whole = d->set;
    d->set = dc_tiles_new(ctx, d->whole, &d->selection, &s->tiling, s->keep_empty);
    if (!d->set) return dc_ctx_status(ctx);
    free(d->selection.indices);
    return dc_dataset_select_training(ctx, d->set, true, &d->selection);
}

dc_status dc_training_data_open(dc_training_data *d, const dc_setup *setup) {
    dc_ctx *ctx = setup->ctx;
    const dc_settings *s = &setup->settings;
    *d = (dc_training_data){setup, .set = dc_setup_open_split(setup, &s->train, NULL)};
    if (!d->set || dc_dataset_select_training(ctx, d->set, s->keep_empty, &d->selection) != DC_OK ||
        (dc_has_tiles(&s->tiling) && cut_into_tiles(d) != DC_OK) || make_order(d, 1) != DC_OK)
        return dc_ctx_status(ctx);
    d->steps_per_epoch = d->order.count / s->train.batch_size / s->grad_accum;
    d->class_names = dc_alloc(ctx, d->set->class_count, sizeof(char *));
    for (int i = 0; d->class_names && i < d->set->class_count; i++)
        d->class_names[i] = d->set->classes[i].name;
    open_other_splits(d);
    return dc_ctx_status(ctx);
}

void dc_training_data_release(dc_training_data *d) {
    free(d->class_names);
    free(d->order.indices);
    free(d->selection.indices);
    if (d->whole) dc_tiles_free(d->set);
    dc_dataset_free(d->whole ? d->whole : d->set);
    dc_dataset_free(d->val);
}

dc_loader *dc_training_data_load(dc_training_data *d, int epoch, int first_step) {
    const dc_settings *s = &d->setup->settings;
    if (make_order(d, epoch) != DC_OK) return NULL;
    d->loading = (dc_loader_options){
        .indices = d->order.indices,
        .count = d->order.count,
        .start = first_step * s->grad_accum * s->train.batch_size,
        .positions = d->order.positions,
        .key = dc_random_key(dc_random_key(s->seed, DC_RANDOM_IMAGE), epoch),
        .batch_size = s->train.batch_size,
        .workers = s->train.workers,
        .transform = s->train.transform,
        .partners = &d->selection,
    };
    dc_mosaic *mosaic = &d->loading.transform.mosaic;
    if (epoch > s->epochs - mosaic->off_epochs) mosaic->chance = 0;
    dc_loader *loader;
    return dc_loader_new(d->setup->ctx, &loader, d->set, &d->loading) == DC_OK ? loader : NULL;
}

void dc_training_data_name_batch(const dc_training_data *d, int step, int batch, char *text,
                                 size_t size) {
    const dc_settings *s = &d->setup->settings;
    int first = (step * s->grad_accum + batch) * s->train.batch_size;
    for (int i = 0; i < s->train.batch_size; i++)
        dc_append(text, size, "%s%s", i ? ", " : "",
                  d->set->images[d->order.indices[first + i]].file_name);
    const char *before = ", in mosaics with ";
    for (int i = 0; i < s->train.batch_size; i++) {
        int indices[DC_MOSAIC_IMAGES], count = dc_loader_images(&d->loading, first + i, indices);
        for (int piece = 1; piece < count; piece++) {
            dc_append(text, size, "%s%s", before, d->set->images[indices[piece]].file_name);
            before = ", ";
        }
    }
}
