#include "support/test.h"

#include <stdlib.h>

#include "base/os/output.h"
#include "io/torch/zip.h"
#include "io/weight_fixtures.h"

static dc_checkpoint of_set(const weight_set *set) {
    return (dc_checkpoint){.model = set->tensors, .model_count = set->count};
}

START_TEST(the_bytes_are_those_that_pytorch_confirmed) {
    weight_set *model = weight_set_read("detector");
    dc_host_tensor *batches_tracked = &model->tensors[model->count - 1];
    batches_tracked->is_int64 = true;
    batches_tracked->values = &(int64_t){7};
    dc_checkpoint checkpoint = of_set(model);
    checkpoint.optimizer = weight_set_read("optimizer")->tensors;
    checkpoint.optimizer_count = 1;
    const char *const classes[] = {"cat", "traffic light", "café"};
    checkpoint.meta = (dc_checkpoint_meta){12, 87960, classes, 3, .config = "{}"};

    const char *path = test_path("epoch_12.pt");
    dc_checkpoint_write(test_ctx(), path, &checkpoint);
    size_t size = 0, expected_size;
    const char *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, &size));
    const uint8_t *expected = weight_fixture_bytes("detector_our_writer.pt", &expected_size);
    ck_assert_uint_eq(size, expected_size);
    ck_assert_mem_eq(bytes, expected, size);
}
END_TEST

START_TEST(scalars_empty_tensors_and_absent_meta_come_back) {
    const weight_set *set = weight_set_read("layouts");
    dc_checkpoint checkpoint = of_set(set);
    checkpoint.meta.iter = 5000000000;
    dc_checkpoint_write(test_ctx(), test_path("w.pt"), &checkpoint);
    dc_weight_file *file = weight_path_open(test_path("w.pt"));
    test_expect_ok();
    ck_assert(weights_equal(file, DC_WEIGHTS_MODEL, set));
    ck_assert_int_eq(dc_weight_file_meta(file)->iter, 5000000000);
    ck_assert_int_eq(dc_weight_file_meta(file)->class_count, 0);
    ck_assert_ptr_null(dc_weight_file_meta(file)->config);
}
END_TEST

START_TEST(a_failed_save_is_reported_and_spares_the_old_file) {
    weight_set *set = weight_set_read("resnet");
    dc_checkpoint checkpoint = of_set(set);
    const char *path = test_path("w.pt");
    dc_checkpoint_write(test_ctx(), path, &checkpoint);
    set->tensors[1].name = set->tensors[0].name;
    dc_checkpoint_write(test_ctx(), path, &checkpoint);
    test_expect_error("two tensors are named backbone.conv1.weight");
    set->tensors[0].shape[0] = -1;
    dc_checkpoint_write(test_ctx(), path, &checkpoint);
    test_expect_error("backbone.conv1.weight has no valid shape");
    ck_assert(weights_equal(weight_path_open(path), DC_WEIGHTS_MODEL, weight_set_read("resnet")));
}
END_TEST

START_TEST(a_full_disk_is_an_error) {
    dc_checkpoint checkpoint = of_set(weight_set_read("resnet"));
    dc_checkpoint_write(test_ctx(), "/dev/full", &checkpoint);
    test_expect_error("No space left");
}
END_TEST

static void copy_records(dc_zip_writer *out, const dc_zip *in, const char *const *names) {
    for (; *names; names++) {
        dc_zip_record record;
        char path[DC_PATH_SIZE];
        if (dc_zip_find(in, *names, &record) && dc_path(test_ctx(), path, "archive/%s", *names))
            dc_zip_write(out, path, record.data.at, record.data.left);
    }
}

/* A hole in the file stands in for 5 GB of tensors, and takes no room on the disk. */
START_TEST(records_beyond_4_gib_are_found) {
    dc_weight_source source = {.ctx = test_ctx(), .name = "resnet_wrapped.pt"};
    source.bytes = weight_fixture_bytes(source.name, &source.size);
    dc_zip in;
    ck_assert(dc_zip_open(&in, &source));
    dc_output output;
    ck_assert_int_eq(dc_output_open(test_ctx(), &output, test_path("w.pt")), DC_OK);
    dc_zip_writer out = {.ctx = test_ctx(), .stream = output.stream};
    copy_records(&out, &in, (const char *[]){"data.pkl", "data/0", "data/1", "data/2", NULL});
    out.offset = 5000000000;
    ck_assert_int_eq(dc_os_fseek(out.stream, (int64_t)out.offset, SEEK_SET), out.offset);
    copy_records(&out, &in, (const char *[]){"data/3", "data/4", "data/5", "data/6", NULL});
    dc_zip_finish(&out);
    dc_output_close(test_ctx(), &output);
    dc_source_release(&source);

    dc_weight_file *file = weight_path_open(output.path);
    test_expect_ok();
    ck_assert(weights_equal(file, DC_WEIGHTS_MODEL, weight_set_read("resnet")));
}
END_TEST

TEST_SUITE(checkpoint_writer, the_bytes_are_those_that_pytorch_confirmed,
           scalars_empty_tensors_and_absent_meta_come_back,
           a_failed_save_is_reported_and_spares_the_old_file, records_beyond_4_gib_are_found,
           TEST_ONLY_IF(!test_on_windows, a_full_disk_is_an_error))
