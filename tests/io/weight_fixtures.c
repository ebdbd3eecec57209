#include "io/weight_fixtures.h"

#include <stdlib.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "support/test.h"

enum { MAX_VALUES = 32 };

const weight_fixture weight_fixtures[] = {
    {"layouts_zip.pt", "layouts", DC_ORIGIN_MMDETECTION, true},
    {"layouts_protocol5_no_crc.pt", "layouts", DC_ORIGIN_MMDETECTION, false},
    {"layouts_legacy.pt", "layouts", DC_ORIGIN_MMDETECTION, false},
    {"layouts_python2.pt", "layouts", DC_ORIGIN_MMDETECTION, false},
    {"layouts_tar.pt", "layouts", DC_ORIGIN_MMDETECTION, false},
    {"layouts.safetensors", "layouts", DC_ORIGIN_MMDETECTION, false},
    {"resnet_torchscript.pt", "resnet", DC_ORIGIN_BACKBONE, true},
    {"resnet_whole_module.pt", "resnet", DC_ORIGIN_BACKBONE, true},
    {"resnet_wrapped.pt", "resnet", DC_ORIGIN_BACKBONE, true},
    {"resnet_protocol1.pt", "resnet", DC_ORIGIN_BACKBONE, true},
    {"resnet_legacy_protocol1.pt", "resnet", DC_ORIGIN_BACKBONE, false},
    {"resnet_legacy_protocol4.pt", "resnet", DC_ORIGIN_BACKBONE, false},
    {"resnet_attributes_and_loops.pt", "resnet", DC_ORIGIN_BACKBONE, true},
    {"resnet_hugging_face.safetensors", "resnet", DC_ORIGIN_BACKBONE, false},
    {"resnet_in_torchvision.pt", "resnet", DC_ORIGIN_TORCHVISION, true},
    {"detector_mmdet2.pt", "detector", DC_ORIGIN_MMDETECTION, false},
    {"detector_mmdet3.pt", "detector", DC_ORIGIN_MMDETECTION, true},
    {"detector_our_layout.pt", "detector", DC_ORIGIN_MMDETECTION, true},
    {"detector_our_writer.pt", "detector", DC_ORIGIN_MMDETECTION, true},
    {"detector_libtorch_names.safetensors", "detector", DC_ORIGIN_LIBTORCH, false},
    {.name = NULL},
};

static const char *fixture_path(const char *name, const char *extension) {
    char *path = test_alloc(DC_PATH_SIZE, 1);
    dc_path(test_ctx(), path, "tests/fixtures/weights/%s%s", name, extension);
    return path;
}

static void *read_file(const char *path, size_t *size) {
    void *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, size));
    test_expect_ok();
    return bytes;
}

uint8_t *weight_fixture_bytes(const char *name, size_t *size) {
    return read_file(fixture_path(name, ""), size);
}

static dc_host_tensor parse_line(char *line) {
    float *values = test_alloc(MAX_VALUES, sizeof *values);
    dc_host_tensor tensor = {.name = dc_strsep(&line, "\t"), .values = values};
    tensor.rank = (int)strtol(line, &line, 10);
    for (int i = 0; i < tensor.rank; i++) tensor.shape[i] = strtol(line, &line, 10);
    for (int i = 0; *line && i < MAX_VALUES; i++) values[i] = strtof(line, &line);
    return tensor;
}

weight_set *weight_set_read(const char *set) {
    weight_set *result = test_alloc(1, sizeof *result);
    char *text = read_file(fixture_path(set, ".tsv"), NULL);
    while (text && *text && result->count < DC_COUNT(result->tensors))
        result->tensors[result->count++] = parse_line(dc_strsep(&text, "\n"));
    return result;
}

static void free_file(void *file) {
    dc_weight_file_free(file);
}

dc_weight_file *weight_path_open(const char *path) {
    dc_weight_file *file;
    return dc_weight_file_open(test_ctx(), &file, path) == DC_OK ? test_defer(free_file, file)
                                                                 : NULL;
}

dc_weight_file *weight_fixture_open(const char *name) {
    return weight_path_open(fixture_path(name, ""));
}

bool weights_equal(dc_weight_file *file, dc_weight_group group, const weight_set *set) {
    for (int i = 0; i < set->count; i++) {
        const dc_host_tensor *expected = &set->tensors[i];
        const dc_weight *weight = dc_weight_file_find(file, group, expected->name);
        int64_t count = 1;
        for (int axis = 0; axis < expected->rank; axis++) count *= expected->shape[axis];
        float values[MAX_VALUES];
        if (!weight || weight->rank != expected->rank || weight->count != count ||
            memcmp(weight->shape, expected->shape, sizeof weight->shape) != 0 ||
            dc_weight_file_read(file, weight, values) != DC_OK ||
            memcmp(values, expected->values, count * sizeof(float)) != 0)
            return false;
    }
    return dc_weight_file_count(file, group) == set->count;
}
