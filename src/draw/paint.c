#include "draw/paint.h"

#include <math.h>
#include <string.h>

/* One channel of the colour whose hue is `sixths` of a turn past that channel's own. */
static uint8_t channel(double sixths, double saturation, double value) {
    double away = fabs(fmod(sixths + 3, 6) - 3);
    return (uint8_t)lround(255 * value * (1 - saturation * fmin(fmax(away - 1, 0), 1)));
}

/* Steps of the golden angle never repeat a hue. Those that come close differ in shade. */
dc_colour dc_class_colour(int label) {
    static const struct { double saturation, value; } shades[] = {{0.9, 1}, {0.5, 1}, {1, 0.65}};
    unsigned index = (unsigned)label, shade = index / 8 % DC_COUNT(shades);
    double hue = 6 * fmod(0.58 + index * 0.3819660112501051, 1);
    double s = shades[shade].saturation, v = shades[shade].value;
    return (dc_colour){channel(hue, s, v), channel(hue + 4, s, v), channel(hue + 2, s, v)};
}

dc_colour dc_ink_on(dc_colour ground) {
    bool light = 0.299 * ground.r + 0.587 * ground.g + 0.114 * ground.b > 135;
    return light ? (dc_colour){0, 0, 0} : (dc_colour){255, 255, 255};
}

void dc_paint_rectangle(dc_image *image, dc_rectangle area, dc_colour colour) {
    for (int y = DC_MAX(area.top, 0); y < DC_MIN(area.bottom, image->height); y++)
        for (int x = DC_MAX(area.left, 0); x < DC_MIN(area.right, image->width); x++)
            memcpy(image->pixels + ((size_t)y * image->width + x) * 3, &colour, 3);
}

void dc_paint_pixel(dc_image *image, int x, int y, dc_colour colour, float cover) {
    if (x < 0 || y < 0 || x >= image->width || y >= image->height) return;
    uint8_t *pixel = image->pixels + ((size_t)y * image->width + x) * 3;
    const uint8_t paint[3] = {colour.r, colour.g, colour.b};
    for (int c = 0; c < 3; c++)
        pixel[c] = (uint8_t)lrintf(pixel[c] + cover * (paint[c] - pixel[c]));
}
