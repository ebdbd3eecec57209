#include "engine/recipe/view.h"

#include <math.h>
#include <string.h>

#include "cvops/boxes/anchors.h"
#include "engine/checkpoint/config_changes.h"

enum { USUAL_LONG_SIDE = 1000, USUAL_SHORT_SIDE = 600 };

static const char train_scale[] = "data.train_transforms.img_scale",
                  test_scale[] = "data.test_transforms.img_scale";

/* The draft's own */

static int read_floats(const cJSON *list, float values[DC_MAX_ANCHOR_SIDES]) {
    const int count = DC_MIN(cJSON_GetArraySize(list), DC_MAX_ANCHOR_SIDES);
    for (int i = 0; i < count; i++) values[i] = (float)cJSON_GetArrayItem(list, i)->valuedouble;
    return count;
}

static dc_transform read_size(const cJSON *pair) {
    float sides[DC_MAX_ANCHOR_SIDES] = {1, 1};
    read_floats(pair, sides);
    return (dc_transform){.long_side = (int)fmaxf(sides[0], sides[1]),
                          .short_side = (int)fminf(sides[0], sides[1])};
}

/* Every box suits a model without anchors. */
static dc_view read_view(const dc_draft *d) {
    dc_view view = {.transform = read_size(dc_draft_get(d, test_scale))};
    char key[DC_KEY_SIZE];
    if (!dc_draft_find(d, "anchor_opts", key)) return view;
    const cJSON *anchors = dc_draft_get(d, key);
    float strides[DC_MAX_ANCHOR_SIDES];
    view.stride_count = read_floats(dc_json_at(anchors, "anchor_strides"), strides);
    for (int i = 0; i < view.stride_count; i++) view.strides[i] = (int)strides[i];
    view.scale_count = read_floats(dc_json_at(anchors, "anchor_scales"), view.scales);
    view.ratio_count = read_floats(dc_json_at(anchors, "anchor_ratios"), view.ratios);
    view.least_iou = 0.3;
    return view;
}

/* Choosing */

/* No image is enlarged to more than twice its size, if all are small. */
static dc_transform size_within(dc_transform limit, const dc_dataset *set,
                                const dc_tiling *tiling) {
    enum { SMALLEST = 128, STEP = 32 };
    int long_side = SMALLEST / 2, short_side = SMALLEST / 2;
    for (int i = 0; i < set->image_count; i++) {
        const int width = dc_tile_side(tiling, 0, set->images[i].width);
        const int height = dc_tile_side(tiling, 1, set->images[i].height);
        long_side = DC_MAX(long_side, DC_MAX(width, height));
        short_side = DC_MAX(short_side, DC_MIN(width, height));
    }
    return (dc_transform){.long_side = DC_MIN(DC_ROUND_UP(2 * long_side, STEP), limit.long_side),
                          .short_side =
                              DC_MIN(DC_ROUND_UP(2 * short_side, STEP), limit.short_side)};
}

/* Each change slows training, so it must make a twentieth of the boxes fit. */
static void adopt_if_better(dc_ctx *ctx, const dc_dataset *set, dc_view *view, dc_view other) {
    if (other.scale_count * other.ratio_count > DC_MAX_ANCHOR_SHAPES) return;
    dc_survey before = dc_survey_boxes(ctx, set, view, NULL);
    int gain = before.unfit - dc_survey_boxes(ctx, set, &other, NULL).unfit;
    if (gain > before.targets / 20) *view = other;
}

static dc_view with_tiles(dc_view view, int width, int height) {
    view.tiling = (dc_tiling){{DC_MIN(DC_MAX(width, DC_LEAST_TILE_SIDE), DC_MOST_TILE_SIDE),
                               DC_MIN(DC_MAX(height, DC_LEAST_TILE_SIDE), DC_MOST_TILE_SIDE)},
                              .overlap = DC_USUAL_TILE_OVERLAP};
    return view;
}

/* Tiles are worth their time if a fifth of the boxes are tiny without them, and they show the boxes
 * half as large again. Larger ones are fewer, so they are doubled while few more boxes turn tiny.
 */
static void choose_tiles(dc_ctx *ctx, const dc_dataset *set, dc_view *view) {
    const dc_survey whole = dc_survey_boxes(ctx, set, view, NULL);
    if (whole.tiny <= whole.targets / 5) return;
    const dc_transform size = view->transform;
    for (int factor = 1; factor <= 8; factor *= 2) {
        const dc_view other = with_tiles(*view, factor * size.long_side, factor * size.short_side);
        const dc_survey tiled = dc_survey_boxes(ctx, set, &other, NULL);
        if (tiled.sizes[DC_SURVEY_MEDIAN] < 1.5 * whole.sizes[DC_SURVEY_MEDIAN] ||
            (factor > 1 && tiled.tiny > whole.targets / 20))
            return;
        *view = other;
    }
}

/* Detection need not look at whole images if a tile always has all of an object. */
static bool outgrows_overlap(const dc_dataset *set, const dc_tiling *t) {
    for (const dc_object *o = set->objects; o < set->objects + set->object_count; o++)
        if (!o->crowd && (o->w > t->overlap * t->size[0] || o->h > t->overlap * t->size[1]))
            return true;
    return false;
}

