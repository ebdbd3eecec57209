/* Running one program as several processes, called ranks, that each have a device. */
#ifndef DETC_RANKS_H
#define DETC_RANKS_H

#include <detc/tensor.h>

DC_BEGIN_C

typedef struct dc_ranks dc_ranks;

/* The sum of an fp32 tensor over the ranks of the tape's device; x itself in a process that is
 * alone. Its gradient is summed over the ranks too. Every rank must run the same sums, of the same
 * shapes, in the same order. A rank whose error keeps it from one ends the job. */
DC_API dc_tensor *dc_sum_over_ranks(dc_tape *t, dc_tensor *x);

DC_END_C
#endif
