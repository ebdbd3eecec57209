#include "support/test.h"

#include "io/weight_fixtures.h"

static dc_weight_file *open_good(const char *name) {
    dc_weight_file *file = weight_fixture_open(name);
    test_expect_ok();
    return file;
}

START_TEST(every_format_and_naming_gives_the_tensors_that_pytorch_saved) {
    for (const weight_fixture *f = weight_fixtures; f->name; f++) {
        dc_weight_file *file = open_good(f->name);
        ck_assert_msg(weights_equal(file, DC_WEIGHTS_MODEL, weight_set_read(f->set)), "%s",
                      f->name);
        ck_assert_msg(dc_weight_file_origin(file) == f->origin, "%s", f->name);
    }
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(tensors_are_listed_in_the_order_of_the_file) {
    dc_weight_file *file = open_good("detector_mmdet3.pt");
    const weight_set *set = weight_set_read("detector");
    for (int i = 0; i < set->count; i++)
        ck_assert_str_eq(dc_weight_file_at(file, DC_WEIGHTS_MODEL, i)->name, set->tensors[i].name);
    ck_assert_ptr_null(dc_weight_file_find(file, DC_WEIGHTS_MODEL, "backbone.conv1"));
    test_expect_ok();
}
END_TEST

static dc_weight_file *open_with_progress_and_classes(const char *name) {
    dc_weight_file *file = open_good(name);
    const dc_checkpoint_meta *meta = dc_weight_file_meta(file);
    ck_assert_int_eq(meta->epoch, 12);
    ck_assert_int_eq(meta->iter, 87960);
    ck_assert_int_eq(meta->class_count, 3);
    ck_assert_str_eq(meta->class_names[1], "traffic light");
    ck_assert_str_eq(meta->class_names[2], "café");
    return file;
}

START_TEST(mmdetection_gives_progress_and_classes_but_not_its_config_or_optimizer) {
    const char *const names[] = {"detector_mmdet2.pt", "detector_mmdet3.pt"};
    for (int i = 0; i < DC_COUNT(names); i++) {
        dc_weight_file *file = open_with_progress_and_classes(names[i]);
        ck_assert_ptr_null(dc_weight_file_meta(file)->config);
        ck_assert_int_eq(dc_weight_file_version(file), 0);
        ck_assert_int_eq(dc_weight_file_count(file, DC_WEIGHTS_OPTIMIZER), 0);
    }
}
END_TEST

START_TEST(our_layout_gives_the_config_and_the_optimizer_too) {
    dc_weight_file *file = open_with_progress_and_classes("detector_our_layout.pt");
    ck_assert_str_eq(dc_weight_file_meta(file)->config, "{}");
    ck_assert_int_eq(dc_weight_file_version(file), 1);
    ck_assert(weights_equal(file, DC_WEIGHTS_OPTIMIZER, weight_set_read("optimizer")));
}
END_TEST

START_TEST(a_newer_format_is_refused) {
    ck_assert_ptr_null(weight_fixture_open("odd_future.pt"));
    test_expect_error("odd_future.pt: a newer detc wrote this checkpoint, in format 2");
}
END_TEST

START_TEST(only_a_detector_that_we_can_run_passes_for_one) {
    ck_assert_int_eq(dc_weight_file_expect_detector(open_good("detector_mmdet2.pt")), DC_OK);
    ck_assert_int_ne(dc_weight_file_expect_detector(open_good("resnet_wrapped.pt")), DC_OK);
    test_expect_error("resnet_wrapped.pt: this is a backbone alone");
    ck_assert_int_ne(dc_weight_file_expect_detector(open_good("resnet_in_torchvision.pt")), DC_OK);
    test_expect_error("torchvision's detectors, whose anchors, RoIAlign and class order differ");
}
END_TEST

START_TEST(odd_tensors_are_left_out_with_a_note_and_cycles_are_harmless) {
    dc_weight_file *file = open_good("odd_values.pt");
    ck_assert_int_eq(dc_weight_file_count(file, DC_WEIGHTS_MODEL), 1);
    ck_assert_ptr_nonnull(dc_weight_file_find(file, DC_WEIGHTS_MODEL, "plain"));
    test_expect_text(test_notes(), "sparse is left out");
    test_expect_text(test_notes(), "complex is left out");
    test_expect_text(test_notes(), "negated is left out");
    test_expect_text(test_notes(), "nine_axes is left out");
}
END_TEST

START_TEST(a_bare_string_is_one_class) {
    const dc_checkpoint_meta *meta = dc_weight_file_meta(open_good("odd_values.pt"));
    ck_assert_int_eq(meta->class_count, 1);
    ck_assert_str_eq(meta->class_names[0], "cat");
}
END_TEST

START_TEST(class_names_that_are_not_utf8_are_left_out_with_a_note) {
    static const float value = 1;
    const dc_checkpoint c = {
        .meta = {.class_names = (const char *[]){"cat", "\xB9\xB7"}, .class_count = 2},
        .model = &(dc_host_tensor){"x", .values = &value},
        .model_count = 1};
    dc_checkpoint_write(test_ctx(), test_path("w.pt"), &c);
    dc_weight_file *file = weight_path_open(test_path("w.pt"));
    test_expect_ok();
    ck_assert_int_eq(dc_weight_file_meta(file)->class_count, 0);
    test_expect_text(test_notes(), "is not UTF-8");
}
END_TEST

START_TEST(mmdetection_2_keeps_its_python_under_config) {
    ck_assert_str_eq(dc_weight_file_meta(open_good("detector_mmdet2.pt"))->python_config,
                     "model = dict(type='FasterRCNN')");
}
END_TEST

START_TEST(what_is_not_a_weight_file_is_named) {
    const char *const cases[][2] = {
        {"", "the file is empty"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"<!DOCTYPE html>", "a web page"},
        {"\x1F\x8B\x08", "compressed; unpack it"},
        {"some text of no consequence", "w.pt: this is not a PyTorch, TorchScript or safetensors"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_ptr_null(weight_path_open(test_write("w.pt", cases[i][0])));
        test_expect_error(cases[i][1]);
    }
    ck_assert_ptr_null(weight_path_open(test_path("absent.pt")));
    test_expect_error("absent.pt: cannot open: No such file");
    ck_assert_ptr_null(weight_path_open(test_path(".")));
    test_expect_error("not a file");
}
END_TEST

TEST_SUITE(weight_file, every_format_and_naming_gives_the_tensors_that_pytorch_saved,
           tensors_are_listed_in_the_order_of_the_file,
           mmdetection_gives_progress_and_classes_but_not_its_config_or_optimizer,
           our_layout_gives_the_config_and_the_optimizer_too, a_newer_format_is_refused,
           only_a_detector_that_we_can_run_passes_for_one,
           odd_tensors_are_left_out_with_a_note_and_cycles_are_harmless, a_bare_string_is_one_class,
           what_is_not_a_weight_file_is_named,
           class_names_that_are_not_utf8_are_left_out_with_a_note,
           mmdetection_2_keeps_its_python_under_config)
