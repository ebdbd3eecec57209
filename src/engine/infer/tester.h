/* Running a trained model over the test split. */
#ifndef DC_ENGINE_INFER_TESTER_H
#define DC_ENGINE_INFER_TESTER_H

#include "engine/setup/setup.h"
#include "eval/results.h"

/* Loads the checkpoint into the model, and opens the test split with the checkpoint's classes.
 * The caller owns the result, which is NULL on failure. */
dc_dataset *dc_test_open(const dc_setup *setup, const char *checkpoint);
/* The second half of that. `class_names` is as dc_setup_open_split takes it. */
dc_dataset *dc_test_open_split(const dc_setup *setup, const char *const *class_names);

typedef void dc_test_report_fn(void *user, int done, int total);
/* Fills the empty `results` with every image's detections, in the set's order. `report`, if any,
 * follows each batch. Collective: ranks share out the batches, and rank 0 gets the results. */
dc_status dc_test(const dc_setup *setup, const dc_dataset *set, dc_results *results,
                  dc_test_report_fn *report, void *user);

/* Says whether to stop. Once it has said so, it keeps saying so. */
typedef bool dc_stop_fn(void *user);
/* The same, but it gives up once `stop` says so on any rank. Returns whether it finished. */
bool dc_test_unless(dc_stop_fn *stop, const dc_setup *setup, const dc_dataset *set,
                    dc_results *results, dc_test_report_fn *report, void *user);

#endif
