#include "support/test.h"

#include "device/inventory.h"

/* A later minor release of a library will do, and so will an earlier one of the driver. */
static const dc_inventory sound = {.driver = "580.1",
                                   .cuda = {{13, 1, 0}, {13, 0, 0}},
                                   .cudnn = {{9, 10, 2}, {9, 19, 0}},
                                   .cublas = {{13, 1, 4}, {13, 1, 0}},
                                   .cudnn_cuda_major = 13,
                                   .card_count = 2};

static const char *mismatches(const dc_inventory *inventory) {
    char *text = test_alloc(4096, 1);
    dc_inventory_mismatches(inventory, text, 4096);
    return text;
}

START_TEST(what_works_together_is_no_mismatch) {
    ck_assert_str_eq(mismatches(&sound), "");
    ck_assert_str_eq(mismatches(&(dc_inventory){0}), "");
    ck_assert_str_eq(mismatches(&(dc_inventory){.cuda.built = {13, 0, 0}}), "");
}
END_TEST

START_TEST(each_mismatch_is_named) {
    dc_inventory v = sound;
    v.cuda.found = (dc_release){12, 8, 0};
    v.cudnn.found = (dc_release){9, 9, 9};
    v.cudnn_cuda_major = 12;
    v.cublas.found = (dc_release){14, 1, 0};
    v.nccl.built = (dc_release){2, 28, 9};
    v.cards[1].fault = "it is busy";
    const char *text = mismatches(&v);
    test_expect_text(text, "CUDA 13.1, but the driver runs nothing newer than 12.8;");
    test_expect_text(text, "cuDNN 9.10, but finds 9.9;");
    test_expect_text(text, "cuDNN is meant for CUDA 12;");
    test_expect_text(text, "cuBLAS 13.1, but finds 14.1;");
    test_expect_text(text, "NCCL 2.28, but finds none;");
    test_expect_text(text, "GPU 1 cannot be used: it is busy\n");
    test_expect_text(mismatches(&(dc_inventory){.driver = "580.1"}), "built without CUDA");
    test_expect_text(mismatches(&(dc_inventory){.fault = "hidden"}), "offers no GPU: hidden");
}
END_TEST

START_TEST(a_card_without_fit_code_gets_a_remedy_that_names_it) {
    dc_inventory v = sound;
    v.cards[0] = (dc_card){.major = 8, .minor = 7, .fault = "no code", .lacks_code = true};
    v.cards[1] = (dc_card){.major = 12, .minor = 0, .code = 75};
    ck_assert_str_eq(mismatches(&v),
                     "GPU 0 cannot be used: no code; run cmake with "
                     "-DCMAKE_CUDA_ARCHITECTURES=87, and build again\n"
                     "GPU 1 has bf16, but runs code for sm_75, which has none; run cmake with "
                     "-DCMAKE_CUDA_ARCHITECTURES=120, and build again\n");
    v.cards[0] = (dc_card){.major = 7, .minor = 5, .code = 75};
    v.cards[1].code = 90;
    ck_assert_str_eq(mismatches(&v), "");
}
END_TEST

START_TEST(precision_needs_both_the_card_and_the_code) {
    const struct {
        int major, code;
        dc_precision wanted, given;
    } cases[] = {
        {9, 90, DC_PRECISION_BF16, DC_PRECISION_BF16},
        {8, 80, DC_PRECISION_BF16, DC_PRECISION_BF16},
        {9, 75, DC_PRECISION_BF16, DC_PRECISION_TF32},
        {9, 75, DC_PRECISION_TF32, DC_PRECISION_TF32},
        {9, 75, DC_PRECISION_FP32, DC_PRECISION_FP32},
        {9, 75, DC_PRECISION_FP16, DC_PRECISION_FP16},
        {7, 75, DC_PRECISION_BF16, DC_PRECISION_FP16},
        {7, 70, DC_PRECISION_BF16, DC_PRECISION_FP16},
        {7, 75, DC_PRECISION_FP16, DC_PRECISION_FP16},
        {7, 75, DC_PRECISION_FP32, DC_PRECISION_FP32},
        {6, 61, DC_PRECISION_BF16, DC_PRECISION_FP32},
        {6, 61, DC_PRECISION_FP16, DC_PRECISION_FP32},
        {7, 75, DC_PRECISION_TF32, DC_PRECISION_FP32},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        const dc_card card = {.major = cases[i].major, .code = cases[i].code};
        ck_assert_int_eq(dc_card_precision(&card, cases[i].wanted), cases[i].given);
    }
}
END_TEST

START_TEST(no_gpu_is_listed_without_a_driver) {
    dc_inventory v;
    dc_inventory_take(&v);
    ck_assert(v.cuda.found.major || !v.card_count);
}
END_TEST

START_TEST(the_gpu_is_listed_with_the_code_that_it_runs) {
    dc_inventory v;
    dc_inventory_take(&v);
    ck_assert_int_ge(v.card_count, 1);
    ck_assert_msg(!v.cards[0].fault, "%s", v.cards[0].fault);
    ck_assert(*v.cards[0].name && v.cards[0].major >= 5 && v.cards[0].memory > 1 << 30);
    ck_assert_int_ge(v.cuda.found.major, v.cuda.built.major);
    const int *built = v.architectures;
    while (*built && *built != 10 * v.cards[0].code) built++;
    ck_assert_msg(*built, "it runs code for sm_%d, which was not built", v.cards[0].code);
}
END_TEST

TEST_SUITE(inventory, what_works_together_is_no_mismatch, each_mismatch_is_named,
           a_card_without_fit_code_gets_a_remedy_that_names_it,
           precision_needs_both_the_card_and_the_code, no_gpu_is_listed_without_a_driver,
           TEST_ONLY_IF(test_on_gpu, the_gpu_is_listed_with_the_code_that_it_runs))
