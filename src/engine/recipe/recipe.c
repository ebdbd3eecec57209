#include "engine/recipe/recipe.h"

#include <string.h>

#include "data/dataset/tiles.h"
#include "engine/recipe/masks.h"
#include "engine/recipe/view.h"

enum { USUAL_BATCH = 4, LARGEST_BATCH = 8, FEWEST_EPOCHS = 12, MOST_EPOCHS = 100 };
enum { VALIDATIONS = 10, LOG_LINES = 50, DETECTIONS_STEP = 100, USUAL_PROPOSALS = 1000 };

/* The data */

static void set_levels(dc_draft *d, const dc_splits *splits) {
    dc_sample_range range = {0};
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (splits->split[role].set)
            range = dc_range_union(range, splits->split[role].set->samples);
    const dc_levels levels = dc_levels_for(range);
    if (levels.black) dc_draft_set(d, "data.black_level", "%d", levels.black);
    if (levels.white) dc_draft_set(d, "data.white_level", "%d", levels.white);
}

static void set_data(dc_draft *d, const dc_recipe *r) {
    char key[DC_KEY_SIZE];
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        snprintf(key, sizeof key, "data.%s_ann", dc_split_names[role]);
        dc_draft_set_string(d, key, r->labels[role]);
        snprintf(key, sizeof key, "data.%s_imgs", dc_split_names[role]);
        dc_draft_set_string(d, key, r->images[role]);
    }
    cJSON *classes = cJSON_CreateArray();
    for (int k = 0; classes && k < r->splits->class_count; k++)
        cJSON_AddItemToArray(classes, cJSON_CreateString(r->splits->classes[k].name));
    dc_draft_put(d, "data.classes", classes);
    set_levels(d, r->splits);
    if (r->splits->split[DC_TRAIN_SPLIT].set->skip_bad_images)
        dc_draft_set(d, "data.skip_bad_images", "true");
}

/* The heads */

/* No limit is written as 0 or less. */
static void raise_limit(dc_draft *d, const char *key, int least) {
    const int limit = dc_draft_int(d, key);
    if (limit > 0 && limit < least) dc_draft_set(d, key, "%d", least);
}

/* A set of queries cannot grow, since each has weights of its own. */
static void check_queries(const dc_draft *d, int queries, const dc_dataset *train, int most_boxes) {
    int64_t beyond = 0;
    for (int i = 0; i < train->image_count; i++)
        beyond += DC_MAX(train->images[i].object_count - queries, 0);
    if (beyond > train->object_count / 20)
        dc_fail(d->ctx, DC_ERR_DATA,
                "images have up to %d boxes, and this model finds at most %d; choose one without "
                "that limit, such as --model best",
                most_boxes, queries);
    else
        dc_note(d->ctx, "an image has %d boxes, and this model finds at most %d", most_boxes,
                queries);
}

static void set_limits(dc_draft *d, const dc_dataset *train, int most_boxes) {
    static const char *const proposals[] = {
        "model.rpn_head.train_opts.nms_pre", "model.rpn_head.train_opts.nms_post",
        "model.rpn_head.test_opts.nms_pre", "model.rpn_head.test_opts.nms_post"};
    char key[DC_KEY_SIZE];
    const int queries = dc_draft_find(d, "num_queries", key) ? dc_draft_int(d, key) : most_boxes;
    if (most_boxes > queries) check_queries(d, queries, train, most_boxes);
    const int wanted = DC_ROUND_UP(DC_MIN(most_boxes, queries), DETECTIONS_STEP);
    if (dc_draft_find(d, "max_per_img", key) && dc_draft_int(d, key) < DC_MIN(most_boxes, queries))
        raise_limit(d, key, wanted);
    for (int i = 0; i < DC_COUNT(proposals); i++)
        raise_limit(d, proposals[i],
                    DC_MIN(DC_ROUND_UP(2 * most_boxes, DETECTIONS_STEP), USUAL_PROPOSALS));
}

static void set_masks(dc_start *start, const dc_recipe *r) {
    dc_draft *d = &start->draft;
    if (!dc_start_has_masks(start)) return;
    if (!r->splits->split[DC_TRAIN_SPLIT].set->mask_count) {
        dc_note(d->ctx, "the model will find boxes and no masks, since the labels have none");
        dc_start_drop_masks(start);
    } else if (r->validates_masks) {
        dc_draft_set_string(d, "val_metric", "segm");
    } else {
        dc_note(d->ctx, "the validation split has no masks, so its boxes will choose best.pt");
    }
}

/* The schedule */

static bool has_adamw(const dc_draft *d) {
    return strcmp(dc_draft_string(d, "optimizer.type"), "AdamW") == 0;
}

