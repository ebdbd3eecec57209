/* Each pass is a matrix product with the windows of x: a row of kh * kw * I values for each output
 * pixel. They are unfolded a band of pixels at a time; for a plain product x is that matrix.
 * Large 3x3 convolutions take Winograd's way instead. */
#include "nn/conv/conv_kernels.h"
#include "nn/conv/cpu/winograd.h"
#include "nn/matmul/multiply_cpu.h"

enum { BAND_BYTES = 16 << 20, PARALLEL_FROM = 1 << 15 };

static int window_size(const dc_conv_problem *p) {
    return p->kernel_height * p->kernel_width * p->in;
}

static int pixel_count(const dc_conv_problem *p) {
    return p->images * p->out_height * p->out_width;
}

static int band_pixels(const dc_conv_problem *p) {
    int fitting = DC_MAX(BAND_BYTES / (int)sizeof(float) / window_size(p), 1);
    return dc_conv_is_product(p) ? pixel_count(p) : DC_MIN(fitting, pixel_count(p));
}

size_t dc_conv_prepare_cpu(dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    if (dc_winograd_pays(p)) return dc_winograd_scratch_size(p);
    return dc_conv_is_product(p) ? 0 : sizeof(float) * band_pixels(p) * window_size(p);
}

/* A window is copied in runs of taps that are neighbours in the image: the kernel's rows, or under
 * dilation its single taps. */
static int run_taps(const dc_conv_problem *p) {
    return p->dilation == 1 ? p->kernel_width : 1;
}

static int run_count(const dc_conv_problem *p) {
    return p->kernel_height * p->kernel_width / run_taps(p);
}

/* The part of a run that lies inside the image, in floats. */
typedef struct {
    int64_t in_image;
    int in_window, length;
} run;

static run find_run(const dc_conv_problem *p, int pixel, int index) {
    int image = pixel / (p->out_height * p->out_width), tap = index * run_taps(p);
    int y = pixel / p->out_width % p->out_height * p->stride - p->pad +
            tap / p->kernel_width * p->dilation;
    int left = pixel % p->out_width * p->stride - p->pad + tap % p->kernel_width * p->dilation;
    int begin = DC_MAX(left, 0), end = DC_MIN(left + run_taps(p), p->width);
    if (y < 0 || y >= p->height || begin >= end) return (run){0};
    return (run){(((int64_t)image * p->height + y) * p->width + begin) * p->in,
                 (tap + begin - left) * p->in, (end - begin) * p->in};
}

static const float *unfold(const dc_conv_problem *p, const float *x, int first, int count,
                           float *windows) {
    if (dc_conv_is_product(p)) return x;
    int size = window_size(p), run_size = run_taps(p) * p->in, runs = run_count(p);
#pragma omp parallel for if (count * size > PARALLEL_FROM)
    for (int i = 0; i < count; i++) {
        float *window = windows + (int64_t)i * size;
        for (int index = 0; index < runs; index++) {
            run r = find_run(p, first + i, index);
            if (r.length < run_size) memset(window + index * run_size, 0, sizeof(float) * run_size);
            memcpy(window + r.in_window, x + r.in_image, sizeof(float) * r.length);
        }
    }
    return windows;
}

/* Within one run, different output rows add to different rows of dx, so threads share out
 * the output rows and the order of the sums is fixed. */
static void fold(const dc_conv_problem *p, const float *windows, int first, int count, float *dx) {
    int size = window_size(p), width = p->out_width, end = first + count;
    for (int index = 0; index < run_count(p); index++) {
#pragma omp parallel for if (count * size > PARALLEL_FROM)
        for (int line = first / width; line < DC_CEIL_DIV(end, width); line++) {
            for (int i = DC_MAX(line * width, first); i < DC_MIN((line + 1) * width, end); i++) {
                run r = find_run(p, i, index);
                const float *from = windows + (int64_t)(i - first) * size + r.in_window;
                for (int j = 0; j < r.length; j++) dx[r.in_image + j] += from[j];
            }
        }
    }
}

/* Applies the bias, the residual and the ReLU. */
static void finish(const dc_launch *k, const dc_conv_problem *p, int first, int count) {
    const float *bias = k->in[DC_PRODUCT_BIAS], *residual = k->in[DC_PRODUCT_ADDEND];
    if (!bias) return;
#pragma omp parallel for if (count * p->out > PARALLEL_FROM)
    for (int i = first; i < first + count; i++) {
        float *row = (float *)k->out[0] + (int64_t)i * p->out;
        for (int c = 0; c < p->out; c++) row[c] += bias[c];
        if (residual)
            for (int c = 0; c < p->out; c++) row[c] += residual[(int64_t)i * p->out + c];
        if (p->relu)
            for (int c = 0; c < p->out; c++) row[c] = row[c] < 0 ? 0 : row[c];
    }
}

void dc_conv_epilogue_cpu(const dc_launch *k) {
    finish(k, k->attrs, 0, pixel_count(k->attrs));
}

static void forward(const dc_launch *k, const dc_conv_problem *p, int first, int count) {
    dc_multiply(false, true, count, p->out, window_size(p),
                unfold(p, k->in[DC_PRODUCT_FIRST], first, count, k->scratch),
                k->in[DC_PRODUCT_SECOND], false, (float *)k->out[0] + (int64_t)first * p->out);
    finish(k, p, first, count);
}

static void input_grad(const dc_launch *k, const dc_conv_problem *p, int first, int count) {
    const float *dy = (const float *)k->in[DC_PRODUCT_FIRST] + (int64_t)first * p->out;
    bool direct = dc_conv_is_product(p);
    dc_multiply(false, false, count, window_size(p), p->out, dy, k->in[DC_PRODUCT_SECOND],
                direct && p->has_addend, direct ? k->out[0] : k->scratch);
    if (direct) return;
    if (first == 0 && !p->has_addend) memset(k->out[0], 0, sizeof(float) * k->count);
    fold(p, k->scratch, first, count, k->out[0]);
}

static void weight_grad(const dc_launch *k, const dc_conv_problem *p, int first, int count) {
    const float *dy = (const float *)k->in[DC_PRODUCT_FIRST] + (int64_t)first * p->out;
    dc_multiply(true, false, p->out, window_size(p), count, dy,
                unfold(p, k->in[DC_PRODUCT_SECOND], first, count, k->scratch),
                p->has_addend || first > 0, k->out[0]);
}

void dc_conv_cpu(const dc_launch *k) {
    static void (*const passes[])(const dc_launch *, const dc_conv_problem *, int,
                                  int) = {forward, input_grad, weight_grad};
    const dc_conv_problem *p = k->attrs;
    if (dc_winograd_pays(p)) {
        dc_winograd(k);
        if (p->pass == DC_CONV_FORWARD) dc_conv_epilogue_cpu(k);
        return;
    }
    for (int first = 0; first < pixel_count(p); first += band_pixels(p))
        passes[p->pass](k, p, first, DC_MIN(band_pixels(p), pixel_count(p) - first));
}
