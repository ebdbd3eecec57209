#ifndef DC_MODULES_DROPOUT_KERNELS_H
#define DC_MODULES_DROPOUT_KERNELS_H

#include "autograd/each.h"
#include "base/random.h"

/* The count of masks drawn is a uint64_t on the device, so each run of a plan draws a new one. */
enum { DC_DRAWS_WORDS = sizeof(uint64_t) / sizeof(float) };

typedef struct {
    uint64_t key;
    double fraction;
} dc_dropout_attrs;

/* draws -> 0 for a value that is dropped, and the factor that keeps the mean for any other. */
DC_HOST_DEVICE void dc_dropout_mask_at(const dc_operands *o, const dc_dropout_attrs *a, int i) {
    uint64_t key = dc_random_key(a->key, *(const uint64_t *)o->in[0]);
    bool dropped = dc_random_uniform(key, i) < a->fraction;
    dc_floats_out(o, 0)[i] = dropped ? 0 : (float)(1 / (1 - a->fraction));
}

DC_HOST_DEVICE void dc_count_draws_at(const dc_operands *o, const int *drawn, int i) {
    if (i == 0) *(uint64_t *)o->out[0] += *drawn;
}

DC_DECLARE_KERNELS(dc_dropout_mask);
DC_DECLARE_KERNELS(dc_count_draws);

#endif
