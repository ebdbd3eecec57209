/* One kernel moves runs of channels for all of a deconvolution's ops. */
#ifndef DC_NN_CONV_DECONV_KERNELS_H
#define DC_NN_CONV_DECONV_KERNELS_H

#include "autograd/launch.h"

/* Any device's channel_multiple of values is a whole number of these. */
typedef struct __attribute__((aligned(16))) {
    uint32_t words[4];
} dc_piece;

/* From [any, first, second, run] pieces to [any, second, first, run]. With `repeats`, the input
 * lacks the second axis, and serves for all of it. */
typedef struct {
    int first, second, run;
    bool repeats;
} dc_swap_attrs;

static inline int dc_swap_pieces(const dc_launch *k) {
    return (int)(dc_spec_size(k->out_spec[0]) / sizeof(dc_piece));
}

/* The piece of the input that becomes piece i. */
DC_HOST_DEVICE int dc_swap_source(dc_swap_attrs a, int i) {
    int run = i / a.run, first = run % a.first, rest = run / a.first;
    int from = rest / a.second * a.first + first;
    if (!a.repeats) from = from * a.second + rest % a.second;
    return from * a.run + i % a.run;
}

DC_DECLARE_KERNELS(dc_swap_axes);

#endif
