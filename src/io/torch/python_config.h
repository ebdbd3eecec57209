/* Reads the Python text of a config, as mmdetection keeps it in a checkpoint. Nothing is run. */
#ifndef DC_IO_TORCH_PYTHON_CONFIG_H
#define DC_IO_TORCH_PYTHON_CONFIG_H

#include "base/text/json.h"

/* An object of the text's variables, for cJSON_Delete; or NULL with an error. What is more than a
 * literal or an earlier variable reads as null, and very long lists and dicts are cut short. A
 * dict that is assigned again is merged, as early versions stored a config after its bases. */
cJSON *dc_python_config_parse(dc_ctx *ctx, const char *text);

#endif
