/* A backbone that a TorchScript file describes: {"type": "torchscript", "file": "backbone.pt"}.
 * Its parameters have the file's names, and start from the file's values. */

#include "autograd/ops/ops.h"
#include "base/text/text.h"
#include "models/backbones/custom.h"
#include "script/script.h"

typedef struct {
    const dc_script *script;
} backbone;

static dc_pyramid outputs_of(const void *self, dc_tape *t, dc_tensor *images) {
    const backbone *m = self;
    dc_pyramid y = {0};
    y.count = dc_script_forward_images(t, m->script, images, DC_MAX_LEVELS, y.level);
    if (y.count <= DC_MAX_LEVELS) return y;
    dc_fail(dc_tape_device(t)->ctx, DC_ERR_CONFIG,
            "model.backbone.file: it returns %d feature maps, and the limit is %d", y.count,
            DC_MAX_LEVELS);
    return (dc_pyramid){0};
}

/* The file does not say what a stage is, so the config names what is frozen. */
static void freeze(dc_builder b) {
    const char *const *patterns = NULL;
    const int count =
        dc_config_has(b.config, "frozen") ? dc_config_strings(b.config, "frozen", &patterns) : 0;
    for (int i = 0; i < count && dc_module_ok(b.module); i++) {
        bool matches = false;
        DC_EACH_PARAMETER(p, b.module) {
            if (!dc_wildcard_matches(patterns[i], dc_parameter_name(b.module, p))) continue;
            b.module->store->entries[p->entry->index]->frozen = matches = true;
        }
        if (!matches)
            dc_config_fail(b.config, "frozen", "no tensor's name matches \"%s\"", patterns[i]);
    }
}

static dc_pyramid_spec init(void *self, dc_builder b, const void *variant) {
    (void)variant;
    backbone *m = self;
    m->script = dc_script_open_within(b.module, dc_config_string(b.config, "file"));
    freeze(b);
    dc_module_train(b.module, !dc_config_bool_or(b.config, "norm_eval", true));
    return dc_module_ok(b.module) ? dc_measure_backbone(b.module, outputs_of, m)
                                  : (dc_pyramid_spec){0};
}

static dc_pyramid forward(const void *self, dc_tape *t, dc_tensor *images) {
    return dc_run_backbone(t, outputs_of, self, images);
}

const dc_backbone_class dc_torchscript = {
    {"torchscript", sizeof(backbone)}, init, forward, .brings_weights = true};
