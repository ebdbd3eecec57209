#ifndef DC_MODULES_POOLING_KERNELS_H
#define DC_MODULES_POOLING_KERNELS_H

#include "autograd/each.h"
#include "nn/pool/resample_kernels.h"

/* An average gathers a window's inputs, and its gradient gathers the windows over an input. */
typedef struct {
    dc_window window;
    bool is_grad;
    dc_map in, out;
} dc_average_attrs;

DC_HOST_DEVICE dc_span dc_average_span(const dc_average_attrs *a, int index, int count) {
    return a->is_grad ? dc_windows_over(a->window, index, count)
                      : dc_window_inputs(a->window, index, count);
}

DC_HOST_DEVICE void dc_average_at(const dc_operands *o, const dc_average_attrs *a, int i) {
    dc_pixel p = dc_pixel_at(a->out, i / a->out.channels);
    dc_span rows = dc_average_span(a, p.y, a->in.height);
    dc_span columns = dc_average_span(a, p.x, a->in.width);
    const float *channel = dc_floats_in(o, 0) + i % a->out.channels;
    float sum = 0;
    for (int y = rows.begin; y < rows.end; y++)
        for (int x = columns.begin; x < columns.end; x++)
            sum += channel[dc_map_offset(a->in, p.image, y, x)];
    dc_floats_out(o, 0)[i] = sum / (float)(a->window.size * a->window.size);
}

DC_DECLARE_KERNELS(dc_average);

#endif
