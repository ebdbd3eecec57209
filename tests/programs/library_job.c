/* library_job CFG SRC: a detector's whole life through the shared library, in the current folder.
 * It reads the labels, stops a run and resumes it, and then tests and exports. */
#include <detc/detc.h>
#include <stdio.h>

#define FOLDER "library-\xE7\x8C\xAB" /* U+732B */

static bool stop_early(void *user, dc_train_event event, const dc_progress *progress) {
    (void)user;
    return event == DC_TRAIN_STEPPED && dc_progress_number(progress, "step") == 3;
}

static bool print_start(void *user, dc_train_event event, const dc_progress *progress) {
    (void)user;
    if (event == DC_TRAIN_STARTING) printf("from step %g\n", dc_progress_number(progress, "step"));
    return false;
}

int main(int argc, char **argv) {
    dc_ctx *ctx = argc == 3 ? dc_ctx_new() : NULL;
    if (!ctx) return 2;
    dc_dataset *labels = dc_dataset_read(ctx, argv[2], NULL, NULL, DC_DATASET_CHECK_IMAGES);
    printf("%d images\n", dc_dataset_image_count(labels));
    dc_dataset_free(labels);

    dc_train(ctx, argv[1], NULL, DC_CPU, FOLDER, 0, stop_early, NULL);
    dc_train(ctx, argv[1], NULL, DC_CPU, FOLDER, DC_TRAIN_RESUME, print_start, NULL);

    dc_detector *detector = dc_detector_open(ctx, FOLDER "/epoch_2.pt", NULL, NULL, DC_CPU);
    dc_dataset *split = dc_dataset_read_test_split(ctx, detector);
    dc_detections *found = dc_detections_new(ctx, split);
    dc_detections_predict(found, detector, NULL, NULL);
    dc_detections_save(found, FOLDER "/found.json");
    dc_export_detector(ctx, FOLDER "/epoch_2.pt", NULL, NULL, FOLDER "/model.onnx", NULL);

    const bool failed = dc_ctx_status(ctx) != DC_OK;
    if (failed) fprintf(stderr, "error: %s\n", dc_error(ctx));
    dc_detections_free(found);
    dc_dataset_free(split);
    dc_detector_close(detector);
    dc_ctx_free(ctx);
    return failed;
}
