#ifndef DC_AUTOGRAD_PLAN_TRANSFER_KERNELS_H
#define DC_AUTOGRAD_PLAN_TRANSFER_KERNELS_H

#include "autograd/core/each.h"

enum { DC_MOST_JOINED = 5, DC_JOINED_MULTIPLE = 4 };

typedef struct {
    int words[DC_MOST_JOINED]; /* of 32 bits, in each input */
} dc_join_attrs;

/* The inputs, one after the other. Each starts at a multiple of DC_JOINED_MULTIPLE words. */
DC_HOST_DEVICE void dc_join_words_at(const dc_operands *o, const dc_join_attrs *a, int i) {
    for (int input = 0, at = i; input < DC_MOST_JOINED && at >= 0; input++) {
        if (at < a->words[input]) ((uint32_t *)o->out[0])[i] = ((const uint32_t *)o->in[input])[at];
        at -= DC_ROUND_UP(a->words[input], DC_JOINED_MULTIPLE);
    }
}

DC_DECLARE_KERNELS(dc_join_words);

#endif
