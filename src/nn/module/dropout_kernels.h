/* Dropout's masks. Their count is on the device, so each run of a plan draws a new one. It is two
 * floats, as all saved state is floats: the count modulo 2^24, and the rest. */
#ifndef DC_NN_MODULE_DROPOUT_KERNELS_H
#define DC_NN_MODULE_DROPOUT_KERNELS_H

#include "autograd/core/each.h"
#include "base/random.h"

enum { DC_EXACT_FLOATS = 1 << 24 };

typedef struct {
    uint64_t key;
    double fraction;
    dc_dtype dtype;
} dc_dropout_attrs;

/* draws -> 0 for a value that is dropped, and the factor that keeps the mean for any other. */
DC_HOST_DEVICE void dc_dropout_mask_at(const dc_operands *o, const dc_dropout_attrs *a, int i) {
    const float *draws = (const float *)o->in[0];
    uint64_t key = dc_random_key(a->key, (uint64_t)draws[1] * DC_EXACT_FLOATS + (uint64_t)draws[0]);
    bool dropped = dc_random_uniform(key, i) < a->fraction;
    dc_store_float(o->out[0], a->dtype, i, dropped ? 0 : (float)(1 / (1 - a->fraction)));
}

DC_HOST_DEVICE void dc_count_draws_at(const dc_operands *o, const dc_dropout_attrs *a, int i) {
    float *draws = (float *)o->out[0];
    (void)a;
    if (i || ++draws[0] < (float)DC_EXACT_FLOATS) return;
    draws[0] = 0;
    draws[1]++;
}

DC_DECLARE_KERNELS(dc_dropout_mask);
DC_DECLARE_KERNELS(dc_count_draws);

#endif
