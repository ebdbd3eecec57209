#include "engine/recipe/stored_detector.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "engine/checkpoint/follow.h"
#include "engine/setup/backbone_file.h"
#include "engine/setup/weights.h"
#include "io/zoo/zoo.h"

/* Trying a draft. The notes and errors of a trial are not the user's, so it has its own context. */

/* NULL with an error. */
static dc_setup *build(dc_ctx *quiet, const dc_draft *d) {
    static const char *const unused[] = {"data.train_ann=-", "data.test_ann=-", "total_epochs=1"};
    char *text = cJSON_PrintUnformatted(d->whole);
    dc_setup *setup = NULL;
    const dc_setup_options options = {.config_path = "its config",
                                      .overrides = unused,
                                      .override_count = DC_COUNT(unused),
                                      .gpu = DC_CPU,
                                      .config_text = text};
    if (!text || dc_setup_new(quiet, &setup, &options) != DC_OK)
        dc_fail(quiet, DC_ERR_MEMORY, "out of memory while trying a config");
    cJSON_free(text);
    return setup;
}

static void load(const dc_setup *setup) {
    const int count = setup->model->facts.class_count;
    dc_class *classes = dc_alloc(setup->ctx, count, sizeof *classes);
    for (int i = 0; classes && i < count; i++) classes[i].name = "";
    if (classes) dc_setup_start_weights(setup, &(dc_dataset){.classes = classes});
    free(classes);
}

bool dc_draft_loads(const dc_draft *d, char why[DC_MESSAGE_SIZE]) {
    dc_ctx *quiet = dc_ctx_new();
    dc_setup *setup = quiet ? build(quiet, d) : NULL;
    if (setup) load(setup);
    const bool loads = setup && dc_ok(quiet);
    if (!loads) snprintf(why, DC_MESSAGE_SIZE, "%s", quiet ? dc_error(quiet) : "out of memory");
    dc_setup_free(setup);
    dc_ctx_free(quiet);
    return loads;
}

/* How many tensors only one of the two has, or has in another size. A class's rows may differ. */
static int distance(const dc_draft *d, const dc_weight_file *file) {
    dc_setup *setup = dc_ok(d->ctx) ? build(d->ctx, d) : NULL;
    if (!setup) return INT_MAX;
    int count = dc_weight_file_count(file, DC_WEIGHTS_MODEL);
    DC_EACH_PARAMETER(p, setup->model->root) {
        const dc_weight *w = dc_weight_file_find(file, DC_WEIGHTS_MODEL, p->name);
        count += w && (p->class_rows || w->count == dc_spec_count(p->spec)) ? -1 : 1;
    }
    dc_setup_free(setup);
    return count;
}

/* What a file tells of its model */

void dc_draft_stored_backbone(dc_draft *d, const dc_weight_file *file, const char *path) {
    const dc_resnet_keys resnet =
        dc_holds_dinov2(file) ? (dc_resnet_keys){0} : dc_resnet_of(d->ctx, file, path);
    const dc_dinov2_keys dinov2 = dc_holds_dinov2(file) ? dc_dinov2_of(file) : (dc_dinov2_keys){0};
    if (!dc_ok(d->ctx)) return;
    dc_draft_set_string(d, "model.backbone.type", resnet.type ? resnet.type : dinov2.type);
    const struct {
        const char *name;
        int value;
    } sizes[] = {{"base_channels", resnet.base_channels}, {"groups", resnet.groups},
                 {"base_width", resnet.base_width},       {"embed_dims", dinov2.embed_dims},
                 {"num_heads", dinov2.num_heads},         {"num_layers", dinov2.num_layers},
                 {"position_grid", dinov2.position_grid}};
    for (int i = 0; i < DC_COUNT(sizes); i++)
        if (sizes[i].value)
            dc_draft_set(d, "model.backbone", "{\"%s\": %d}", sizes[i].name, sizes[i].value);
}

/* 0 if there is no such tensor. */
static int rows_of(const dc_weight_file *file, const char *name) {
    const dc_weight *w = dc_weight_file_find(file, DC_WEIGHTS_MODEL, name);
    return w && w->rank ? (int)DC_MIN(w->shape[0], INT_MAX) : 0;
}

