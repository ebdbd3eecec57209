/* Where an image and its boxes go on their way into the network: they are resized, turned, cropped,
 * flipped and padded, in that order. The device moves the pixels. */
#ifndef DC_DATA_AUGMENT_TRANSFORM_H
#define DC_DATA_AUGMENT_TRANSFORM_H

#include "base/bitmap.h"
#include "data/dataset/dataset.h"

enum { DC_MAX_SCALES = 32 };

/* A zeroed value keeps the transform's own limits. */
typedef struct {
    int limits[DC_MAX_SCALES][2], count; /* for the long and the short side, to draw from */
    bool between;                        /* each limit is drawn from between the first two */
    float ratios[2];                     /* or both take a factor from this range */
    bool per_batch;                      /* one draw serves a batch */
} dc_multiscale;

/* A zeroed value does not crop. */
typedef struct {
    bool relative;           /* sizes are fractions of the resized image's, rather than pixels */
    float least[2], most[2]; /* the width and the height are drawn from between these */
    bool may_miss;           /* it need not hold any of the image's targets */
} dc_crop;

/* A zeroed value makes no mosaics. mosaic.h draws them. */
typedef struct {
    double chance;
    float scales[2];  /* its images are resized further, by one factor from this range */
    float centres[2]; /* they meet between these fractions of its width, and of its height */
    /* A box that is cut is dropped if fewer pixels of that side are left, or less of its area. */
    float least_side, least_share;
    int off_epochs; /* at the end of a run */
} dc_mosaic;

/* Only a random part of the image, of the shape that the image would get, is resized to that size.
 * A zeroed value never zooms. */
typedef struct {
    double chance;
    /* The part's sides are a fraction of the largest that fit, drawn from one of these up to 1. */
    float least[DC_MAX_SCALES];
    int count;
} dc_zoom;

/* With the last two, every image gets just the limits as its sides, whatever its own shape. */
typedef enum { DC_KEEP_RATIO, DC_STRETCH_WIDE, DC_STRETCH_TALL } dc_stretch;

typedef struct {
    int long_side, short_side; /* the image is scaled until one of its sides meets its limit */
    double flip_ratio;
    int pad_divisor; /* 0 or 1: no padding */
    dc_multiscale multiscale;
    dc_crop crop;
    double vertical_flip_ratio;
    double turn_ratio; /* a batch turns as one, so that wide images do not meet tall ones */
    dc_mosaic mosaic;
    dc_stretch stretch;
    dc_zoom zoom;
} dc_transform;

typedef struct {
    int source_width, source_height; /* as decoded; all other sizes are those after any turn */
    int resized_width, resized_height;
    int left, top, width, height; /* the part of the resized image that the network sees */
    int padded_width, padded_height;
    /* The least size of a batch that holds it. Each such size costs a plan, so where sizes are
     * random it is the padded one rounded further up. */
    int canvas_width, canvas_height;
    bool flip, flip_vertical; /* mirror the part that is seen, before padding */
    bool transposed; /* rows become columns, after resizing. With one flip, it is a quarter turn */
    int x, y;        /* where the part goes: 0, but in a mosaic */
} dc_geometry;

/* All that is random follows from `key`, the sample's. `batch_key` is that of its batch's first. */
dc_geometry dc_transform_draw(const dc_transform *transform, int width, int height, uint64_t key,
                              uint64_t batch_key);
/* For a sample on its own. */
dc_geometry dc_transform_geometry(const dc_transform *transform, int width, int height,
                                  uint64_t key);
/* No draw is wider or taller than this. For those that turn, swap `width` and `height`. */
dc_geometry dc_transform_largest(const dc_transform *transform, int width, int height);
/* The transform without all that is random. */
dc_transform dc_transform_fixed(const dc_transform *transform);

/* Moves a crop that shows none of the image's targets to where it does, unless it may miss. */
void dc_transform_aim(const dc_transform *transform, dc_geometry *geometry, const dc_dataset *set,
                      int image, uint64_t key);

/* Moves (x1, y1, x2, y2) in place, from source pixels to the network's, and clips it. Returns false
 * if the crop leaves nothing of it. */
bool dc_transform_box(const dc_geometry *geometry, float box[4]);
/* The same for an object's box. */
bool dc_transform_object(const dc_geometry *geometry, const dc_object *object, float box[4]);

/* Masks follow their image into the network: resized by the nearest pixel, and then moved alike. */

/* One image's masks, laid out as base/bitmap.h says. A zeroed value is empty. */
typedef struct {
    uint32_t *words;
    size_t count, capacity;
    dc_mask source; /* room for the mask at hand */
} dc_bitmaps;

/* Empties them, but for the places of this many objects. */
dc_status dc_bitmaps_start(dc_ctx *ctx, dc_bitmaps *bitmaps, int objects);
/* Gives an object the mask that is in bitmaps->source, which has the geometry's source size. */
dc_status dc_bitmaps_add(dc_ctx *ctx, dc_bitmaps *bitmaps, int object, const dc_geometry *geometry);
void dc_bitmaps_release(dc_bitmaps *bitmaps);

#endif
