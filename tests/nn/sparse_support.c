#include "nn/sparse_support.h"

#include <math.h>

#include "autograd/core/op.h"
#include "base/random.h"

int cells_of(grid g) {
    return g.shape[0] * g.shape[1] * g.shape[2] * g.shape[3];
}

dc_tensor *random_sparse(dc_tape *t, grid g, int rarity, int channels, uint64_t seed) {
    enum { SPARE = 37, PRIME = 7919 };
    const int rank = g.axes == 2 ? 3 : 4, cells = cells_of(g);
    int32_t count = 0, *at = test_alloc((size_t)(cells + SPARE) * rank, sizeof *at);
    int dims[4] = {g.shape[0]};
    for (int i = 1; i < rank; i++) dims[i] = g.shape[4 - rank + i];
    for (int64_t i = 0; i < cells; i++) {
        if (dc_random_key(seed, i) % rarity) continue;
        for (int axis = rank - 1, cell = (int)(i * PRIME % cells); axis >= 0; cell /= dims[axis--])
            at[count * rank + axis] = cell % dims[axis];
        count++;
    }
    const int capacity = count + SPARE;
    float *values = test_random((int64_t)capacity * channels, seed + 1);
    for (int i = count * channels; i < capacity * channels; i++) values[i] = NAN;
    return dc_sparse_tensor(t, test_param(t, DC_SPEC(DC_F32, capacity, channels), values),
                            test_input(t, DC_SPEC(DC_I32, capacity, rank), at),
                            test_input(t, DC_SPEC(DC_I32, 1), &count), rank, dims);
}

dc_tensor *random_param(dc_tape *t, dc_spec spec, uint64_t seed) {
    return test_param(t, spec, test_random(dc_spec_count(spec), seed));
}

int count_nodes(const dc_tape *t, const char *name) {
    int count = 0;
    for (int i = 0; dc_tape_node(t, i); i++) count += !strcmp(dc_tape_node(t, i)->op->name, name);
    return count;
}
