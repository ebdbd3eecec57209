#include "api/saved_model.h"

#include "base/random.h"
#include "engine/setup/weights.h"
#include "nn/state/state.h"

const char mask_head[] =
    "model.rcnn_head.mask_head={\"conv_out_channels\": 8, \"roi_extractor_opts\": "
    "{\"output_size\": [3, 4], \"featmap_strides\": [4]}}";
const char *const classes[] = {"blue", "green", "red"};

dc_setup *save_model(dc_setup *setup) {
    dc_weights_initialise(setup->model, 1);
    dc_module_save(setup->model->root, NULL, test_path("model.pt"),
                   (dc_checkpoint_meta){.class_names = classes,
                                        .class_count = DC_COUNT(classes),
                                        .config = dc_config_text(setup->config)});
    test_expect_ok();
    return setup;
}

dc_detector *open_detector(const char *const *overrides) {
    return dc_detector_open(test_ctx(), test_path("model.pt"), NULL, overrides,
                            test_on_gpu ? 0 : DC_CPU);
}

void free_predictor(void *predictor) {
    dc_predictor_free(predictor);
}

dc_predictor *open_predictor(int batch_size) {
    dc_detector *detector = open_detector(NULL);
    dc_predictor *p = dc_predictor_new(test_ctx(), detector, batch_size);
    dc_detector_close(detector);
    test_expect_ok();
    return test_defer(free_predictor, p);
}

uint8_t *noise(int size, int seed) {
    uint8_t *bytes = test_alloc(size, 1);
    for (int i = 0; i < size; i++) bytes[i] = (uint8_t)dc_random_key(seed, i);
    return bytes;
}

bool agree(const dc_predictor *a, int i, const dc_predictor *b, int j) {
    size_t count = dc_found_count(a, i);
    ck_assert_uint_gt(count, 0);
    const void *x[] = {dc_found_boxes(a, i), dc_found_scores(a, i), dc_found_labels(a, i)};
    const void *y[] = {dc_found_boxes(b, j), dc_found_scores(b, j), dc_found_labels(b, j)};
    return (int)count == dc_found_count(b, j) && memcmp(x[0], y[0], 16 * count) == 0 &&
           memcmp(x[1], y[1], 4 * count) == 0 && memcmp(x[2], y[2], 4 * count) == 0;
}
