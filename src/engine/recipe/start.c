#include "engine/recipe/start.h"

#include <string.h>

#include "base/text/text.h"
#include "engine/recipe/stored_detector.h"
#include "engine/recipe/traced_backbone.h"
#include "engine/setup/backbone_file.h"
#include "io/zoo/zoo.h"

enum { USUAL_STEPS = 600, TRANSFORMER_STEPS = 1500 };

/* All else about a recipe is in its config. */
static const struct {
    const char *name, *config;
    int steps;
    bool keeps_size;
} recipes[] = {
    {"best", DC_SHIPPED_PREFIX "recipe_best", 3500, false},
    {"small", DC_SHIPPED_PREFIX "recipe_small", 600, true},
};

static const char *base_for(const char *backbone) {
    if (!dc_is_dinov2(backbone)) return DC_PLAIN_BASE;
    if (strcmp(backbone, "dinov2_small") == 0)
        return DC_SHIPPED_PREFIX "cascade_rcnn_dinov2_small_voc";
    return DC_SHIPPED_PREFIX "cascade_rcnn_dinov2_base_voc";
}

static dc_start on_backbone(dc_ctx *ctx, const char *backbone, const char *weights) {
    dc_start s = {.draft = dc_draft_new(ctx, base_for(backbone))};
    dc_draft_set_string(&s.draft, "model.backbone.type", backbone);
    if (weights) dc_draft_set_string(&s.draft, "model.backbone.pretrained", weights);
    return s;
}

static dc_start on_detector(dc_ctx *ctx, const dc_zoo_model *model) {
    dc_start s = {.draft = dc_draft_new(ctx, model->config)};
    dc_draft_load_from(&s.draft, model->name);
    return s;
}

static dc_start by_name(dc_ctx *ctx, const char *name) {
    const char *near = dc_zoo_near_name(name);
    for (int i = 0; i < DC_COUNT(recipes); i++) {
        if (strcmp(name, recipes[i].name) == 0)
            return (dc_start){dc_draft_new(ctx, recipes[i].config), recipes[i].steps,
                              .keeps_size = recipes[i].keeps_size};
        if (dc_is_near(name, recipes[i].name)) near = recipes[i].name;
    }
    const dc_zoo_model *model = dc_zoo_find(name);
    if (model && model->config) return on_detector(ctx, model);
    if (model && model->backbone) return on_backbone(ctx, model->backbone, name);
    if (dc_is_file(name))
        dc_fail(ctx, DC_ERR_USAGE, "--model takes a name; give the file %s as --pretrained", name);
    else if (near)
        dc_fail(ctx, DC_ERR_USAGE, "no model is named \"%s\"; did you mean %s?", name, near);
    else
        dc_fail(ctx, DC_ERR_USAGE,
                "no model is named \"%s\"; use best, small or one that `detc models` lists", name);
    return (dc_start){.draft.ctx = ctx};
}

/* Other weights than the model's own */

static void use_pretrained(dc_start *s, const char *weights) {
    dc_draft_set_string(&s->draft, "model.backbone.pretrained", weights);
    if (dc_start_keeps_heads(s)) dc_draft_set(&s->draft, "load_from", "null");
}

static void use_no_weights(dc_start *s) {
    use_pretrained(s, "None");
    dc_draft_set(&s->draft, "model.backbone.frozen_stages", "0");
}

static dc_start on_stored_backbone(dc_ctx *ctx, const dc_weight_file *file, const char *path) {
    char why[DC_MESSAGE_SIZE];
    dc_start s = on_backbone(ctx, dc_holds_dinov2(file) ? dc_dinov2_of(file).type : "", NULL);
    dc_draft_stored_backbone(&s.draft, file, path);
    use_pretrained(&s, path);
    if (dc_ok(ctx) && dc_holds_dinov2(file) && !dc_draft_loads(&s.draft, why))
        dc_fail(ctx, DC_ERR_DATA, "%s holds a kind of DINOv2 that detc cannot build: %s", path,
                why);
    return s;
}

/* The heads of torchvision's detectors are of no use to us, and are not listed. */
static bool has_heads(const dc_weight_file *file, const char *path) {
    const dc_weight_origin origin = dc_weight_file_origin(file);
    return origin != DC_ORIGIN_BACKBONE && origin != DC_ORIGIN_TORCHVISION &&
           !dc_zoo_meant_by(path);
}

