#include "fuzz.h"

#include "data/formats/formats.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    fuzz_write("a.xml", bytes, size);
    fuzz_write("a.jpg", "", 0);
    dc_dataset *set;
    if (dc_dataset_open(ctx, &set, ".", &(dc_dataset_options){.images = "."}) == DC_OK)
        dc_dataset_free(set);
}
