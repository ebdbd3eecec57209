#include "nn/conv/deconv_kernels.h"

void dc_swap_axes_cpu(const dc_launch *k) {
    const dc_swap_attrs a = DC_ATTRS_AS(dc_swap_attrs, k);
    const dc_piece *x = k->in[0];
    dc_piece *y = k->out[0];
    int count = dc_swap_pieces(k);
#pragma omp parallel for if (count > 1 << 14)
    for (int i = 0; i < count; i += a.run)
        memcpy(y + i, x + dc_swap_source(a, i), a.run * sizeof *y);
}
