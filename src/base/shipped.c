#include "base/shipped.h"

#include "base/text.h"

bool dc_is_shipped(const char *path) {
    return dc_starts_with(path, DC_SHIPPED_PREFIX);
}

const dc_shipped_config dc_shipped_configs[] = {
#include "configs.inc"
    {0},
};
