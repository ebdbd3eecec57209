/* Chooses the way of each pass. Large 3x3 convolutions take Winograd's. Any other's gradients are
 * BLAS's products with its windows, which are unfolded a band of pixels at a time. */
#include "nn/conv/conv_kernels.h"
#include "nn/conv/cpu/forward.h"
#include "nn/conv/cpu/simd.h"
#include "nn/conv/cpu/windows.h"
#include "nn/conv/cpu/winograd.h"
#include "nn/matmul/multiply_cpu.h"

enum { BAND_BYTES = 16 << 20, PARALLEL_FROM = 1 << 15 };

static int band_pixels(const dc_conv_problem *p) {
    int fitting = DC_MAX(BAND_BYTES / (int)sizeof(float) / window_size(p), 1);
    return dc_conv_is_product(p) ? pixel_count(p) : DC_MIN(fitting, pixel_count(p));
}

static const float *unfold(const dc_conv_problem *p, const float *x, int first, int count,
                           float *windows) {
    if (dc_conv_is_product(p)) return x;
    int size = window_size(p);
#pragma omp parallel for if (count * size > PARALLEL_FROM)
    for (int i = 0; i < count; i++)
        copy_window(p, x, first + i, 0, size, windows + (int64_t)i * size);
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
                run r = find_run(p, corner_of(p, i), index);
                const float *from = windows + (int64_t)(i - first) * size + r.in_window;
                for (int j = 0; j < r.length; j++) dx[r.in_image + j] += from[j];
            }
        }
    }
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

void dc_conv_epilogue_cpu(const dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    const dc_simd *simd = k->prepared;
    if (!p->has_bias) return;
#pragma omp parallel for if (k->count > PARALLEL_FROM)
    for (int i = 0; i < pixel_count(p); i++) {
        float *row = (float *)k->out[0] + (int64_t)i * p->out;
        simd->finish(row, dc_epilogue_at(dc_epilogue_of(k), (int64_t)i * p->out, 0), p->out, row);
    }
}

size_t dc_conv_prepare_cpu(dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    k->prepared = dc_simd_choose(k->device->ctx);
    if (dc_winograd_pays(p)) return dc_winograd_scratch_size(p);
    if (p->pass == DC_CONV_FORWARD) return dc_conv_forward_scratch_size(k);
    return dc_conv_is_product(p) ? 0 : sizeof(float) * band_pixels(p) * window_size(p);
}

void dc_conv_cpu(const dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    if (dc_winograd_pays(p))
        dc_winograd(k);
    else if (p->pass == DC_CONV_FORWARD)
        dc_conv_forward(k);
    else
        for (int first = 0; first < pixel_count(p); first += band_pixels(p))
            (p->pass == DC_CONV_INPUT_GRAD ? input_grad : weight_grad)(
                k, p, first, DC_MIN(band_pixels(p), pixel_count(p) - first));
}