static int batch_size_for(const dc_draft *d) {
    const int own = has_adamw(d) ? dc_draft_int(d, "data.batch_size") : USUAL_BATCH;
    return DC_MIN(DC_MAX(own, USUAL_BATCH), LARGEST_BATCH);
}

/* AdamW's steps do not depend on the scale of the pretrained weights, which varies widely. A
 * config that has it already keeps its rates. */
static void set_optimizer(dc_draft *d, int batch_size) {
    if (!has_adamw(d))
        dc_draft_set(d, "optimizer",
                     "{\"type\": \"AdamW\", \"lr\": 0.0001, \"lr_batch_size\": %d, "
                     "\"weight_decay\": 0.05, \"norm_weight_decay\": 0}",
                     batch_size);
    if (!dc_draft_get(d, "optimizer.lr_batch_size"))
        dc_draft_set(d, "optimizer.lr_batch_size", "%d", batch_size);
    if (dc_draft_get(d, "grad_accum")) dc_draft_set(d, "grad_accum", "1");
}

/* A tile shows only a part of its image, so tiles take more steps to show each object as often. */
static int steps_for(int whole_steps, int samples, int images) {
    enum { MOST_TIMES = 8 };
    return (int)DC_MIN((int64_t)whole_steps * samples / DC_MAX(images, 1),
                       (int64_t)MOST_TIMES * whole_steps);
}

static void set_schedule(dc_draft *d, int wanted_steps, int steps_per_epoch) {
    enum { MOST_WARMUP_STEPS = 500, LONGEST_LOG_PERIOD = 100 };
    const int enough =
        DC_MAX(DC_MIN(DC_CEIL_DIV(wanted_steps, steps_per_epoch), MOST_EPOCHS), FEWEST_EPOCHS);
    const int val_period = enough / VALIDATIONS;
    const int epochs = DC_ROUND_UP(enough, val_period); /* the last must have a validation */
    const int64_t steps = (int64_t)epochs * steps_per_epoch;
    if (strcmp(dc_draft_string(d, "lr_opts.policy"), "cosine") != 0)
        dc_draft_set(d, "lr_opts.decay_epochs", "[%d, %d]", epochs * 2 / 3 + 1,
                     epochs * 11 / 12 + 1);
    dc_draft_set(d, "lr_opts.warmup_steps", "%d", (int)DC_MIN(steps / 10, MOST_WARMUP_STEPS));
    if (dc_draft_int(d, "lr_opts.warmup_start") == 1)
        dc_draft_set(d, "lr_opts.warmup_start", "0.001");
    dc_draft_set(d, "total_epochs", "%d", epochs);
    dc_draft_set(d, "val_period", "%d", val_period);
    dc_draft_set(d, "save_ckpt_period", "%d", DC_CEIL_DIV(epochs, 3));
    dc_draft_set(d, "log_period", "%d",
                 (int)DC_MIN(DC_CEIL_DIV(steps, LOG_LINES), LONGEST_LOG_PERIOD));
}

dc_status dc_recipe_apply(const dc_recipe *recipe, dc_start *start) {
    dc_draft *d = &start->draft;
    const dc_dataset *train = recipe->splits->split[DC_TRAIN_SPLIT].set;
    const dc_view view = dc_view_choose(start, train);
    dc_dataset *tiles =
        dc_has_tiles(&view.tiling) ? dc_tiles_new(d->ctx, train, NULL, &view.tiling, false) : NULL;
    const dc_dataset *seen = tiles ? tiles : train;
    const int samples =
        (int)((int64_t)recipe->train_images * seen->image_count / DC_MAX(train->image_count, 1));
    const int full_batch = batch_size_for(d), batch_size = DC_MAX(DC_MIN(full_batch, samples), 1);
    char key[DC_KEY_SIZE];
    set_data(d, recipe);
    dc_draft_set(d, "data.batch_size", "%d", batch_size);

    /* The shipped configs keep empty proposals in training, as the published benchmark did. */
    if (dc_draft_get(d, "model.rpn_head"))
        dc_draft_set(d, "model.rpn_head.train_opts.min_bbox_size", "0.001");
    dc_view_adopt(d, &view);
    if (dc_draft_find(d, "num_classes", key))
        dc_draft_set(d, key, "%d", recipe->splits->class_count);
    set_limits(d, seen, dc_survey_boxes(d->ctx, seen, &view, NULL).most_in_an_image);
    dc_tiles_free(tiles);
    set_masks(start, recipe);

    set_optimizer(d, full_batch);
    set_schedule(d, steps_for(start->steps, samples, recipe->train_images),
                 DC_MAX(DC_CEIL_DIV(samples, batch_size), 1));
    dc_draft_set(d, "seed", "%d", (int)recipe->seed);
    return dc_ctx_status(d->ctx);
}
