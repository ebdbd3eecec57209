#include "fuzz.h"

#include "data/formats/yolo_data.h"

/* The descriptions are only parsed, since their paths could lead anywhere. */
void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    dc_pool pool = {0};
    dc_yolo_data data = {0};
    fuzz_write("obj.names", bytes, size);
    dc_yolo_add_names(ctx, &pool, ".", &data);
    const char *text =
        dc_pool_format(ctx, &pool, "%.*s", (int)size, size ? (const char *)bytes : "");
    for (int i = 0; i < 2 && text && !fuzz_has_path(bytes, size); i++) {
        dc_clear_error(ctx);
        dc_yolo_data_read(ctx, &pool, i ? "obj.data" : "data.yaml", text, &data);
    }
    dc_pool_release(&pool);
}
