/* These rules come from timing Faster R-CNN's layers on an H200, at batches of 1 and 16, beside the
 * libraries. */
#include "nn/hopper/tiling.h"

enum {
    SHARED_BYTES = 228 << 10, /* of a multiprocessor */
    RESERVED_BYTES = 1 << 10, /* of those, for each block */
    MOST_STEPS = 128,         /* beyond which the libraries win by splitting the sums */
    FEW_STEPS = 16,           /* so finishing a tile takes much of its time */
    MANY_ROWS = 100000
};

static int block_count(const dc_hopper_tiling *t, int rows, int columns, int room) {
    const int bands = DC_CEIL_DIV(rows, t->rows * t->cluster), across = columns / t->columns;
    return DC_MIN(bands, DC_MAX(room / t->cluster / across, 1)) * across * t->cluster;
}

/* A weight's gradient */

static const dc_hopper_tiling weight_grad_tile = {DC_WEIGHT_GRAD_TILE, DC_WEIGHT_GRAD_TILE,
                                                  .stages = 3, .cluster = 1};

/* cuBLASLt does a 1x1 layer's well, so there only a small one is worth taking. */
dc_hopper_tiling dc_hopper_weight_grad_tiling(const dc_conv_shape *s) {
    enum { SLICE_PIXELS = 2560, MOST_SLICES = 8, MOST_TILES = 256, SMALL_PRODUCT = 200000 };
    const dc_conv_source *x = &s->source;
    dc_hopper_tiling t = weight_grad_tile;
    const int pixels = dc_conv_rows(s),
              tiles = s->out / t.rows * (x->kernel * x->kernel * x->channels / t.columns);
    if (s->out % t.rows || x->channels % t.columns || tiles > MOST_TILES ||
        pixels >
            (x->kernel > 1 ? 4 * SLICE_PIXELS : DC_MIN(SMALL_PRODUCT / tiles, 16 * SLICE_PIXELS)))
        return t;
    while (t.cluster < MOST_SLICES && pixels > t.cluster * SLICE_PIXELS) t.cluster *= 2;
    t.blocks = tiles * t.cluster;
    return t;
}

/* Winograd's method */

static int winograd_columns(const dc_hopper_problem *p) {
    return DC_MIN(p->shape.out, DC_WINOGRAD_COLUMNS);
}

/* The most tiles that fall to a multiprocessor, if their rows are pairs of pixels. */
static int rounds_of(const dc_hopper_problem *p, int pairs, int cluster, int processors) {
    const int bands = DC_ROUND_UP(DC_CEIL_DIV(pairs, DC_WINOGRAD_ROWS), cluster);
    return DC_CEIL_DIV(bands * (p->shape.out / winograd_columns(p)), processors);
}

/* Its tiles are large, so it needs a layer that has one for most multiprocessors. A tile takes five
 * sixths of the direct time, which an odd height or width can undo. */
bool dc_hopper_suits_winograd(const dc_hopper_problem *p, int processors) {
    const dc_conv_source *s = &p->shape.source;
    const int pairs = dc_winograd_rows(&p->shape);
    return s->kernel == 3 && s->stride == 1 && s->pad == 1 && s->dilation == 1 &&
           p->dtype == DC_BF16 && !p->x.format && !p->y.format && !p->shape.addend_height &&
           !p->shortcut.channels && p->shape.out % winograd_columns(p) == 0 &&
           rounds_of(p, pairs, 1, 1) >= processors * 3 / 4 &&
           5 * rounds_of(p, pairs, 1, processors) <
               6 * rounds_of(p, dc_conv_rows(&p->shape) / 2, 1, processors);
}

/* To chain, a block goes through all the columns. */
static dc_hopper_tiling winograd_tiling(const dc_hopper_problem *p, bool chained, int processors) {
    const int pairs = dc_winograd_rows(&p->shape);
    const bool shares = winograd_columns(p) > DC_HOPPER_CHUNK &&
                        rounds_of(p, pairs, 2, processors) == rounds_of(p, pairs, 1, processors);
    dc_hopper_tiling t = {DC_WINOGRAD_ROWS, chained ? p->shape.out : winograd_columns(p),
                          .cluster = shares ? 2 : 1};
    t.blocks = block_count(&t, pairs, p->shape.out, processors);
    return t;
}

/* The direct method */

/* In 16 bits, a large 3x3 layer with nothing around it to join is better left to cuDNN. */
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

/* Such a layer is bound by the card's power, so the fewer bytes it moves the better. */
static bool is_long(const dc_hopper_problem *p, int processors) {
    const dc_hopper_tiling widest = {128, .columns = DC_MIN(p->shape.out, 256)};
    return !p->transposed && !p->x.format && dc_hopper_steps(p) >= 4 &&
           tile_count(p, &widest) > 3 * processors;
}

/* The largest that keeps most multiprocessors busy. With few steps two narrower ones are better, as
 * one multiplies while the other finishes. Only that width rounds 16 bits to bytes. */
static dc_hopper_tiling tile_for(const dc_hopper_problem *p, bool chained, int processors) {
    const int out = p->shape.out;
    const bool enters_bytes = p->y.format && !p->x.format;
    dc_hopper_tiling t = {128, .columns = out % 256 == 0 ? 256 : out % 128 == 0 ? 128 : 64};
    if (t.columns == 256 && !chained &&
        (enters_bytes || (dc_hopper_steps(p) <= FEW_STEPS && !is_long(p, processors))))
        t.columns = 128;
    while (tile_count(p, &t) < processors * 3 / 4) {
        if (t.columns == 256 && !chained)
            t.columns = 128;
        else if (t.rows == 128)
            t.rows = 64;
        else if (t.columns == 128 && !p->x.format && !p->y.format)
            t.columns = 64;
        else
            break;
    }
    return t;
}

/* A small gradient leaves room for a weight's beside it. */
static int shared_room(const dc_hopper_problem *p, bool is_wide, int sharers) {
    const int beside = dc_hopper_shared_bytes(&weight_grad_tile) + RESERVED_BYTES;
    return SHARED_BYTES / sharers - RESERVED_BYTES -
           (p->transposed && !is_wide && sharers == 1 ? beside : 0);
}

dc_hopper_tiling dc_hopper_tiling_for(const dc_hopper_problem *p, bool chained, int processors) {
    if (p->by_winograd) return winograd_tiling(p, chained, processors);
    dc_hopper_tiling t = tile_for(p, chained, processors);
    const bool is_crowded = tile_count(p, &t) > processors, is_wide = t.columns == 256;
    const int sharers = is_crowded && !is_wide ? 2 : 1;
    t.slots = p->shape.addend_height ? t.columns / DC_HOPPER_CHUNK : is_wide ? 2 : 1;
    const bool shares = is_long(p, processors)
                            ? t.columns > DC_HOPPER_CHUNK
                            : is_crowded && is_wide && dc_hopper_steps(p) > FEW_STEPS;
    t.cluster = shares && t.rows == 128 ? 2 : 1;
    t.stages = DC_HOPPER_MOST_STAGES;
    while (dc_hopper_shared_bytes(&t) > shared_room(p, is_wide, sharers)) t.stages--;
    t.blocks = block_count(&t, dc_conv_rows(&p->shape), p->shape.out, processors * sharers);
    return t;
}
