#include "engine/recipe/masks.h"

#define BOX_HEAD "model.rcnn_head"
#define MASK_HEAD BOX_HEAD ".mask_head"

bool dc_start_has_masks(const dc_start *start) {
    return dc_draft_get(&start->draft, MASK_HEAD);
}

/* A cascade's first stage is the box head of Faster R-CNN. */
static void keep_first_stage(dc_draft *d) {
    cJSON *stage = cJSON_Duplicate(dc_draft_get(d, BOX_HEAD ".stages.0"), true);
    dc_draft_set(d, BOX_HEAD, "{\"type\": \"BoxHead\", \"stages\": null}");
    dc_draft_put(d, BOX_HEAD, stage);
    dc_draft_set(d, BOX_HEAD ".loss_bbox_opts", "{\"type\": \"L1Loss\", \"beta\": null}");
    dc_note(d->ctx, "Cascade R-CNN has no mask head, so the model is Mask R-CNN on its backbone");
}

/* Mask R-CNN's head, as wide as the pyramid, and pooled from it as the boxes are. */
static void add_head(dc_draft *d) {
    enum { USUAL_DETECTIONS = 100 };
    const int width = dc_draft_int(d, "model.neck.out_channels");
    cJSON *extractor = cJSON_Duplicate(dc_draft_get(d, BOX_HEAD ".roi_extractor_opts"), true);
    if (width) dc_draft_set(d, MASK_HEAD ".conv_out_channels", "%d", width);
    dc_draft_put(d, MASK_HEAD ".roi_extractor_opts", extractor);
    dc_draft_set(d, MASK_HEAD ".roi_extractor_opts.output_size", "[14, 14]");
    if (dc_draft_int(d, BOX_HEAD ".test_opts.max_per_img") <= 0)
        dc_draft_set(d, BOX_HEAD ".test_opts.max_per_img", "%d", USUAL_DETECTIONS);
}

void dc_start_add_masks(dc_start *start) {
    dc_draft *d = &start->draft;
    if (!dc_ok(d->ctx) || dc_start_has_masks(start)) return;
    const bool is_cascade = dc_draft_get(d, BOX_HEAD ".stages");
    if (!dc_draft_get(d, BOX_HEAD) || (is_cascade && dc_start_keeps_heads(start))) {
        const char *weights = dc_start_keeps_heads(start) ? dc_start_weights(start) : "this model";
        dc_fail(d->ctx, DC_ERR_USAGE,
                "%s cannot have a mask head, which only Faster R-CNN takes; with --masks, use "
                "--model mask-rcnn-r50, best or small, or leave --model out",
                weights);
        return;
    }
    if (is_cascade) keep_first_stage(d);
    add_head(d);
}

void dc_start_drop_masks(dc_start *start) {
    dc_draft_set(&start->draft, MASK_HEAD, "null");
}
