#include "data/augment/mosaic.h"

#include "base/random.h"

/* Where each draw is in the mosaic's stream. The partners' are last. */
enum { CHANCE, SCALE, CENTRE_X, CENTRE_Y, PARTNERS };
enum { RIGHT = 1, BOTTOM = 2 }; /* a quadrant's bits */

static const float least_cut = 0.01f; /* a side that loses less has only been rounded */

static double fraction_of(uint64_t key, int draw) {
    return dc_random_uniform(dc_random_key(key, DC_RANDOM_MOSAIC), draw);
}

static double draw_between(const float range[2], uint64_t key, int draw) {
    return range[0] + fraction_of(key, draw) * (range[1] - range[0]);
}

bool dc_mosaic_is_drawn(const dc_mosaic *mosaic, uint64_t key) {
    return fraction_of(key, CHANCE) < mosaic->chance;
}

int dc_mosaic_partner(uint64_t key, int piece, int count) {
    return (int)(fraction_of(key, PARTNERS + piece) * count);
}

static int unflipped_quadrant(const dc_geometry *whole, int piece) {
    bool swaps = whole->transposed && (piece == RIGHT || piece == BOTTOM);
    return swaps ? piece ^ (RIGHT | BOTTOM) : piece;
}

int dc_mosaic_quadrant(const dc_geometry *whole, int piece) {
    return unflipped_quadrant(whole, piece) ^ (whole->flip ? RIGHT : 0) ^
           (whole->flip_vertical ? BOTTOM : 0);
}

/* A piece along one axis: `seen` pixels of it from `first` on, which start at `place`. */
typedef struct {
    int first, seen, place;
} span;

/* The image ends at the centre or, if it is `after` it, starts there. */
static span span_of(int resized, int side, double centre_fraction, bool after, bool flipped) {
    int centre = (int)(side * centre_fraction + 0.5);
    int seen = DC_MIN(resized, after ? side - centre : centre);
    int place = after ? centre : centre - seen;
    return (span){after ? 0 : resized - seen, seen, flipped ? side - place - seen : place};
}

dc_geometry dc_mosaic_piece(const dc_mosaic *mosaic, const dc_geometry *whole,
                            const dc_geometry *alone, int piece, uint64_t key) {
    dc_geometry g = *alone;
    double scale = draw_between(mosaic->scales, key, SCALE);
    g.resized_width = DC_MAX((int)(g.resized_width * scale + 0.5), 1);
    g.resized_height = DC_MAX((int)(g.resized_height * scale + 0.5), 1);
    int quadrant = unflipped_quadrant(whole, piece);
    span across = span_of(g.resized_width, whole->width,
                          draw_between(mosaic->centres, key, g.transposed ? CENTRE_Y : CENTRE_X),
                          quadrant & RIGHT, g.flip);
    span down = span_of(g.resized_height, whole->height,
                        draw_between(mosaic->centres, key, g.transposed ? CENTRE_X : CENTRE_Y),
                        quadrant & BOTTOM, g.flip_vertical);
    g.left = across.first;
    g.width = across.seen;
    g.x = across.place;
    g.top = down.first;
    g.height = down.seen;
    g.y = down.place;
    return g;
}

bool dc_mosaic_object(const dc_mosaic *mosaic, const dc_geometry *piece, const dc_object *object,
                      float box[4]) {
    if (!dc_transform_object(piece, object, box)) return false;
    dc_geometry uncut = *piece;
    uncut.left = uncut.top = 0;
    uncut.width = uncut.resized_width;
    uncut.height = uncut.resized_height;
    float all[4], share = 1;
    dc_transform_object(&uncut, object, all);
    for (int i = 0; i < 2; i++) {
        float left = box[i + 2] - box[i], side = all[i + 2] - all[i];
        if (side - left < least_cut) continue;
        if (left < mosaic->least_side) return false;
        share *= left / side;
    }
    return share >= mosaic->least_share;
}
