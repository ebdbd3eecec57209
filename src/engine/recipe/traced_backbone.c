#include "engine/recipe/traced_backbone.h"

#include "autograd/ops/ops.h"
#include "cvops/pyramid.h"
#include "script/script.h"

enum { TRIAL_SIDE = 256, MOST_MAPS = DC_MAX_LEVELS - 1 }; /* the neck adds a coarser level */

/* Returns how many feature maps there are. The model is only recorded. */
static int measure(dc_ctx *ctx, const char *path, int strides[MOST_MAPS]) {
    dc_device *device = dc_device_new(ctx, DC_CPU);
    dc_script *script = dc_script_open(device, path);
    dc_tape *t = script ? dc_tape_new(device) : NULL;
    dc_tensor *maps[MOST_MAPS];
    const dc_spec image = DC_SPEC(DC_F32, 1, TRIAL_SIDE, TRIAL_SIDE, 3);
    const int count =
        t ? dc_script_forward_images(t, script, dc_full(t, image, 0), MOST_MAPS, maps) : 0;
    if (count > MOST_MAPS)
        dc_fail(ctx, DC_ERR_DATA, "%s returns %d feature maps, and init takes up to %d", path,
                count, MOST_MAPS);
    for (int i = 0; i < count && dc_ok(ctx); i++) {
        const int height = dc_tensor_dim(maps[i], 1), width = dc_tensor_dim(maps[i], 2);
        strides[i] = TRIAL_SIDE / width;
        if (height != width || TRIAL_SIDE % width || (i && strides[i] != 2 * strides[i - 1]))
            dc_fail(ctx, DC_ERR_DATA,
                    "%s: its feature map %d is %d x %d for an image of %d x %d; init needs sides "
                    "that divide the image's, and halve from each map to the next",
                    path, i, width, height, TRIAL_SIDE, TRIAL_SIDE);
    }
    dc_tape_free(t);
    dc_script_free(script);
    dc_device_close(device);
    return count;
}

void dc_draft_traced_backbone(dc_draft *d, const char *path) {
    enum { FINEST_CELLS = 14 }; /* a box of twice that many goes to the second level */
    int strides[MOST_MAPS + 1] = {0};
    const int count = measure(d->ctx, path, strides);
    if (count < 1 || !dc_ok(d->ctx)) return;
    strides[count] = 2 * strides[count - 1];
    dc_draft_set(d, "model.backbone",
                 "{\"type\": \"torchscript\", \"pretrained\": null, \"frozen_stages\": null}");
    dc_draft_set_string(d, "model.backbone.file", path);
    dc_draft_set(d, "model.neck.num_outs", "%d", count + 1);
    dc_draft_put(d, "model.rpn_head.anchor_opts.anchor_strides",
                 cJSON_CreateIntArray(strides, count + 1));
    dc_draft_put(d, "model.rcnn_head.roi_extractor_opts.featmap_strides",
                 cJSON_CreateIntArray(strides, count));
    dc_draft_set(d, "model.rcnn_head.roi_extractor_opts.finest_scale", "%d",
                 FINEST_CELLS * strides[0]);
}
