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

/* In 16 bits, a large 3x3 layer with nothing around it to join is better left to cuDNN. */
bool dc_hopper_is_faster(const dc_hopper_problem *p) {
    const dc_conv_shape *s = &p->shape;
    const bool is_bare = !p->transposed && !p->relu && !s->addend_height;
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
    if (t.columns == 256 && !chained && dc_hopper_steps(p) <= FEW_STEPS) t.columns = 128;
    while (tile_count(p, &t) < processors * 3 / 4) {
        if (t.columns == 256 && !chained)
            t.columns = 128;
        else if (t.rows == 128)
            t.rows = 64;
        else if (t.columns == 128 && !p->x.format)
            t.columns = 64;
        else
            break;
    }
    return t;
}

dc_hopper_tiling dc_hopper_tiling_for(const dc_hopper_problem *p, bool chained, int processors) {
    dc_hopper_tiling t = tile_for(p, chained, processors);
    const bool is_crowded = tile_count(p, &t) > processors, is_wide = t.columns == 256;
    const int sharers = is_crowded && !is_wide ? 2 : 1, across = p->shape.out / t.columns;
    t.slots = p->shape.addend_height ? t.columns / DC_HOPPER_CHUNK : is_wide ? 2 : 1;
    t.cluster = is_crowded && is_wide && t.rows == 128 && dc_hopper_steps(p) > FEW_STEPS ? 2 : 1;
    t.stages = DC_HOPPER_MOST_STAGES;
    while (dc_hopper_shared_bytes(&t) > SHARED_BYTES / sharers - RESERVED_BYTES) t.stages--;
    const int bands = DC_CEIL_DIV(dc_conv_rows(&p->shape), t.rows * t.cluster);
    const int at_once = DC_MAX(processors * sharers / t.cluster / across, 1);
    t.blocks = DC_MIN(bands, at_once) * across * t.cluster;
    return t;
}
