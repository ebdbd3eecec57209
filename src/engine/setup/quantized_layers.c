#include "engine/setup/quantized_layers.h"

#include "base/advice.h"
#include "export/precision.h"
#include "nn/conv/quantized/quantized.h"

int dc_quantize_layers(const dc_setup *setup) {
    const dc_quantization_settings *q = &setup->settings.quantization;
    const dc_parameters *all = &setup->model->parameters;
    for (int i = 0; i < all->entry_count; i++) all->entries[i]->input = (dc_quantization){0};
    if (!q->format || !dc_expect_byte_format(setup->device, q->format)) return 0;
    int count = 0;
    const char *name;
    for (int i = 0; (name = dc_config_key(q->scales, i)); i++) {
        const dc_parameter *p = dc_parameters_find(all, name);
        if (!p) {
            dc_config_fail(q->scales, name,
                           "the model has no such weight; measure the scales again "
                           "with " DC_ADVICE_QUANTIZE);
            return 0;
        }
        dc_entry *weight = all->entries[p->entry->index];
        weight->input = (dc_quantization){q->format, dc_read_scale(q->scales, name)};
        count += dc_can_quantize(weight->values.spec);
    }
    return count;
}
