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
static dc_transform size_within(dc_transform limit, const dc_dataset *set) {
    enum { SMALLEST = 128, STEP = 32 };
    int long_side = SMALLEST / 2, short_side = SMALLEST / 2;
    for (int i = 0; i < set->image_count; i++) {
        long_side = DC_MAX(long_side, DC_MAX(set->images[i].width, set->images[i].height));
        short_side = DC_MAX(short_side, DC_MIN(set->images[i].width, set->images[i].height));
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

static void choose_size(const dc_start *start, const dc_dataset *set, dc_view *view) {
    dc_transform limit = view->transform;
    if (!start->keeps_size) {
        limit.long_side = DC_MIN(limit.long_side, USUAL_LONG_SIDE);
        limit.short_side = DC_MIN(limit.short_side, USUAL_SHORT_SIDE);
    }
    view->transform = size_within(limit, set);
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

static dc_view choose(const dc_start *start, const dc_dataset *train) {
    dc_view view = read_view(&start->draft);
    if (!train || !train->image_count || has_one_size(&view)) return view;
    choose_size(start, train, &view);
    if (view.scale_count) choose_anchors(start, train, &view);
    return view;
}

dc_view dc_plain_view(dc_ctx *ctx, const dc_dataset *train) {
    dc_start start = {.draft = dc_draft_new(ctx, DC_PLAIN_BASE)};
    dc_view view = choose(&start, train);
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

dc_view dc_view_adopt(dc_start *start, const dc_dataset *train) {
    dc_draft *d = &start->draft;
    const dc_view own = read_view(d), view = choose(start, train);
    const char *const scales[] = {train_scale, test_scale};
    for (int i = 0; i < DC_COUNT(scales) && !has_one_size(&own); i++)
        dc_draft_put(d, scales[i],
                     resized(dc_draft_get(d, scales[i]), &own.transform, &view.transform));
    if (view.scales[0] != own.scales[0] || view.ratio_count != own.ratio_count)
        set_anchors(d, &view);
    /* Each size costs a plan, and a user's images may all differ. */
    const int divisor = dc_draft_int(d, "data.train_transforms.pad_divisor");
    if (dc_draft_int(d, "data.test_transforms.pad_divisor") < divisor)
        dc_draft_set(d, "data.test_transforms.pad_divisor", "%d", divisor);
    return view;
}
