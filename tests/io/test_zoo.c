/* The library takes a model's name if the cache has it, and never downloads. */
#include <detc/detect.h>
#include <stdlib.h>

#include "base/os/output.h"
#include "base/os/system.h"
#include "io/weight_file.h"
#include "support/test.h"

static void put_in_cache(const char *name, const char *fixture) {
    char cache[DC_PATH_SIZE], path[DC_PATH_SIZE];
    size_t size = 0;
    const char *bytes = test_defer(free, dc_file_read(test_ctx(), fixture, SIZE_MAX / 2, &size));
    ck_assert(dc_path_variable("XDG_CACHE_HOME", cache));
    dc_path(test_ctx(), path, "%s/detc/%s", cache, name);
    dc_make_folder_for(test_ctx(), path);
    ck_assert_int_eq(dc_file_write(test_ctx(), path, bytes, size), DC_OK);
}

START_TEST(a_name_that_is_not_cached_says_how_to_fetch_it) {
    test_set_variable("XDG_CACHE_HOME", test_path("empty"));
    ck_assert_ptr_null(dc_detector_open(test_ctx(), "retinanet-r50", NULL, NULL, DC_CPU));
    test_expect_error("is not in the cache; run `detc pull retinanet-r50`, or save https://");

    dc_weight_file *file;
    put_in_cache("resnet18.a1_in1k.safetensors", "tests/fixtures/weights/layouts.safetensors");
    ck_assert_int_eq(dc_weight_file_open(test_ctx(), &file, "resnet18.a1_in1k"), DC_ERR_IO);
    test_expect_error("has the wrong size in the cache");
    test_set_variable("XDG_CACHE_HOME", NULL);
}
END_TEST

/* These are COCO's first, tenth and last classes. */
START_TEST(a_cached_name_opens_with_its_class_names) {
    test_set_variable("XDG_CACHE_HOME", test_path("filled"));
    put_in_cache("faster-rcnn-r50.pth", "tests/fixtures/weights/detector_mmdet3.pt");
    dc_weight_file *file;
    ck_assert_int_eq(dc_weight_file_open(test_ctx(), &file, "faster-rcnn-r50"), DC_OK);
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    ck_assert_int_eq(meta->class_count, 80);
    ck_assert_str_eq(meta->class_names[0], "person");
    ck_assert_str_eq(meta->class_names[9], "traffic light");
    ck_assert_str_eq(meta->class_names[79], "toothbrush");
    dc_weight_file_free(file);
    test_set_variable("XDG_CACHE_HOME", NULL);
}
END_TEST

TEST_SUITE(zoo, a_name_that_is_not_cached_says_how_to_fetch_it,
           a_cached_name_opens_with_its_class_names)
