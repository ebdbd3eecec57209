#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "engine/setup/settings.h"

/* The input is a file, and then perhaps a NUL and an override. */
void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    /* A base is read, so keep it in the current folder. */
    if (memchr(bytes, '/', size) || memchr(bytes, '\\', size)) return;
    size_t length = strnlen((const char *)bytes, size);
    char *override =
        length < size ? strndup((const char *)bytes + length + 1, size - length - 1) : NULL;
    dc_config *config;
    dc_settings settings;
    if (dc_config_open(ctx, &config, fuzz_write("c.json", bytes, length),
                       (const char *[]){override}, override != NULL) == DC_OK) {
        dc_settings_read(ctx, &settings, config, 1);
        dc_config_finish(config);
        dc_config_text(config);
    }
    dc_config_free(config);
    free(override);
}