static void choose_size(const dc_start *start, const dc_dataset *set, dc_view *view) {
    const dc_transform limit = view->transform;
    view->transform = size_within(limit, set, &view->tiling);
    dc_view other = *view;
    other.transform = (dc_transform){.long_side = limit.long_side * 4 / 3,
                                     .short_side = limit.short_side * 4 / 3};
    if (!start->keeps_size && view->transform.short_side == limit.short_side)
        adopt_if_better(start->draft.ctx, set, view, other);
}

/* A trained head has outputs for so many anchors, so these can shrink but not become more. */
static void choose_anchors(const dc_start *start, const dc_dataset *set, dc_view *view) {
    static const float slender[] = {0.125F, 0.5F, 1, 2, 8};
    dc_view other = *view;
    if (dc_start_keeps_heads(start)) {
        for (int i = 0; i < other.scale_count; i++) other.scales[i] /= 2;
        adopt_if_better(start->draft.ctx, set, view, other);
        return;
    }
    other.scales[0] /= 2;
    memcpy(other.scales + 1, view->scales, view->scale_count * sizeof *view->scales);
    other.scale_count++;
    adopt_if_better(start->draft.ctx, set, view, other);

    other = *view;
    other.ratio_count = DC_COUNT(slender);
    memcpy(other.ratios, slender, sizeof slender);
    adopt_if_better(start->draft.ctx, set, view, other);
}

/* A model without anchors that takes squares was made for that one size. */
static bool has_one_size(const dc_view *view) {
    return !view->scale_count && view->transform.long_side == view->transform.short_side;
}

dc_view dc_view_choose(const dc_start *start, const dc_dataset *train) {
    dc_view view = read_view(&start->draft);
    if (!train || !train->image_count) return view;
    const bool is_fixed = has_one_size(&view);
    if (!is_fixed && !start->keeps_size) {
        view.transform.long_side = DC_MIN(view.transform.long_side, USUAL_LONG_SIDE);
        view.transform.short_side = DC_MIN(view.transform.short_side, USUAL_SHORT_SIDE);
    }
    if (start->tile_size[0])
        view = with_tiles(view, start->tile_size[0], start->tile_size[1]);
    else
        choose_tiles(start->draft.ctx, train, &view);
    view.tiling.whole_image = outgrows_overlap(train, &view.tiling);
    if (is_fixed) return view;
    choose_size(start, train, &view);
    if (view.scale_count) choose_anchors(start, train, &view);
    return view;
}

dc_view dc_plain_view(dc_ctx *ctx, const dc_dataset *train) {
    dc_start start = {.draft = dc_draft_new(ctx, DC_PLAIN_BASE)};
    dc_view view = dc_view_choose(&start, train);
    dc_draft_release(&start.draft);
    return view;
}

/* Setting */

/* A pair of limits, or a list of pairs, changed as the size for testing is. */
static cJSON *resized(const cJSON *scale, const dc_transform *from, const dc_transform *to) {
    if (cJSON_IsArray(cJSON_GetArrayItem(scale, 0))) {
        cJSON *list = cJSON_CreateArray();
        for (const cJSON *pair = scale->child; list && pair; pair = pair->next)
            cJSON_AddItemToArray(list, resized(pair, from, to));
        return list;
    }
    const dc_transform size = read_size(scale);
    const int sides[] = {DC_MAX(size.long_side * to->long_side / from->long_side, 1),
                         DC_MAX(size.short_side * to->short_side / from->short_side, 1)};
    return cJSON_CreateIntArray(sides, 2);
}

static void set_anchors(dc_draft *d, const dc_view *view) {
    char key[DC_KEY_SIZE];
    cJSON *anchors = cJSON_CreateObject();
    dc_config_merge(d->ctx, anchors, "anchor_scales",
                    cJSON_CreateFloatArray(view->scales, view->scale_count));
    dc_config_merge(d->ctx, anchors, "anchor_ratios",
                    cJSON_CreateFloatArray(view->ratios, view->ratio_count));
    dc_draft_find(d, "anchor_opts", key);
    dc_draft_put(d, key, anchors);
}

void dc_view_adopt(dc_draft *d, const dc_view *view) {
    const dc_view own = read_view(d);
    const char *const scales[] = {train_scale, test_scale};
    for (int i = 0; i < DC_COUNT(scales) && !has_one_size(&own); i++)
        dc_draft_put(d, scales[i],
                     resized(dc_draft_get(d, scales[i]), &own.transform, &view->transform));
    if (view->scales[0] != own.scales[0] || view->ratio_count != own.ratio_count)
        set_anchors(d, view);
    /* Each size costs a plan, and a user's images may all differ. */
    const int divisor = dc_draft_int(d, "data.train_transforms.pad_divisor");
    if (dc_draft_int(d, "data.test_transforms.pad_divisor") < divisor)
        dc_draft_set(d, "data.test_transforms.pad_divisor", "%d", divisor);
    if (!dc_has_tiles(&view->tiling)) return;
    dc_draft_put(d, "data.tile_size", cJSON_CreateIntArray(view->tiling.size, 2));
    if (!view->tiling.whole_image) dc_draft_set(d, "data.tile_whole_image", "false");
}
