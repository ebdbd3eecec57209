/* From decoded images to the network's input. */
#ifndef DC_CVOPS_PREPROCESS_PREPROCESS_H
#define DC_CVOPS_PREPROCESS_PREPROCESS_H

#include <stdint.h>

#include "autograd/core/tape.h"
#include "cvops/preprocess/colour.h"

typedef struct {
    float mean[3], std[3]; /* of the network's channels, on the scale from 0 to 255 */
    bool bgr;              /* those are B, G, R, rather than R, G, B */
    bool unrounded; /* resizing is in floats, as PyTorch's bilinear filter without antialiasing */
} dc_normalisation;

/* Resizes each image exactly as OpenCV's 8-bit bilinear resize does, or unrounded, then transposes,
 * crops and flips it, changes its colours and normalises it. A mosaic's images are each moved so.
 * `pixels` is u8 [bytes], with each image's RGB at its frame's offset. The result is a feature map
 * [N,height,width,channel_multiple], zero right of and below each image and past channel 3. */
dc_tensor *dc_preprocess(dc_tape *t, dc_tensor *pixels, dc_tensor *frames, int height, int width,
                         const dc_normalisation *normalisation);

/* What kernels know of each image in a batch. It lives on the device, as it varies between steps
 * that share a plan. */

enum { DC_MAX_LEVELS = 8 };
enum { DC_QUADRANTS = 4, DC_MOSAIC_GREY = 114 };

/* Along one of a frame's axes: `size` pixels of a resized image, from `first` on, are flipped as
 * the frame says and start at `place`. */
typedef struct {
    int32_t resized, first, size, place;
} dc_frame_span;

/* One of a mosaic's images. It touches the centre, and the rest of its quadrant is grey. */
typedef struct {
    int32_t offset; /* of its RGB bytes, from the frame's */
    int32_t source_width, source_height;
    dc_frame_span across, down;
} dc_frame_piece;

typedef struct {
    uint64_t key;                        /* of this image's random streams in this step */
    int64_t offset;                      /* of its RGB bytes among the batch's pixels */
    int32_t source_width, source_height; /* as decoded */
    int32_t width, height;               /* resized, transposed and cropped */
    int32_t padded_width, padded_height; /* as it would be padded in a batch of its own */
    int32_t flip, flip_vertical, transposed;
    int32_t cut_left, cut_top, cut_right, cut_bottom; /* what a crop takes off, before the flips */
    dc_colour_change colour;
    int32_t first_mask_word; /* of its true masks, if it has any, in the buffer of the pixels */
    /* A mosaic's pieces stand in for the source and the cuts. */
    int32_t is_mosaic;
    dc_frame_piece pieces[DC_QUADRANTS]; /* top left, top right, bottom left, bottom right */
} dc_frame;

/* The spec of a tensor of `count` dc_frames. */
#define DC_FRAMES_SPEC(count) DC_SPEC(DC_U8, (count), (int)sizeof(dc_frame))

#endif
