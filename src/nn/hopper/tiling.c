/* These rules come from timing every tiling of Faster R-CNN's layers on an H200, at batches of 1
 * and 16, beside the libraries. */
#include "nn/conv/hopper/tiling.h"

enum {
    SHARED_BYTES = 228 << 10, /* of a multiprocessor */
    RESERVED_BYTES = 1 << 10, /* of those, for each block */
    MOST_STEPS = 128,         /* beyond which the libraries win by splitting the sums */
    FEW_STEPS = 16,           /* so finishing a tile takes much of its time */
    MANY_ROWS = 100000
};

static int winograd_columns(const dc_hopper_problem *p) {
    return DC_MIN(p->shape.out, DC_WINOGRAD_COLUMNS);
}

/* Its tiles are large, so it needs a layer that has one for most multiprocessors. */
bool dc_hopper_suits_winograd(const dc_hopper_problem *p, int processors) {
    const dc_conv_source *s = &p->shape.source;
    const int bands = DC_CEIL_DIV(dc_winograd_rows(&p->shape), DC_WINOGRAD_ROWS);
    return s->kernel == 3 && s->stride == 1 && s->pad == 1 && s->dilation == 1 &&
           p->dtype == DC_BF16 && !p->x.format && !p->y.format && !p->shape.addend_height &&
           !p->shortcut.channels && p->shape.out % winograd_columns(p) == 0 &&
           bands * (p->shape.out / winograd_columns(p)) >= processors * 3 / 4;
}

/* Without that, a large 3x3 layer in 16 bits with nothing around it to join is better left to
 * cuDNN. */
bool dc_hopper_is_faster(const dc_hopper_problem *p, int processors) {
    const dc_conv_shape *s = &p->shape;
    const bool is_bare =
        !p->transposed && !p->relu && !s->addend_height && !dc_hopper_suits_winograd(p, processors);
    return p->x.format || (s->out <= 4096 && dc_hopper_steps(p) <= MOST_STEPS &&
                           !(is_bare && s->source.kernel > 1 && dc_conv_rows(s) > MANY_ROWS));
}

static int tile_count(const dc_hopper_problem *p, const dc_hopper_tiling *t) {
    return DC_CEIL_DIV(dc_conv_rows(&p->shape), t->rows) * (p->shape.out / t->columns);
}

/* The largest that keeps most multiprocessors busy. With few steps two narrower ones are better, as
 * one multiplies while the other finishes. */
static dc_hopper_tiling tile_for(const dc_hopper_problem *p, bool chained, int processors) {
    const int out = p->shape.out;
    dc_hopper_tiling t = {128, .columns = out % 256 == 0 ? 256 : out % 128 == 0 ? 128 : 64};
    const bool enters_bytes = p->y.format && !p->x.format; /* only that width can */
    if (t.columns == 256 && !chained && (enters_bytes || dc_hopper_steps(p) <= FEW_STEPS))
        t.columns = 128;
    while (tile_count(p, &t) < processors * 3 / 4) {
        if (t.columns == 256 && !chained)
            t.columns = 128;
        else if (t.rows == 128)
            t.rows = 64;
        else if (t.columns == 128 && !p->x.format && !enters_bytes)
            t.columns = 64;
        else
            break;
    }
    return t;
}

static int block_count(const dc_hopper_tiling *t, int rows, int columns, int room) {
    const int bands = DC_CEIL_DIV(rows, t->rows * t->cluster), across = columns / t->columns;
    return DC_MIN(bands, DC_MAX(room / t->cluster / across, 1)) * across * t->cluster;
}

/* To chain, a block goes through all the columns. */
static dc_hopper_tiling winograd_tiling(const dc_hopper_problem *p, bool chained, int processors) {
    dc_hopper_tiling t = {DC_WINOGRAD_ROWS, chained ? p->shape.out : winograd_columns(p),
                          .cluster = winograd_columns(p) / DC_HOPPER_CHUNK};
    t.blocks = block_count(&t, dc_winograd_rows(&p->shape), p->shape.out, processors);
    return t;
}

dc_hopper_tiling dc_hopper_tiling_for(const dc_hopper_problem *p, bool chained, int processors) {
    if (p->by_winograd) return winograd_tiling(p, chained, processors);
    dc_hopper_tiling t = tile_for(p, chained, processors);
    const bool is_crowded = tile_count(p, &t) > processors, is_wide = t.columns == 256;
    const int sharers = is_crowded && !is_wide ? 2 : 1;
    t.slots = p->shape.addend_height ? t.columns / DC_HOPPER_CHUNK : is_wide ? 2 : 1;
    t.cluster = is_crowded && is_wide && t.rows == 128 && dc_hopper_steps(p) > FEW_STEPS ? 2 : 1;
    t.stages = DC_HOPPER_MOST_STAGES;
    while (dc_hopper_shared_bytes(&t) > SHARED_BYTES / sharers - RESERVED_BYTES) t.stages--;
    t.blocks = block_count(&t, dc_conv_rows(&p->shape), p->shape.out, processors * sharers);
    return t;
}
