#include "nn/operands.h"
#include "nn/pool/resample_kernels.h"

enum { PARALLEL_FROM = 1 << 15 };

static void add_channels(float *to, const float *from, int channels) {
    for (int c = 0; c < channels; c++) to[c] += from[c];
}

/* Calls `work` for each pixel of a map. No two calls may write the same value. */
static void each_pixel(const dc_launch *k, dc_spec spec,
                       void (*work)(const dc_launch *k, dc_pixel p, int offset)) {
    dc_map map = dc_map_of(spec);
    int pixels = (int)dc_spec_rows(spec);
#pragma omp parallel for if (dc_spec_count(spec) > PARALLEL_FROM)
    for (int i = 0; i < pixels; i++) work(k, dc_pixel_at(map, i), i * map.channels);
}

/* Defines the launcher that calls `work` for each pixel of the map `over`, on floats. */
#define DEFINE_LAUNCHER(work, over, carries)                                                       \
    static void work##_all(const dc_launch *k) {                                                   \
        each_pixel(k, k->over, work);                                                              \
    }                                                                                              \
    void dc_##work##_cpu(const dc_launch *k) {                                                     \
        dc_run_widened(k, work##_all, carries);                                                    \
    }                                                                                              \
    struct dc_kernels_declared

static void subsample(const dc_launch *k, dc_pixel p, int offset) {
    dc_map in = dc_map_of(k->in_spec[0]);
    int stride = DC_ATTRS_AS(dc_window, k).stride;
    memcpy((float *)k->out[0] + offset,
           (const float *)k->in[0] + dc_map_offset(in, p.image, p.y * stride, p.x * stride),
           sizeof(float) * in.channels);
}

static void subsample_grad(const dc_launch *k, dc_pixel p, int offset) {
    dc_map in = dc_map_of(k->out_spec[0]);
    int stride = DC_ATTRS_AS(dc_window, k).stride;
    add_channels((float *)k->out[0] + dc_map_offset(in, p.image, p.y * stride, p.x * stride),
                 (const float *)k->in[1] + offset, in.channels);
}

static void add_upsampled(const dc_launch *k, dc_pixel p, int offset) {
    dc_map fine = dc_map_of(k->out_spec[0]), coarse = dc_map_of(k->in_spec[1]);
    int from = dc_map_offset(coarse, p.image, dc_nearest(p.y, fine.height, coarse.height),
                             dc_nearest(p.x, fine.width, coarse.width));
    add_channels((float *)k->out[0] + offset, (const float *)k->in[1] + from, fine.channels);
}

static void add_upsampled_grad(const dc_launch *k, dc_pixel p, int offset) {
    dc_map fine = dc_map_of(k->in_spec[1]), coarse = dc_map_of(k->out_spec[0]);
    dc_span rows = dc_nearest_copies(p.y, fine.height, coarse.height);
    dc_span columns = dc_nearest_copies(p.x, fine.width, coarse.width);
    for (int y = rows.begin; y < rows.end; y++)
        for (int x = columns.begin; x < columns.end; x++)
            add_channels((float *)k->out[0] + offset,
                         (const float *)k->in[1] + dc_map_offset(fine, p.image, y, x),
                         fine.channels);
}

static void max_pool(const dc_launch *k, dc_pixel p, int offset) {
    dc_map in = dc_map_of(k->in_spec[0]);
    dc_span rows = dc_window_inputs(DC_ATTRS_AS(dc_window, k), p.y, in.height);
    dc_span columns = dc_window_inputs(DC_ATTRS_AS(dc_window, k), p.x, in.width);
    float *best = (float *)k->out[0] + offset;
    for (int c = 0; c < in.channels; c++) best[c] = -INFINITY;
    for (int y = rows.begin; y < rows.end; y++) {
        for (int x = columns.begin; x < columns.end; x++) {
            const float *value = (const float *)k->in[0] + dc_map_offset(in, p.image, y, x);
            for (int c = 0; c < in.channels; c++)
                best[c] = dc_exceeds(value[c], best[c]) ? value[c] : best[c];
        }
    }
}

/* Where in x the window at p has its first maximum. */
static int find_maximum(const float *x, dc_map in, dc_window window, dc_pixel p, int channel) {
    dc_span rows = dc_window_inputs(window, p.y, in.height);
    dc_span columns = dc_window_inputs(window, p.x, in.width);
    int best = dc_map_offset(in, p.image, rows.begin, columns.begin) + channel;
    for (int row = rows.begin; row < rows.end; row++) {
        for (int column = columns.begin; column < columns.end; column++) {
            int at = dc_map_offset(in, p.image, row, column) + channel;
            best = dc_exceeds(x[at], x[best]) ? at : best;
        }
    }
    return best;
}

static void max_pool_grad(const dc_launch *k) {
    dc_map in = dc_map_of(k->in_spec[0]), out = dc_map_of(k->in_spec[1]);
    const float *dy = k->in[1];
    float *dx = memset(k->out[0], 0, sizeof(float) * k->count);
    int pixels = out.height * out.width;
#pragma omp parallel for /* windows overlap, but images do not */
    for (int image = 0; image < k->in_spec[0].dim[0]; image++) {
        for (int i = image * pixels; i < (image + 1) * pixels; i++) {
            dc_pixel p = dc_pixel_at(out, i);
            for (int c = 0; c < in.channels; c++)
                dx[find_maximum(k->in[0], in, DC_ATTRS_AS(dc_window, k), p, c)] +=
                    dy[i * in.channels + c];
        }
    }
}

DEFINE_LAUNCHER(subsample, out_spec[0], false);
DEFINE_LAUNCHER(subsample_grad, in_spec[1], true);
DEFINE_LAUNCHER(add_upsampled, out_spec[0], true);
DEFINE_LAUNCHER(add_upsampled_grad, out_spec[0], true);
DEFINE_LAUNCHER(max_pool, out_spec[0], false);
DC_DEFINE_WIDENED(dc_max_pool_grad, max_pool_grad);
