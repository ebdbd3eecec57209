#include "models/model.h"

#include <stdlib.h>

dc_status dc_model_new(dc_model **out, dc_device *device, dc_config *section, bool only_predicts) {
    dc_model *model = *out = dc_alloc(device->ctx, 1, sizeof *model);
    if (model) {
        model->parameters =
            (dc_parameters){device, .of_detector = true, .only_predicts = only_predicts};
        model->root = dc_module_root(&model->parameters);
    }
    if (model && model->root)
        model->detector = dc_build_detector((dc_builder){section, model->root, &model->facts});
    if (!dc_ok(device->ctx)) {
        dc_model_free(model);
        *out = NULL;
    }
    return dc_ctx_status(device->ctx);
}

void dc_model_free(dc_model *model) {
    if (model) dc_parameters_release(&model->parameters);
    free(model);
}

void dc_add_loss(dc_tape *t, dc_losses *losses, const char *name, dc_tensor *value) {
    dc_ctx *ctx = dc_tape_device(t)->ctx;
    if (!dc_grow(ctx, &losses->name, &losses->name_capacity, losses->count + 1, sizeof(char *)) ||
        !dc_grow(ctx, &losses->value, &losses->value_capacity, losses->count + 1,
                 sizeof(dc_tensor *)))
        return;
    losses->value[losses->count] = dc_label(t, value, "%s", name);
    losses->name[losses->count++] = value->label;
}

void dc_losses_release(dc_losses *losses) {
    free(losses->name);
    free(losses->value);
    *losses = (dc_losses){0};
}

dc_losses dc_model_losses(const dc_model *model, dc_tape *t, const dc_scene *scene) {
    dc_losses losses = {0};
    model->detector.is->losses(model->detector.self, t, scene, &losses);
    return losses;
}

dc_boxes dc_model_detect(const dc_model *model, dc_tape *t, const dc_scene *scene) {
    return model->detector.is->detect(model->detector.self, t, scene);
}
