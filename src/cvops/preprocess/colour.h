/* Random changes of colour, as mmdetection's PhotoMetricDistortion makes them: in floats, through
 * OpenCV's HSV, and with nothing clipped but the saturation. */
#ifndef DC_CVOPS_PREPROCESS_COLOUR_H
#define DC_CVOPS_PREPROCESS_COLOUR_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* A zeroed value changes nothing. */
typedef struct {
    bool on;
    float brightness;                 /* the most that is added or taken, of 255 */
    float contrast[2], saturation[2]; /* the ranges of their factors */
    float hue;                        /* the largest turn, in degrees */
    bool swaps;                       /* channels may be shuffled */
} dc_colour_jitter;

/* What one image gets, in order. A zeroed value changes nothing. */
typedef struct {
    int32_t on;
    float brightness, early_contrast, saturation, hue, late_contrast;
    int32_t channel[3]; /* which each of R, G and B is taken from */
} dc_colour_change;

/* `key` is the sample's. */
dc_colour_change dc_colour_draw(const dc_colour_jitter *jitter, uint64_t key);

/* In degrees, from -60 to 300. */
DC_HOST_DEVICE float dc_hue(const float rgb[3], float value, float spread) {
    float per_level = 60 / (spread + FLT_EPSILON);
    if (value == rgb[0]) return (rgb[1] - rgb[2]) * per_level;
    if (value == rgb[1]) return (rgb[2] - rgb[0]) * per_level + 120;
    return (rgb[0] - rgb[1]) * per_level + 240;
}

/* How far below the value a channel is, as a share of the most: 0 within 60 degrees of its own hue,
 * and 1 beyond 120. */
DC_HOST_DEVICE float dc_channel_dip(float hue, int channel) {
    float away = hue / 60 - 2.0f * (float)channel;
    away = fabsf(away - 6 * rintf(away / 6));
    return fminf(fmaxf(away - 1, 0), 1);
}

DC_HOST_DEVICE void dc_colour_apply(const dc_colour_change *change, float rgb[3]) {
    for (int c = 0; c < 3; c++) rgb[c] = (rgb[c] + change->brightness) * change->early_contrast;
    float value = fmaxf(fmaxf(rgb[0], rgb[1]), rgb[2]);
    float spread = value - fminf(fminf(rgb[0], rgb[1]), rgb[2]);
    float hue = dc_hue(rgb, value, spread) + change->hue;
    float saturation = spread / (fabsf(value) + FLT_EPSILON) * change->saturation;
    if (change->saturation > 1) saturation = fminf(saturation, 1);
    for (int c = 0; c < 3; c++)
        rgb[c] = value * (1 - saturation * dc_channel_dip(hue, change->channel[c])) *
                 change->late_contrast;
}

#endif
