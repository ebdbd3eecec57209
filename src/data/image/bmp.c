/* Uncompressed Windows bitmaps: 1, 4 or 8 bits with a palette, and 16, 24 or 32 bits without. */
#include <stdlib.h>

#include "data/image/codec.h"

/* Byte offsets in the file. */
enum {
    AT_PIXELS = 10,
    AT_HEADER_SIZE = 14,
    AT_WIDTH = 18,
    AT_HEIGHT = 22,
    AT_BITS = 28,
    AT_COMPRESSION = 30,
    AT_MASKS = 54
};
enum { MIN_HEADER_SIZE = 40, PLAIN = 0, BIT_FIELDS = 3 };

typedef struct {
    int bits;
    uint32_t masks[3];            /* red, green, blue */
    size_t palette, pixels, step; /* offsets, and the bytes in a row */
} layout;

static uint32_t field(const dc_decoding *job, size_t offset, int size) {
    return offset + size <= job->size ? dc_read_unsigned(job->bytes + offset, size, false) : 0;
}

/* Bits that a short channel lacks are 0, as in OpenCV. */
static uint8_t channel(uint32_t pixel, uint32_t mask) {
    pixel &= mask;
    for (; mask && mask < 1u << 24; mask <<= 8) pixel <<= 8;
    for (; mask && mask < 1u << 31; mask <<= 1) pixel <<= 1;
    return (uint8_t)(pixel >> 24);
}

static void read_row(const dc_decoding *job, const layout *file, const uint8_t *row, uint8_t *rgb) {
    int bits = file->bits;
    for (int x = 0; x < job->info.width; x++) {
        const uint8_t *at = &row[x * bits / 8];
        uint32_t pixel;
        if (bits > 8) {
            pixel = dc_read_unsigned(at, bits / 8, false);
        } else {
            size_t index = *at >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
            pixel = field(job, file->palette + 4 * index, 3);
        }
        for (int c = 0; c < 3; c++) *rgb++ = channel(pixel, file->masks[c]);
    }
}

/* False for a kind of BMP that is not supported. */
static bool read_layout(const dc_decoding *job, layout *file) {
    uint32_t header_size = field(job, AT_HEADER_SIZE, 4);
    uint32_t compression = field(job, AT_COMPRESSION, 4);
    int bits = (int)field(job, AT_BITS, 2);
    *file = (layout){
        .bits = bits,
        .palette = (size_t)AT_HEADER_SIZE + header_size,
        .pixels = field(job, AT_PIXELS, 4),
        .step = DC_CEIL_DIV((size_t)field(job, AT_WIDTH, 4) * bits, 32) * 4,
    };
    for (int c = 0; c < 3; c++)
        file->masks[c] = compression == BIT_FIELDS ? field(job, AT_MASKS + 4 * c, 4)
                         : bits == 16              ? 0x7C00U >> 5 * c
                                                   : 0xFF0000U >> 8 * c;
    return header_size >= MIN_HEADER_SIZE && (compression == PLAIN || compression == BIT_FIELDS) &&
           (bits == 1 || bits == 4 || bits == 8 || bits == 16 || bits == 24 || bits == 32);
}

void dc_decode_bmp(dc_decoding *job) {
    layout file;
    if (!read_layout(job, &file)) {
        dc_fail(job->ctx, DC_ERR_DATA,
                "%s: this BMP is compressed, damaged or from OS/2; convert it to PNG", job->name);
        return;
    }
    int64_t signed_height = (int32_t)field(job, AT_HEIGHT, 4); /* negative: the top row is first */
    size_t height = (size_t)llabs(signed_height);
    if (file.pixels > job->size || (height && (job->size - file.pixels) / height < file.step)) {
        dc_fail(job->ctx, DC_ERR_DATA, "%s: cannot decode the BMP: the file is cut short",
                job->name);
        return;
    }
    job->info.ends_well = true;
    if (!dc_decoding_begin(job, field(job, AT_WIDTH, 4), (int64_t)height)) return;
    for (size_t y = 0; y < height; y++) {
        size_t row = signed_height < 0 ? y : height - 1 - y;
        read_row(job, &file, job->bytes + file.pixels + row * file.step,
                 job->image->pixels + y * job->info.width * 3);
    }
}
