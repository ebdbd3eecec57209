/* A detector and a data set so small that training takes a moment. tiny.json is the config. Scripts
 * get the like from make_tiny in cli/common.sh. */
#ifndef DC_TESTS_ENGINE_TINY_H
#define DC_TESTS_ENGINE_TINY_H

#include "support/test.h"

#include "engine/setup/setup.h"

enum { TINY_TRAIN_IMAGES = 8, TINY_TEST_IMAGES = 5 };

/* A setup that lasts until the test ends, on the GPU if the tests are. Its splits are the scratch
 * folders "train" and "test", of VOC XML and JPEG: each image has one box of "blue", "green" or
 * "red". The arguments are further "dotted.key=value" overrides, or one NULL. */
#define tiny_setup(...) tiny_setup_from((const char *[]){__VA_ARGS__, NULL})
dc_setup *tiny_setup_from(const char *const *overrides);

/* A parameter's values, in their stored shape. They last until the test ends. */
float *tiny_values_of(const dc_model *model, const char *name);
/* Whether two models of one config have the same bits in all values whose names start so. */
bool tiny_values_agree(const dc_model *a, const dc_model *b, const char *prefix);

#endif
