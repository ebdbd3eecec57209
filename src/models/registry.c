/* Plain tables, since static linking can drop files that register themselves. */
#include <stdio.h>

#include "models/backbones/custom.h"

#include "base/os/thread.h"

extern const dc_backbone_class dc_resnet18, dc_resnet34, dc_resnet50, dc_resnet101, dc_resnet152;
extern const dc_backbone_class dc_resnext50, dc_resnext101;
extern const dc_backbone_class dc_dinov2_small, dc_dinov2_base, dc_torchscript;
extern const dc_neck_class dc_fpn, dc_simple_fpn, dc_c2f;
extern const dc_dense_head_class dc_rpn_head, dc_retina_head;
extern const dc_roi_head_class dc_box_head, dc_cascade_head;
extern const dc_mask_head_class dc_fcn_mask_head;
extern const dc_detector_class dc_faster_rcnn, dc_retinanet, dc_detr, dc_rf_detr;

enum { MOST_CLASSES = 64 };

typedef struct {
    bool has_default; /* the first class, for a section without a `type` */
    const dc_class_info *classes[MOST_CLASSES];
} registry;

static registry backbones = {false,
                             {&dc_resnet18.info, &dc_resnet34.info, &dc_resnet50.info,
                              &dc_resnet101.info, &dc_resnet152.info, &dc_resnext50.info,
                              &dc_resnext101.info, &dc_dinov2_small.info, &dc_dinov2_base.info,
                              &dc_torchscript.info}};
static const registry necks = {true, {&dc_fpn.info, &dc_simple_fpn.info, &dc_c2f.info}};
static const registry proposing_heads = {true, {&dc_rpn_head.info}};
static const registry detecting_heads = {true, {&dc_retina_head.info}};
static const registry roi_heads = {true, {&dc_box_head.info, &dc_cascade_head.info}};
static const registry mask_heads = {true, {&dc_fcn_mask_head.info}};
static const registry detectors = {
    true, {&dc_faster_rcnn.info, &dc_retinanet.info, &dc_detr.info, &dc_rf_detr.info}};

/* Programs add backbones, and nothing ever removes one. */
static dc_custom_backbone custom_backbones[MOST_CLASSES];
static dc_mutex backbones_lock = DC_MUTEX_INIT;

dc_status dc_register_backbone(dc_ctx *ctx, const char *type, dc_backbone_fn *build, void *user) {
    if (!ctx) return DC_ERR_USAGE;
    if (!type || !*type || strlen(type) >= DC_TYPE_SIZE || !build)
        return dc_fail(ctx, DC_ERR_USAGE,
                       "a backbone needs a name of 1 to %d bytes, and a function that builds it",
                       DC_TYPE_SIZE - 1);
    dc_mutex_lock(&backbones_lock);
    int at = 0;
    for (; at < MOST_CLASSES && backbones.classes[at]; at++)
        if (strcmp(backbones.classes[at]->type, type) == 0)
            dc_fail(ctx, DC_ERR_USAGE, "there is a backbone named \"%s\" already", type);
    if (at == MOST_CLASSES) {
        dc_fail(ctx, DC_ERR_USAGE, "there is no room for more than %d backbones", MOST_CLASSES);
    } else if (dc_ok(ctx)) {
        dc_custom_backbone *c = &custom_backbones[at];
        *c = (dc_custom_backbone){.build = build, .user = user};
        snprintf(c->type, sizeof c->type, "%s", type);
        dc_custom_backbone_complete(c);
        backbones.classes[at] = &c->is.info;
    }
    dc_mutex_unlock(&backbones_lock);
    return dc_ctx_status(ctx);
}

/* Returns the class that the config names, and gives it a `self`, which is NULL after an error. */
static const void *choose(dc_builder b, const registry *r, void **self) {
    const char *types[MOST_CLASSES + 1] = {0};
    for (int i = 0; i < MOST_CLASSES && r->classes[i]; i++) types[i] = r->classes[i]->type;
    const dc_class_info *info =
        r->classes[dc_config_choice(b.config, "type", types, r->has_default ? 0 : -1)];
    dc_ctx *ctx = dc_module_ctx(b.module);
    *self = dc_ok(ctx) ? dc_pool_alloc(ctx, &b.module->store->pool, 1, info->size) : NULL;
    return info;
}

dc_backbone dc_build_backbone(dc_builder b, dc_pyramid_spec *spec) {
    dc_backbone c;
    dc_mutex_lock(&backbones_lock);
    c.is = choose(b, &backbones, &c.self);
    dc_mutex_unlock(&backbones_lock);
    const char *pretrained = c.self && c.is->brings_weights
                                 ? dc_config_string_or(b.config, "pretrained", "None")
                                 : dc_config_string(b.config, "pretrained");
    b.facts->pretrained = strcmp(pretrained, "None") == 0 ? NULL : pretrained;
    if (c.self) *spec = c.is->init(c.self, b, c.is->variant);
    return c;
}

dc_neck dc_build_neck(dc_builder b, dc_pyramid_spec *spec) {
    dc_neck c;
    c.is = choose(b, &necks, &c.self);
    if (c.self) *spec = c.is->init(c.self, b, *spec);
    return c;
}

static dc_dense_head build_dense_head(dc_builder b, const registry *r, dc_pyramid_spec in) {
    dc_dense_head c;
    c.is = choose(b, r, &c.self);
    if (c.self) c.is->init(c.self, b, in);
    return c;
}

dc_dense_head dc_build_proposing_head(dc_builder b, dc_pyramid_spec in) {
    return build_dense_head(b, &proposing_heads, in);
}

dc_dense_head dc_build_detecting_head(dc_builder b, dc_pyramid_spec in) {
    return build_dense_head(b, &detecting_heads, in);
}

dc_mask_head dc_build_mask_head(dc_builder b, dc_pyramid_spec in) {
    dc_mask_head c;
    c.is = choose(b, &mask_heads, &c.self);
    if (c.self) c.is->init(c.self, b, in);
    return c;
}

dc_roi_head dc_build_roi_head(dc_builder b, dc_pyramid_spec in) {
    dc_roi_head c;
    c.is = choose(b, &roi_heads, &c.self);
    if (c.self) c.is->init(c.self, b, in);
    return c;
}

dc_built_detector dc_build_detector(dc_builder b) {
    dc_built_detector c;
    c.is = choose(b, &detectors, &c.self);
    if (c.self) c.is->init(c.self, b);
    return c;
}
