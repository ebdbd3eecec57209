#include "data/augment/transform.h"

#include "base/random.h"

enum { X, Y };
enum { LONG, SHORT };
enum { CROP_SIZE = 0, CROP_PLACE = 2 }; /* where each pair of draws is in the crop's stream */
enum { TURNS, TURNS_CLOCKWISE };        /* and each draw in the turn's */
enum { ZOOMS, ZOOM_LEAST, ZOOM_SIZE };  /* and in the zoom's */

enum {
    MOST_CANVASES = 192, /* with those of odd shapes, they should fit among a runner's plans */
    CANVAS_UNIT = 32,
    CROP_TRIES = 32,
    LONGEST_ZOOMED = 1 << 24
};

static const float least_side = 0.01f; /* of a box that is cropped, as in mmdetection's filter */

/* Sizes. Each is a function of fractions from 0 to 1, and grows with them. */

static int whole_between(int least, int most, double fraction) {
    return DC_MIN(least + (int)(fraction * (most - least + 1)), most);
}

static int limit_at(const dc_transform *t, int side, double fraction) {
    const dc_multiscale *m = &t->multiscale;
    int least = side == LONG ? t->long_side : t->short_side, most = least;
    if (m->ratios[1] > 0) {
        /* A float's error must not take a pixel from a product that is whole. */
        double ratio = m->ratios[0] + fraction * (m->ratios[1] - m->ratios[0]);
        return DC_MAX((int)(most * ratio * (1 + 1e-7)), 1);
    }
    for (int i = 0; i < m->count; i++) least = DC_MIN(least, m->limits[i][side]);
    return whole_between(least, most, fraction);
}

static int scaled(int side, double scale) {
    return DC_MAX((int)(side * scale + 0.5), 1);
}

static int cropped(const dc_crop *c, int axis, int side, double fraction) {
    if (c->most[axis] == 0) return side;
    if (c->relative)
        return scaled(side, c->least[axis] + fraction * (c->most[axis] - c->least[axis]));
    return whole_between(DC_MIN((int)c->least[axis], side), DC_MIN((int)c->most[axis], side),
                         fraction);
}

static int padded(const dc_transform *t, int side) {
    int divisor = DC_MAX(t->pad_divisor, 1);
    return DC_ROUND_UP(side, divisor);
}

/* The canvas */

/* The most that the network sees along an axis, if that is the image's long or its short side. */
static int most_seen(const dc_transform *t, int axis, int side) {
    return padded(t, cropped(&t->crop, axis, limit_at(t, side, 1), 1));
}

static int count_steps(const dc_transform *t, int axis, int side, int step) {
    int least = cropped(&t->crop, axis, limit_at(t, SHORT, 0), 0);
    return DC_CEIL_DIV(most_seen(t, axis, side), step) - DC_CEIL_DIV(least, step) + 1;
}

/* For wide images and for tall ones. */
static int count_canvases(const dc_transform *t, int step) {
    return count_steps(t, X, LONG, step) * count_steps(t, Y, SHORT, step) +
           count_steps(t, X, SHORT, step) * count_steps(t, Y, LONG, step);
}

static int canvas_side(const dc_transform *t, int axis, int side) {
    const dc_multiscale *m = &t->multiscale;
    const bool few_sizes = !m->count || (t->stretch && !m->between);
    if (few_sizes && m->ratios[1] == 0 && t->crop.most[X] == 0) return side;
    int unit = padded(t, CANVAS_UNIT), step = unit;
    while (count_canvases(t, step) > MOST_CANVASES) step += unit;
    int most = most_seen(t, axis, side <= most_seen(t, axis, SHORT) ? SHORT : LONG);
    return DC_MAX(DC_MIN(DC_ROUND_UP(side, step), most), side);
}

/* Geometry */