/* A traced ResNet trains faster as the built-in one, and its checkpoints then need no other file.
 */
static bool needs_its_code(const dc_weight_file *file, const char *path) {
    if (!dc_weight_file_is_torchscript(file) || dc_holds_dinov2(file)) return false;
    dc_ctx *quiet = dc_ctx_new();
    const bool is_resnet = quiet && dc_resnet_of(quiet, file, path).type;
    dc_ctx_free(quiet);
    return !is_resnet;
}

static dc_start from_file(dc_ctx *ctx, const dc_weight_file *file, const char *path) {
    char why[DC_MESSAGE_SIZE];
    dc_start s = {.draft.ctx = ctx};
    if (has_heads(file, path) && dc_draft_stored_detector(ctx, &s.draft, file, path, why)) {
        s.keeps_size = !cJSON_HasObjectItem(s.draft.own, "base");
        return s;
    }
    if (needs_its_code(file, path)) {
        s.draft = dc_draft_new(ctx, DC_PLAIN_BASE);
        dc_draft_traced_backbone(&s.draft, path);
        return s;
    }
    s = on_stored_backbone(ctx, file, path);
    if (has_heads(file, path) && dc_ok(ctx))
        dc_note(ctx, "only the backbone of %s is used, since init cannot build its heads: %s", path,
                why);
    return s;
}

static void use_file(dc_start *s, const char *model, const dc_weight_file *file, const char *path) {
    dc_ctx *ctx = s->draft.ctx;
    char why[DC_MESSAGE_SIZE] = "its backbone is of another kind";
    const dc_zoo_model *named = dc_zoo_meant_by(path);
    bool fits = true;
    if (named ? named->config != NULL : has_heads(file, path)) {
        dc_draft_load_from(&s->draft, path);
    } else {
        fits = dc_draft_takes_backbone(&s->draft, file);
        dc_draft_stored_backbone(&s->draft, file, path);
        use_pretrained(s, path);
    }
    if (dc_ok(ctx) && !(fits && dc_draft_loads(&s->draft, why)))
        dc_fail(ctx, DC_ERR_DATA, "%s does not suit --model %s: %s; leave out one of the two", path,
                model, why);
}

static dc_start with_steps(dc_start s) {
    char key[DC_KEY_SIZE];
    const bool is_transformer = dc_is_dinov2(dc_draft_string(&s.draft, "model.backbone.type")) ||
                                !dc_draft_find(&s.draft, "anchor_opts", key);
    if (!s.steps) s.steps = is_transformer ? TRANSFORMER_STEPS : USUAL_STEPS;
    return s;
}

dc_start dc_start_plain(dc_ctx *ctx, const char *path, bool is_there) {
    dc_weight_file *file;
    if (!is_there || dc_weight_file_open(ctx, &file, path) != DC_OK)
        return with_steps(on_backbone(ctx, "resnet50", path));
    dc_start s = on_stored_backbone(ctx, file, path);
    dc_weight_file_free(file);
    return with_steps(s);
}

dc_start dc_start_from(dc_ctx *ctx, const char *model, const char *pretrained) {
    const dc_zoo_model *named = pretrained ? dc_zoo_meant_by(pretrained) : NULL;
    if (!model && named && named->config) return with_steps(on_detector(ctx, named));
    dc_start s = model ? by_name(ctx, model) : (dc_start){.draft.ctx = ctx};
    dc_weight_file *file;
    if (pretrained && strcmp(pretrained, "None") == 0) {
        if (!model) s = on_backbone(ctx, "resnet50", NULL);
        use_no_weights(&s);
    } else if (pretrained && dc_ok(ctx) && dc_weight_file_open(ctx, &file, pretrained) == DC_OK) {
        if (model)
            use_file(&s, model, file, pretrained);
        else
            s = from_file(ctx, file, pretrained);
        dc_weight_file_free(file);
    }
    return with_steps(s);
}

bool dc_start_keeps_heads(const dc_start *start) {
    return dc_draft_get(&start->draft, "load_from");
}

const char *dc_start_weights(const dc_start *start) {
    if (!dc_start_keeps_heads(start) && dc_draft_get(&start->draft, "model.backbone.file"))
        return dc_draft_string(&start->draft, "model.backbone.file");
    const char *weights = dc_draft_string(
        &start->draft, dc_start_keeps_heads(start) ? "load_from" : "model.backbone.pretrained");
    return strcmp(weights, "None") == 0 ? NULL : weights;
}
