/* A tiny detector in a file, for tests of the public functions that open one. */
#ifndef DC_TESTS_API_SAVED_MODEL_H
#define DC_TESTS_API_SAVED_MODEL_H

#include "engine/tiny.h"

#include <detc/detc.h>

/* Overrides, for tiny_setup. */
#define KEEP_ALL "model.rcnn_head.test_opts.score_thr=0"
extern const char mask_head[];

enum { WIDTH = 53, HEIGHT = 37 };

extern const char *const classes[3];

/* With drawn weights, which find plenty. It is saved as "model.pt". */
dc_setup *save_model(dc_setup *setup);
dc_detector *open_detector(const char *const *overrides);
/* It outlasts its detector. */
dc_predictor *open_predictor(int batch_size);
void free_predictor(void *predictor);

uint8_t *noise(int size, int seed);
/* Whether image i of a and image j of b have the same objects, of which there must be some. */
bool agree(const dc_predictor *a, int i, const dc_predictor *b, int j);

#endif
