/* The program adds its modules to the detector's own tree, so they train, save and export as the
 * rest of it does. */
#include "models/backbones/custom.h"

#include "autograd/ops/ops.h"

enum { RGB = 3, TRIAL_SIDE = 256 };

typedef struct {
    dc_module *root;
} backbone;

static void fix_statistics(dc_module *m) {
    if (m->kind == DC_MODULE_BATCH_NORM) m->training = false;
    for (dc_module *child = m->children; child; child = child->next) fix_statistics(child);
}

/* All that comes before the end of so many outputs. */
static void freeze(dc_module *root, int outputs) {
    for (dc_module *child = root->children; child && outputs > 0; child = child->next) {
        dc_module_freeze(child, true);
        dc_module_train(child, false);
        outputs -= child->is_output;
    }
}

static dc_pyramid outputs_of(const void *self, dc_tape *t, dc_tensor *x) {
    const dc_module *root = ((const backbone *)self)->root;
    dc_pyramid y = {0};
    for (dc_module *child = root->children; child; child = child->next) {
        x = dc_forward(t, child, x);
        if (!child->is_output) continue;
        dc_module_expect(child, x->spec.rank == 4, "an output must be [N,H,W,C]");
        y.level[y.count++] = x;
    }
    return y;
}

dc_pyramid_spec dc_measure_backbone(const dc_module *root, dc_plain_backbone_fn *outputs,
                                    const void *self) {
    dc_pyramid_spec spec = {0};
    dc_tape *t = dc_tape_new(root->store->device);
    if (!t) return spec;
    dc_enable_grad(t, false);
    dc_spec image = DC_SPEC(dc_feature_dtype(root->store->device), 1, TRIAL_SIDE, TRIAL_SIDE, RGB);
    dc_pyramid y = outputs(self, t, dc_full(t, image, 0));
    for (; spec.count < y.count; spec.count++)
        spec.width[spec.count] = dc_spec_columns(y.level[spec.count]->spec);
    dc_tape_free(t);
    return spec;
}

static dc_pyramid_spec init(void *self, dc_builder b, const void *variant) {
    const dc_custom_backbone *c = variant;
    dc_module *root = ((backbone *)self)->root = b.module;
    root->is_backbone = true;
    c->build(root, b.config, c->user);
    int count = 0;
    for (const dc_module *child = root->children; child; child = child->next)
        count += child->is_output;
    dc_module_expect(root, count >= 1 && count <= DC_MAX_LEVELS,
                     "%s has %d outputs; mark 1 to %d children with dc_backbone_output", c->type,
                     count, DC_MAX_LEVELS);
    freeze(root, dc_config_int_or(b.config, "frozen_stages", -1, count, 0));
    if (dc_config_bool_or(b.config, "norm_eval", true)) fix_statistics(root);
    return dc_module_ok(root) ? dc_measure_backbone(root, outputs_of, self) : (dc_pyramid_spec){0};
}

/* As a feature map of this many channels, cut or padded with zeros. */
static dc_tensor *with_channels(dc_tape *t, dc_tensor *x, int channels) {
    dc_spec spec = dc_spec_as(x->spec, dc_feature_dtype(dc_tape_device(t)));
    spec.dim[spec.rank - 1] = channels;
    return dc_rearrange(t, x, NULL, spec);
}

dc_pyramid dc_run_backbone(dc_tape *t, dc_plain_backbone_fn *outputs, const void *self,
                           dc_tensor *images) {
    dc_pyramid y = outputs(self, t, with_channels(t, images, RGB));
    const int multiple = dc_tape_device(t)->channel_multiple;
    for (int i = 0; i < y.count; i++)
        y.level[i] =
            with_channels(t, y.level[i], DC_ROUND_UP(dc_spec_columns(y.level[i]->spec), multiple));
    return y;
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_tensor *images) {
    return dc_run_backbone(t, outputs_of, self, images);
}

void dc_custom_backbone_complete(dc_custom_backbone *c) {
    c->is = (dc_backbone_class){{c->type, sizeof(backbone)}, init, forward, .variant = c};
}