static dc_geometry sized(const dc_transform *t, int width, int height, const int limits[2],
                         const double crop_fractions[2]) {
    double long_limit = DC_MAX(limits[0], limits[1]), short_limit = DC_MIN(limits[0], limits[1]);
    double scale = fmin(long_limit / DC_MAX(width, height), short_limit / DC_MIN(width, height));
    dc_geometry g = {
        .source_width = width,
        .source_height = height,
        .resized_width = scaled(width, scale),
        .resized_height = scaled(height, scale),
    };
    if (t->stretch) {
        g.resized_width = (int)(t->stretch == DC_STRETCH_WIDE ? long_limit : short_limit);
        g.resized_height = (int)(t->stretch == DC_STRETCH_WIDE ? short_limit : long_limit);
    }
    g.width = cropped(&t->crop, X, g.resized_width, crop_fractions[X]);
    g.height = cropped(&t->crop, Y, g.resized_height, crop_fractions[Y]);
    g.padded_width = padded(t, g.width);
    g.padded_height = padded(t, g.height);
    g.canvas_width = canvas_side(t, X, g.padded_width);
    g.canvas_height = canvas_side(t, Y, g.padded_height);
    return g;
}

static int draw_limit(const dc_transform *t, int side, uint64_t key) {
    const dc_multiscale *m = &t->multiscale;
    double fraction = dc_random_uniform(dc_random_key(key, DC_RANDOM_SCALE), m->between ? side : 0);
    if (m->count && !m->between) return m->limits[whole_between(0, m->count - 1, fraction)][side];
    return limit_at(t, side, fraction);
}

static double crop_fraction(uint64_t key, int index) {
    return dc_random_uniform(dc_random_key(key, DC_RANDOM_CROP), index);
}

static void place_crop(dc_geometry *g, uint64_t key, int try) {
    int first = CROP_PLACE + 2 * try;
    g->left = whole_between(0, g->resized_width - g->width, crop_fraction(key, first + X));
    g->top = whole_between(0, g->resized_height - g->height, crop_fraction(key, first + Y));
}

static double zoom_fraction(uint64_t key, int index) {
    return dc_random_uniform(dc_random_key(key, DC_RANDOM_ZOOM), index);
}

/* Enlarges the resized image, in the source's shape, and leaves the size of the part that is seen.
 */
static void draw_zoom(const dc_zoom *z, dc_geometry *g, uint64_t key) {
    if (zoom_fraction(key, ZOOMS) >= z->chance) return;
    const double least = z->least[whole_between(0, z->count - 1, zoom_fraction(key, ZOOM_LEAST))];
    const double scale = fmax((double)g->resized_width / g->source_width,
                              (double)g->resized_height / g->source_height) /
                         (least + (1 - least) * zoom_fraction(key, ZOOM_SIZE));
    g->resized_width = (int)fmin(g->source_width * scale + 0.5, LONGEST_ZOOMED);
    g->resized_height = (int)fmin(g->source_height * scale + 0.5, LONGEST_ZOOMED);
}

static double turn_fraction(uint64_t key, int index) {
    return dc_random_uniform(dc_random_key(key, DC_RANDOM_TURN), index);
}

dc_geometry dc_transform_draw(const dc_transform *transform, int width, int height, uint64_t key,
                              uint64_t batch_key) {
    uint64_t scale_key = transform->multiscale.per_batch ? batch_key : key;
    const int limits[] = {draw_limit(transform, LONG, scale_key),
                          draw_limit(transform, SHORT, scale_key)};
    const double fractions[] = {crop_fraction(key, CROP_SIZE + X),
                                crop_fraction(key, CROP_SIZE + Y)};
    bool turns = turn_fraction(batch_key, TURNS) < transform->turn_ratio;
    bool clockwise = turn_fraction(key, TURNS_CLOCKWISE) < 0.5;
    dc_geometry g =
        sized(transform, turns ? height : width, turns ? width : height, limits, fractions);
    draw_zoom(&transform->zoom, &g, key);
    g.source_width = width;
    g.source_height = height;
    place_crop(&g, key, 0);
    bool flips = dc_random_uniform(key, DC_RANDOM_FLIP) < transform->flip_ratio;
    bool flips_vertically =
        dc_random_uniform(key, DC_RANDOM_VERTICAL_FLIP) < transform->vertical_flip_ratio;
    g.transposed = turns;
    g.flip = flips != (turns && clockwise);
    g.flip_vertical = flips_vertically != (turns && !clockwise);
    return g;
}

