/* Which of a model's layers compute in 8 bits. */
#ifndef DC_ENGINE_SETUP_QUANTIZED_LAYERS_H
#define DC_ENGINE_SETUP_QUANTIZED_LAYERS_H

#include "engine/setup/setup.h"

/* Those that the settings have a scale for, from the next plan on; and no others. The model must
 * only detect from then on. Returns how many they are, which is 0 after an error. */
int dc_quantize_layers(const dc_setup *setup);

/* Whether a model that has been loaded to detect does that. The CPU would only lose by it. */
static inline bool dc_runs_quantized(const dc_setup *setup) {
    return setup->settings.quantization.format && dc_is_gpu(setup->device);
}

#endif
