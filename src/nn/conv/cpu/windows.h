/* A convolution is a matrix product with the windows of x: a row of kh * kw * I values for each
 * output pixel. For a plain product, x is that matrix. */
#ifndef DC_NN_CONV_CPU_WINDOWS_H
#define DC_NN_CONV_CPU_WINDOWS_H

#include "nn/conv/conv_kernels.h"

static inline int window_size(const dc_conv_problem *p) {
    return p->kernel_height * p->kernel_width * p->in;
}

static inline int pixel_count(const dc_conv_problem *p) {
    return p->images * p->out_height * p->out_width;
}

/* A window is copied in runs of taps that are neighbours in the image: the kernel's rows, or under
 * dilation its single taps. */
static inline int run_taps(const dc_conv_problem *p) {
    return p->dilation == 1 ? p->kernel_width : 1;
}

static inline int run_count(const dc_conv_problem *p) {
    return p->kernel_height * p->kernel_width / run_taps(p);
}

/* A window's first tap, which may lie outside its image. */
typedef struct {
    int image, top, left;
} corner;

static inline corner corner_of(const dc_conv_problem *p, int pixel) {
    int line = pixel / p->out_width;
    return (corner){line / p->out_height, line % p->out_height * p->stride - p->pad,
                    pixel % p->out_width * p->stride - p->pad};
}

/* The part of a run that lies inside the image, in floats. */
typedef struct {
    int64_t in_image;
    int in_window, length;
} run;

static inline run find_run(const dc_conv_problem *p, corner at, int index) {
    int tap = index * run_taps(p), y = at.top + index, left = at.left;
    if (p->dilation > 1) {
        y = at.top + tap / p->kernel_width * p->dilation;
        left += tap % p->kernel_width * p->dilation;
    }
    int begin = DC_MAX(left, 0), end = DC_MIN(left + run_taps(p), p->width);
    if (y < 0 || y >= p->height || begin >= end) return (run){0};
    return (run){(((int64_t)at.image * p->height + y) * p->width + begin) * p->in,
                 (tap + begin - left) * p->in, (end - begin) * p->in};
}

/* Copies a pixel's window, from its value `begin` to below `end`. */
static inline void copy_window(const dc_conv_problem *p, const float *x, int pixel, int begin,
                               int end, float *to) {
    const corner at = corner_of(p, pixel);
    const int run_size = run_taps(p) * p->in;
    int done = begin;
    for (int index = begin / run_size; index * run_size < end; index++) {
        run r = find_run(p, at, index);
        int from = DC_MAX(r.in_window, begin), until = DC_MIN(r.in_window + r.length, end);
        if (from >= until) continue;
        if (from > done) memset(to + (done - begin), 0, sizeof(float) * (from - done));
        memcpy(to + (from - begin), x + r.in_image + (from - r.in_window),
               sizeof(float) * (until - from));
        done = until;
    }
    if (end > done) memset(to + (done - begin), 0, sizeof(float) * (end - done));
}

#endif
