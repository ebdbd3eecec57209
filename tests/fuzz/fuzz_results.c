#include "fuzz.h"

#include <stdlib.h>

#include "data/formats/formats.h"
#include "eval/scores.h"

static const char labels[] =
    "{\"images\": [{\"id\": 1, \"file_name\": \"a.jpg\", \"width\": 64, \"height\": 48}],"
    " \"categories\": [{\"id\": 1, \"name\": \"cat\"}],"
    " \"annotations\": [{\"id\": 1, \"image_id\": 1, \"category_id\": 1, \"bbox\": [1, 2, 3, 4],"
    " \"segmentation\": [[1, 2, 4, 2, 4, 6]]}]}";

static void read_and_score(dc_ctx *ctx, const dc_dataset *set, const char *path) {
    dc_results results = {0};
    if (dc_results_read(ctx, &results, set, path) == DC_OK)
        for (size_t i = 0; i < results.count; i++)
            if (dc_result_fault(&results.items[i])) abort();
    free(dc_score(ctx, &results, set, set->with_masks ? DC_METRIC_SEGM : DC_METRIC_COCO));
    dc_results_release(&results);
}

void fuzz(dc_ctx *ctx, const uint8_t *bytes, size_t size) {
    static dc_dataset *set;
    if (!set && dc_dataset_open(ctx, &set, fuzz_write("labels.json", labels, sizeof labels - 1),
                                &(dc_dataset_options){.with_masks = true}) != DC_OK)
        abort();
    const char *path = fuzz_write("results.json", bytes, size);
    set->with_masks = false;
    read_and_score(ctx, set, path);
    dc_clear_error(ctx);
    set->with_masks = true;
    read_and_score(ctx, set, path);
}
