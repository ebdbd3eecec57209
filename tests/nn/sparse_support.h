/* What the tests of sparse tensors share. */
#ifndef DC_TESTS_NN_SPARSE_SUPPORT_H
#define DC_TESTS_NN_SPARSE_SUPPORT_H

#include "support/tensors.h"

#include <detc/functional.h>
#include <detc/sparse.h>

#define INTS(...) ((const int[]){__VA_ARGS__})
#define FLOATS(...) ((const float[]){__VA_ARGS__})

/* A 2D grid has a depth of 1 here. */
typedef struct {
    int axes, shape[4];
} grid;

int cells_of(grid g);

/* One cell in `rarity` is a site. The rows are in no order, and the unused ones hold rubbish. */
dc_tensor *random_sparse(dc_tape *t, grid g, int rarity, int channels, uint64_t seed);
dc_tensor *random_param(dc_tape *t, dc_spec spec, uint64_t seed);

/* Those of the op that has this name. */
int count_nodes(const dc_tape *t, const char *name);

#endif
