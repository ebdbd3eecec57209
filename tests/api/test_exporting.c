/* The public functions that export and quantize. */
#include "api/saved_model.h"

#include "base/os/file.h"

/* cli/onnx runs what the same call writes. */
START_TEST(exported_weights_detect_alike_and_replace_no_input) {
    dc_ctx *ctx = test_ctx();
    save_model(tiny_setup(KEEP_ALL));
    const char *model = test_path("model.pt"), *weights = test_path("w.safetensors");
    const char *onnx = test_path("new/model.onnx");
    dc_export_detector(ctx, model, NULL, NULL, onnx, weights);
    dc_detector *exported = dc_detector_open(ctx, weights, NULL, NULL, test_on_gpu ? 0 : DC_CPU);
    dc_predictor *both[] = {open_predictor(1),
                            test_defer(free_predictor, dc_predictor_new(ctx, exported, 1))};
    dc_detector_close(exported);
    for (int i = 0; i < DC_COUNT(both); i++) {
        dc_predictor_add_pixels(both[i], noise(WIDTH * HEIGHT, 1), WIDTH, HEIGHT, 0,
                                DC_PIXELS_GREY);
        dc_predict(both[i]);
    }
    ck_assert(agree(both[0], 0, both[1], 0) && dc_is_file(onnx));
    dc_export_detector(ctx, model, NULL, NULL, model, NULL);
    test_expect_error("`onnx_path` would overwrite");
    dc_export_detector(ctx, model, NULL, NULL, onnx, onnx);
    test_expect_error("the ONNX file");
    dc_export_detector(ctx, model, NULL, NULL, NULL, NULL);
    test_expect_error("nothing to write");
    dc_export_detector_as(ctx, model, NULL, NULL, onnx, NULL, 64, 0, 0, DC_EXPORT_FP32);
    test_expect_error("the height must be from 1 to 16384, not 64 and 0");
    dc_export_detector_as(ctx, model, NULL, NULL, onnx, NULL, 0, 0, 0, DC_EXPORT_INT8);
    test_expect_error("measure them with dc_quantize_detector");
    dc_quantize_detector(ctx, model, NULL, NULL, DC_CPU, DC_EXPORT_INT8, 0, NULL, weights, NULL);
    test_expect_error("`images` must be 1 or more");
}
END_TEST

TEST_SUITE(exporting, exported_weights_detect_alike_and_replace_no_input)