dc_geometry dc_transform_geometry(const dc_transform *transform, int width, int height,
                                  uint64_t key) {
    return dc_transform_draw(transform, width, height, key, key);
}

dc_geometry dc_transform_largest(const dc_transform *transform, int width, int height) {
    const int limits[] = {limit_at(transform, LONG, 1), limit_at(transform, SHORT, 1)};
    return sized(transform, width, height, limits, (double[]){1, 1});
}

dc_transform dc_transform_fixed(const dc_transform *transform) {
    return (dc_transform){transform->long_side, transform->short_side,
                          .pad_divisor = transform->pad_divisor, .stretch = transform->stretch};
}

/* Boxes */

/* As in mmdetection, the factor is divided in double and applied in float. */
static float place(float position, int source, int resized, int first, int seen) {
    float factor = (float)((double)resized / source);
    return fminf(fmaxf(position * factor - (float)first, 0), (float)seen);
}

/* Puts the two ends of a side along one axis, counted within the part that is seen. */
static void put_side(float box[4], int axis, const float ends[2], bool flip, int seen, int start) {
    box[axis] = (float)start + (flip ? (float)seen - ends[1] : ends[0]);
    box[axis + 2] = (float)start + (flip ? (float)seen - ends[0] : ends[1]);
}

bool dc_transform_box(const dc_geometry *geometry, float box[4]) {
    const dc_geometry *g = geometry;
    const int source[] = {g->source_width, g->source_height};
    int across = g->transposed ? Y : X, down = g->transposed ? X : Y; /* the source's axes */
    float x[2], y[2];
    for (int i = 0; i < 2; i++) {
        x[i] = place(box[across + 2 * i], source[across], g->resized_width, g->left, g->width);
        y[i] = place(box[down + 2 * i], source[down], g->resized_height, g->top, g->height);
    }
    put_side(box, X, x, g->flip, g->width, g->x);
    put_side(box, Y, y, g->flip_vertical, g->height, g->y);
    return (g->width == g->resized_width || box[2] - box[0] > least_side) &&
           (g->height == g->resized_height || box[3] - box[1] > least_side);
}

bool dc_transform_object(const dc_geometry *geometry, const dc_object *object, float box[4]) {
    box[0] = (float)object->x;
    box[1] = (float)object->y;
    box[2] = (float)(object->x + object->w);
    box[3] = (float)(object->y + object->h);
    return dc_transform_box(geometry, box);
}

/* Returns the first target if the crop shows none, and otherwise NULL. */
static const dc_object *find_missed(const dc_geometry *g, const dc_dataset *set, int index) {
    const dc_dataset_image *image = &set->images[index];
    const dc_object *missed = NULL;
    for (int i = image->object_count - 1; i >= 0; i--) {
        const dc_object *o = &set->objects[image->first_object + i];
        float box[4];
        if (!dc_is_target(image, o)) continue;
        if (dc_transform_object(g, o, box)) return NULL;
        missed = o;
    }
    return missed;
}

/* The first pixel of a crop whose middle is as near as can be to that of a box's side. */
static int centred(double start, double size, int source, int resized, int seen) {
    double middle = (fmax(start, 0) + fmin(start + size, source)) / 2 * resized / source;
    return (int)fmin(fmax(floor(middle) - floor(seen / 2.0), 0), resized - seen);
}

void dc_transform_aim(const dc_transform *transform, dc_geometry *geometry, const dc_dataset *set,
                      int image, uint64_t key) {
    dc_geometry *g = geometry;
    if (transform->crop.most[X] == 0 || transform->crop.may_miss) return;
    for (int try = 1; try < CROP_TRIES && find_missed(g, set, image); try++)
        place_crop(g, key, try);
    const dc_object *o = find_missed(g, set, image);
    if (!o) return;
    const double start[] = {o->x, o->y}, size[] = {o->w, o->h};
    const int source[] = {g->source_width, g->source_height};
    int across = g->transposed ? Y : X, down = g->transposed ? X : Y;
    g->left = centred(start[across], size[across], source[across], g->resized_width, g->width);
    g->top = centred(start[down], size[down], source[down], g->resized_height, g->height);
}
