#include "fuzz.h"

#include <string.h>

#include "base/os/file.h"
#include "data/formats/formats.h"

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    static const char xml[] =
        "<annotation><size><width>9</width><height>9</height></size></annotation>";
    if (memchr(bytes, '{', size)) return; /* it could be COCO JSON, which has its own target */
    if (!dc_is_folder("Annotations")) {
        dc_make_folder(ctx, "Annotations");
        fuzz_write("Annotations/1.xml", xml, strlen(xml));
        fuzz_write("Annotations/a b.xml", xml, strlen(xml));
        fuzz_write("Annotations/2.jpg", "", 0);
    }
    dc_finding_log log = {0};
    dc_dataset_options options = {.log = size % 2 ? &log : NULL};
    dc_dataset *set;
    if (dc_dataset_open(ctx, &set, fuzz_write("list.txt", bytes, size), &options) == DC_OK)
        dc_dataset_free(set);
    dc_finding_log_release(&log);
}
