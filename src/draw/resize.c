#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "draw/draw.h"

/* The source positions that one output position mixes: those under a triangle. */
typedef struct {
    int first, end;
    double centre, radius;
} window;

static window window_at(int at, int size, int source_size) {
    double step = (double)source_size / size, centre = (at + 0.5) * step - 0.5;
    double radius = fmax(step, 1);
    return (window){(int)fmax(ceil(centre - radius), 0),
                    (int)fmin(floor(centre + radius) + 1, source_size), centre, radius};
}

static float weight_of(window w, int position) {
    return (float)(1 - fabs(position - w.centre) / w.radius);
}

/* Fills `row`, [from->width, 3], with the window's weighted mean of the source's rows. */
static void mix_rows(float *row, const dc_image *from, window w) {
    size_t count = (size_t)from->width * 3;
    float total = 0;
    for (int y = w.first; y < w.end; y++) total += weight_of(w, y);
    memset(row, 0, count * sizeof *row);
    for (int y = w.first; y < w.end; y++) {
        const uint8_t *source = from->pixels + y * count;
        float weight = weight_of(w, y) / total;
        for (size_t i = 0; i < count; i++) row[i] += weight * source[i];
    }
}

static void mix_columns(uint8_t *pixel, const float *row, window w) {
    float total = 0, sum[3] = {0};
    for (int x = w.first; x < w.end; x++) {
        float weight = weight_of(w, x);
        total += weight;
        for (int c = 0; c < 3; c++) sum[c] += weight * row[3 * x + c];
    }
    for (int c = 0; c < 3; c++) pixel[c] = (uint8_t)lrintf(sum[c] / total);
}

dc_status dc_image_resize(dc_ctx *ctx, dc_image *to, const dc_image *from, int width, int height) {
    if (!dc_ok(ctx) || !dc_image_reserve(ctx, to, "resizing", width, height))
        return dc_ctx_status(ctx);
    float *row = dc_alloc(ctx, from->width, sizeof(float[3]));
    for (int y = 0; row && y < height; y++) {
        mix_rows(row, from, window_at(y, height, from->height));
        for (int x = 0; x < width; x++)
            mix_columns(to->pixels + ((size_t)y * width + x) * 3, row,
                        window_at(x, width, from->width));
    }
    free(row);
    return dc_ctx_status(ctx);
}
