#include "data/masks/mask.h"

#include <stdlib.h>
#include <string.h>

void dc_mask_reset(dc_mask *mask, int width, int height) {
    mask->width = width;
    mask->height = height;
    mask->count = 0;
}

bool dc_mask_toggle(dc_ctx *ctx, dc_mask *mask, uint32_t place) {
    if (mask->count && mask->edges[mask->count - 1] == place) {
        mask->count--;
        return true;
    }
    if (!dc_grow(ctx, &mask->edges, &mask->capacity, mask->count + 1, sizeof place)) return false;
    mask->edges[mask->count++] = place;
    return true;
}

void dc_mask_release(dc_mask *mask) {
    free(mask->edges);
    *mask = (dc_mask){0};
}

int64_t dc_mask_area(const dc_mask *mask) {
    int64_t area = 0;
    for (size_t i = 0; i + 1 < mask->count; i += 2) area += mask->edges[i + 1] - mask->edges[i];
    return area;
}

int64_t dc_mask_shared_area(const dc_mask *a, const dc_mask *b) {
    int64_t area = 0;
    for (size_t i = 0, j = 0; i + 1 < a->count && j + 1 < b->count;) {
        uint32_t start = DC_MAX(a->edges[i], b->edges[j]);
        uint32_t end = DC_MIN(a->edges[i + 1], b->edges[j + 1]);
        if (end > start) area += end - start;
        if (end == a->edges[i + 1])
            i += 2;
        else
            j += 2;
    }
    return area;
}

dc_mask_extent dc_mask_extent_of(const dc_mask *mask) {
    if (mask->count < 2) return (dc_mask_extent){0};
    uint32_t height = mask->height;
    dc_mask_extent e = {.left = (int)(mask->edges[0] / height), .top = mask->height};
    for (size_t i = 0; i + 1 < mask->count; i += 2) {
        uint32_t first = mask->edges[i], last = mask->edges[i + 1] - 1;
        bool wraps = first / height != last / height;
        e.top = DC_MIN(e.top, wraps ? 0 : (int)(first % height));
        e.bottom = DC_MAX(e.bottom, wraps ? mask->height : (int)(last % height) + 1);
        e.right = (int)(last / height) + 1;
    }
    return e;
}

void dc_mask_crop(dc_ctx *ctx, dc_mask *mask, const dc_mask *whole, int left, int top) {
    size_t run = 0; /* the first that meets the column */
    for (uint32_t x = 0; x < (uint32_t)mask->width; x++) {
        const uint32_t start = (left + x) * whole->height + top, end = start + mask->height;
        const uint32_t own = x * mask->height;
        while (run < whole->count && whole->edges[run + 1] <= start) run += 2;
        for (size_t i = run; i < whole->count && whole->edges[i] < end; i += 2)
            if (!dc_mask_toggle(ctx, mask, own + DC_MAX(whole->edges[i], start) - start) ||
                !dc_mask_toggle(ctx, mask, own + DC_MIN(whole->edges[i + 1], end) - start))
                return;
    }
}

void dc_mask_from_pixels(dc_ctx *ctx, dc_mask *mask, const uint8_t *pixels) {
    uint32_t place = 0;
    for (int x = 0; x < mask->width; x++) {
        for (int y = 0; y < mask->height; y++, place++) {
            bool inside = pixels[(size_t)y * mask->width + x], was_inside = mask->count % 2;
            if (inside != was_inside && !dc_mask_toggle(ctx, mask, place)) return;
        }
    }
    if (mask->count % 2) dc_mask_toggle(ctx, mask, place);
}

void dc_mask_to_pixels(const dc_mask *mask, uint8_t *pixels) {
    size_t width = mask->width;
    uint32_t height = mask->height;
    memset(pixels, 0, width * height);
    for (size_t i = 0; i + 1 < mask->count; i += 2)
        for (uint32_t at = mask->edges[i]; at < mask->edges[i + 1]; at++)
            pixels[at % height * width + at / height] = 1;
}

/* The counts are the lengths of the runs, background first. In the text, each from the fourth on is
 * less the one two before it. A number is in two's complement, five bits to a character and low
 * bits first; a sixth bit says that more follow, and the characters start from '0'. */
enum { DIGIT_BITS = 5, SIGN = 16, MORE = 32, PLAIN_COUNTS = 3, MOST_DIGITS = 7 };

static char *write_number(char *text, int64_t number) {
    for (bool more = true; more;) {
        int digit = (int)(number & (MORE - 1));
        number = (number - digit) / MORE;
        more = number != (digit & SIGN ? -1 : 0);
        *text++ = (char)('0' + digit + (more ? MORE : 0));
    }
    return text;
}

size_t dc_mask_to_text(const dc_mask *mask, char *text) {
    int64_t total = (int64_t)mask->width * mask->height, place = 0, earlier[2] = {0};
    char *at = text;
    for (size_t i = 0; place < total; i++) {
        int64_t length = (i < mask->count ? mask->edges[i] : total) - place;
        at = write_number(at, length - (i < PLAIN_COUNTS ? 0 : earlier[i % 2]));
        earlier[i % 2] = length;
        place += length;
    }
    *at = '\0';
    return (size_t)(at - text);
}

/* Returns the text after the number, or NULL if there is none. */
static const char *read_number(const char *text, int64_t *number) {
    *number = 0;
    for (int i = 0; i < MOST_DIGITS; i++) {
        int digit = *text++ - '0';
        if (digit < 0 || digit >= 2 * MORE) break;
        int64_t unit = (int64_t)1 << (DIGIT_BITS * i);
        *number += digit % MORE * unit;
        if (digit & MORE) continue;
        if (digit & SIGN) *number -= MORE * unit;
        return text;
    }
    return NULL;
}

static const char *const WRONG_TOTAL = "the counts do not add up to height times width";

const char *dc_mask_add_run(dc_ctx *ctx, dc_mask *mask, int64_t *place, int64_t length) {
    if (length < 0) return "a count is negative";
    *place += length;
    if (*place > (int64_t)mask->width * mask->height) return WRONG_TOTAL;
    return dc_mask_toggle(ctx, mask, (uint32_t)*place) ? NULL : "there is no memory for it";
}

/* A last run of background has opened a run that has no pixels. */
const char *dc_mask_end_runs(dc_ctx *ctx, dc_mask *mask, int64_t place) {
    if (place != (int64_t)mask->width * mask->height) return WRONG_TOTAL;
    if (mask->count % 2) dc_mask_toggle(ctx, mask, (uint32_t)place);
    return NULL;
}

const char *dc_mask_from_text(dc_ctx *ctx, dc_mask *mask, const char *text) {
    int64_t place = 0, earlier[2] = {0}, length;
    for (size_t i = 0; *text; i++) {
        text = read_number(text, &length);
        if (!text) return "the counts are not in COCO's compressed form";
        earlier[i % 2] = length + (i < PLAIN_COUNTS ? 0 : earlier[i % 2]);
        const char *fault = dc_mask_add_run(ctx, mask, &place, earlier[i % 2]);
        if (fault) return fault;
    }
    return dc_mask_end_runs(ctx, mask, place);
}
