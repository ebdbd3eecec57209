/* Reading train_transforms and test_transforms. */
#ifndef DC_ENGINE_SETUP_TRANSFORM_SETTINGS_H
#define DC_ENGINE_SETUP_TRANSFORM_SETTINGS_H

#include "engine/setup/settings.h"

/* Only training may have what is random. */
void dc_read_transforms(dc_split_settings *s, dc_config *c, bool training);

#endif
