/* Each worker has some pixels and some output channels. It packs a block of the
 * weight, which then stays in its cache while all its pixels go by, and meanwhile fetches the next
 * block. That costs so little that no packed copy of the weight is kept. */
#include "nn/conv/cpu/forward.h"

#include "nn/conv/cpu/simd.h"
#include "nn/conv/cpu/windows.h"

enum { PARALLEL_FROM = 1 << 18 }; /* multiplications */
enum { DEEPEST_BLOCK = 512, BLOCK_FLOATS = 1 << 16, UNFOLDED_PIXELS = 2 * DC_STRIP_ROWS };
enum { WORKER_FLOATS = BLOCK_FLOATS + UNFOLDED_PIXELS * DEEPEST_BLOCK };

typedef struct {
    int begin, end;
} range;

/* The i-th of so many parts of `count`, cut at multiples of `unit`. */
static range share_of(int count, int unit, int i, int parts) {
    int64_t units = DC_CEIL_DIV(count, unit);
    return (range){(int)(units * i / parts * unit),
                   (int)DC_MIN(units * (i + 1) / parts * unit, count)};
}

typedef struct {
    int down, across; /* the parts of the pixels, and of the channels */
} workers;

/* The grid whose slowest worker ends first. */
static workers workers_of(const dc_launch *k) {
    enum { PACKING_STRIPS = 4 }; /* take as long as packing does */
    const dc_conv_problem *p = k->attrs;
    const int strips = DC_CEIL_DIV(pixel_count(p), DC_STRIP_ROWS);
    const int panels = DC_CEIL_DIV(p->out, DC_WIDEST_PANEL), threads = k->device->processors;
    workers best = {1, 1};
    if ((int64_t)pixel_count(p) * p->out < PARALLEL_FROM / window_size(p)) return best;
    int64_t least = INT64_MAX;
    for (int across = 1; across <= DC_MIN(threads, panels); across++) {
        int down = DC_MIN(threads / across, strips);
        int64_t time =
            (int64_t)(DC_CEIL_DIV(strips, down) + PACKING_STRIPS) * DC_CEIL_DIV(panels, across);
        if (time < least) best = (workers){down, across};
        least = DC_MIN(least, time);
    }
    return best;
}

/* `product` is that of the block whose windows begin at value `tap`, but for its rows. */
static void multiply_windows(const dc_launch *k, dc_packed_product product, range pixels, int tap,
                             float *windows) {
    const dc_conv_problem *p = k->attrs;
    const dc_simd *simd = k->prepared;
    const float *x = k->in[DC_PRODUCT_FIRST];
    const int all = pixels.end - pixels.begin, step = dc_conv_is_product(p) ? all : UNFOLDED_PIXELS;
    for (int done = 0; done < all; done += step) {
        const int first = pixels.begin + done, count = DC_MIN(step, all - done);
        dc_packed_product part = product;
        part.c += first * part.c_pitch;
        if (part.epilogue.residual) part.epilogue.residual += first * part.c_pitch;
        part.ahead = dc_rows_part(product.ahead, done / step, DC_CEIL_DIV(all, step));
        if (dc_conv_is_product(p)) {
            part.a = (dc_rows){x + (int64_t)first * p->in + tap, p->in, count};
        } else {
            part.a = (dc_rows){windows, part.depth, count};
            for (int i = 0; i < count; i++)
                copy_window(p, x, first + i, tap, tap + part.depth, windows + i * part.depth);
        }
        simd->multiply(&part);
    }
}

static void forward_part(const dc_launch *k, range pixels, range channels, float *scratch) {
    const dc_conv_problem *p = k->attrs;
    const dc_simd *simd = k->prepared;
    const float *weight = k->in[DC_PRODUCT_SECOND];
    const int size = window_size(p);
    const int depth = DC_ROUND_UP(DC_CEIL_DIV(size, DC_CEIL_DIV(size, DEEPEST_BLOCK)), 16);
    const int width = BLOCK_FLOATS / depth / DC_WIDEST_PANEL * DC_WIDEST_PANEL;
    for (int channel = channels.begin; channel < channels.end; channel += width) {
        const int columns = DC_MIN(width, channels.end - channel);
        const int later = DC_MIN(width, channels.end - channel - columns);
        const float *rows = weight + (int64_t)channel * size;
        for (int tap = 0; tap < size; tap += depth) {
            dc_packed_product product = {.panels = scratch,
                                         .columns = columns,
                                         .depth = DC_MIN(depth, size - tap),
                                         .c = (float *)k->out[0] + channel,
                                         .c_pitch = p->out,
                                         .accumulates = tap > 0};
            if (tap + depth < size) {
                product.ahead = (dc_rows){rows + tap + depth, size, columns};
            } else {
                product.ahead = (dc_rows){rows + (int64_t)columns * size, size, later};
                product.epilogue = dc_epilogue_at(dc_epilogue_of(k), 0, channel);
            }
            simd->pack((dc_rows){rows + tap, size, columns}, product.depth, scratch);
            multiply_windows(k, product, pixels, tap, scratch + BLOCK_FLOATS);
        }
    }
}

size_t dc_conv_forward_scratch_size(const dc_launch *k) {
    const workers w = workers_of(k);
    return sizeof(float) * WORKER_FLOATS * w.down * w.across;
}

void dc_conv_forward(const dc_launch *k) {
    const dc_conv_problem *p = k->attrs;
    const workers w = workers_of(k);
#pragma omp parallel for if (w.down * w.across > 1)
    for (int i = 0; i < w.down * w.across; i++)
        forward_part(k, share_of(pixel_count(p), DC_STRIP_ROWS, i / w.across, w.down),
                     share_of(p->out, DC_WIDEST_PANEL, i % w.across, w.across),
                     (float *)k->scratch + (int64_t)i * WORKER_FLOATS);
}