static void take_widths(dc_draft *d, const dc_weight_file *file) {
    static const char *const widths[][2] = {
        {"model.neck.out_channels", "neck.lateral_convs.0.conv.weight"},
        {"model.rpn_head.feat_channels", "rpn_head.rpn_conv.weight"},
        {"model.bbox_head.feat_channels", "bbox_head.cls_convs.0.conv.weight"}};
    static const char *const box_heads[] = {"roi_head.bbox_head", "roi_head.bbox_head.0"};
    for (int i = 0; i < DC_COUNT(widths); i++) {
        const int usual = dc_draft_int(d, widths[i][0]), stored = rows_of(file, widths[i][1]);
        if (usual && stored && stored != usual) dc_draft_set(d, widths[i][0], "%d", stored);
    }
    for (int i = 0; i < DC_COUNT(box_heads) && dc_draft_get(d, "model.rcnn_head"); i++) {
        int layers[8], count = 0;
        for (char name[DC_KEY_SIZE]; count < DC_COUNT(layers); count++) {
            snprintf(name, sizeof name, "%s.shared_fcs.%d.weight", box_heads[i], count);
            layers[count] = rows_of(file, name);
            if (!layers[count]) break;
        }
        if (count)
            dc_draft_put(d, "model.rcnn_head.fc_out_channels", cJSON_CreateIntArray(layers, count));
    }
}

void dc_draft_load_from(dc_draft *d, const char *path) {
    if (dc_draft_get(d, "model.backbone.pretrained"))
        dc_draft_set_string(d, "model.backbone.pretrained", "None");
    dc_draft_set_string(d, "load_from", path);
}

/* What the file's config says of the model and of how to train it, and nothing of its data. */
static void take_config(dc_draft *d, const dc_weight_file *file, const char *path) {
    static const char *const kept[] = {"data.batch_size",
                                       "data.sorted_batches",
                                       "data.channel_order",
                                       "data.train_transforms",
                                       "data.test_transforms",
                                       "model",
                                       "optimizer",
                                       "lr_opts",
                                       "ema",
                                       "gpu.graph_limit_mib"};
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    cJSON *then = dc_trained_as(d->ctx, meta, path);
    if (meta->python_config) /* which gives the size for testing alone */
        cJSON_DeleteItemFromObjectCaseSensitive((cJSON *)dc_json_at(then, "data.test_transforms"),
                                                "img_scale");
    for (int i = 0; i < DC_COUNT(kept); i++) dc_draft_copy(d, kept[i], then);
    cJSON_Delete(then);
}

bool dc_draft_takes_backbone(const dc_draft *d, const dc_weight_file *file) {
    return dc_is_dinov2(dc_draft_string(d, "model.backbone.type")) == dc_holds_dinov2(file);
}

/* `base` is NULL for a file that has a whole config. A backbone that the base builds in its own
 * way, as a detector does with DINOv2, stays as it is there. */
static dc_draft draft_on(dc_ctx *ctx, const char *base, const dc_weight_file *file,
                         const char *path) {
    dc_draft d = dc_draft_new(ctx, base);
    if (base && !dc_draft_takes_backbone(&d, file))
        dc_fail(ctx, DC_ERR_DATA, "%s has another kind of backbone than %s", path, base);
    if (base && !dc_holds_dinov2(file)) dc_draft_stored_backbone(&d, file, path);
    if (base) take_widths(&d, file);
    take_config(&d, file, path);
    dc_draft_load_from(&d, path);
    return d;
}

/* NULL if none can be built with the file's backbone. */
static const char *nearest_config(const dc_weight_file *file, const char *path) {
    const char *nearest = NULL;
    int least = INT_MAX;
    dc_ctx *quiet = dc_ctx_new();
    for (const dc_zoo_model *m = dc_zoo_models(); quiet && m->name; m++) {
        if (!m->config) continue;
        dc_draft d = draft_on(quiet, m->config, file, path);
        const int count = distance(&d, file);
        if (count < least) nearest = m->config;
        least = DC_MIN(least, count);
        dc_draft_release(&d);
        dc_clear_error(quiet);
    }
    dc_ctx_free(quiet);
    return nearest;
}

bool dc_draft_stored_detector(dc_ctx *ctx, dc_draft *d, const dc_weight_file *file,
                              const char *path, char why[DC_MESSAGE_SIZE]) {
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    const bool has_config = meta->config && !meta->python_config;
    const char *base = has_config ? NULL : nearest_config(file, path);
    snprintf(why, DC_MESSAGE_SIZE, "it is like none of the detectors in `detc models`");
    if (!has_config && !base) return false;
    *d = draft_on(ctx, base, file, path);
    if (dc_ok(ctx) && dc_draft_loads(d, why)) return true;
    dc_draft_release(d);
    return false;
}
