/* Decodes a list of images ahead of their use. Its batches do not depend on the worker count. */
#ifndef DC_DATA_LOADER_LOADER_H
#define DC_DATA_LOADER_LOADER_H

#include "data/augment/mosaic.h"
#include "data/dataset/dataset.h"
#include "data/image/device_pixels.h"
#include "data/image/image.h"

/* What a sample has if it is a mosaic. */
typedef struct {
    bool on;
    dc_image partners[DC_MOSAIC_IMAGES - 1];
    dc_geometry pieces[DC_MOSAIC_IMAGES]; /* of its own image, and then of those */
} dc_sample_mosaic;

typedef struct {
    int index;          /* in the data set */
    dc_image image;     /* decoded, and not yet resized or flipped */
    dc_image_info info; /* of its file, unless it is a tile */
    dc_geometry geometry;
    float *boxes;    /* [target_count, 4]: x1, y1, x2, y2 as the network sees them */
    int32_t *labels; /* [target_count] */
    int target_count;
    uint64_t key;     /* dc_random_key(the loader's key, its position) */
    dc_bitmaps masks; /* of the targets; empty if the set has none */
    dc_sample_mosaic mosaic;
    /* If there are any, they take the place of the image's own pixels, shrunk to its size. */
    dc_device_pixels on_device;
} dc_sample;

static inline int dc_sample_image_count(const dc_sample *sample) {
    return sample->mosaic.on ? DC_MOSAIC_IMAGES : 1;
}

static inline const dc_image *dc_sample_image(const dc_sample *sample, int piece) {
    return piece ? &sample->mosaic.partners[piece - 1] : &sample->image;
}

typedef struct {
    const dc_sample *samples;
    int count; /* the last batch may be short */
} dc_batch;

typedef struct {
    const int *indices; /* NULL: the first `count` images, in order */
    int count;
    int start; /* the position in the list at which to begin */
    const int
        *positions; /* dc_order's, so that no two ranks share a key; NULL: those in the list */
    uint64_t key;
    int batch_size;
    int workers; /* 0: decode in dc_loader_next */
    dc_transform transform;
    bool skip_masks;              /* for a model that will only detect */
    const dc_selection *partners; /* what mosaics draw their other images from; NULL: the list */
    size_t largest_image; /* its bytes, if known, so that few are decoded ahead if they are large */
} dc_loader_options;

/* The sizes that a loader will give the image at this position in its list. */
dc_geometry dc_loader_geometry(const dc_loader_options *options, int position, int width,
                               int height);

/* The images of the sample at this position, its own first. Returns how many there are. */
int dc_loader_images(const dc_loader_options *options, int position, int indices[DC_MOSAIC_IMAGES]);

typedef struct dc_loader dc_loader;

/* Starts decoding. Borrows the set and the lists. The caller owns *out, NULL on failure. */
DC_MUST_CHECK dc_status dc_loader_new(dc_ctx *ctx, dc_loader **out, const dc_dataset *set,
                                      const dc_loader_options *options);
/* Waits for the next batch, which is valid until the next call. False at the end of the list, and
 * after an error: an image's error comes with the batch that holds it. If the set skips bad images,
 * that is a note instead, and a blank image stands in. */
DC_MUST_CHECK bool dc_loader_next(dc_ctx *ctx, dc_loader *loader, dc_batch *batch);
/* Stops the workers, at any point of the list. Accepts NULL. */
void dc_loader_free(dc_loader *loader);

#endif
