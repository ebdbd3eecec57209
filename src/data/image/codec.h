/* What image.c shares with the decoder of each format. */
#ifndef DC_DATA_IMAGE_CODEC_H
#define DC_DATA_IMAGE_CODEC_H

#include "data/image/image.h"

typedef struct {
    dc_ctx *ctx;
    const char *name;
    const uint8_t *bytes;
    size_t size;
    dc_image *image; /* NULL to read only the header */
    dc_decode_options options;
    dc_image_info info;
    uint32_t *histogram; /* of a 16-bit image's samples */
} dc_decoding;

/* Each fills in the info and then the pixels, as they are stored. */
void dc_decode_jpeg(dc_decoding *job);
void dc_decode_png(dc_decoding *job);
void dc_decode_bmp(dc_decoding *job);
void dc_decode_webp(dc_decoding *job);
void dc_decode_tiff(dc_decoding *job);

/* Checks and records the size. True if pixels are wanted, and there is now room for them. */
bool dc_decoding_begin(dc_decoding *job, int64_t width, int64_t height);
bool dc_decoding_ends_with(const dc_decoding *job, const char *ending);

/* For each sample of an image whose info had `is_16_bit` when it began. */
static inline uint8_t dc_decoding_narrow(const dc_decoding *job, int sample) {
    job->histogram[sample]++;
    return dc_narrow_sample(job->options.levels, sample);
}

/* An unsigned integer of up to four bytes. */
static inline uint32_t dc_read_unsigned(const uint8_t *bytes, int size, bool big_endian) {
    uint32_t value = 0;
    for (int i = 0; i < size; i++) value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

/* From an EXIF block that starts at its TIFF header; 1 if the tag is missing or damaged. */
int dc_exif_orientation(const uint8_t *tiff, size_t size);
/* Turns stored pixels upright. */
void dc_exif_apply(dc_ctx *ctx, dc_image *image, const char *name, int orientation);

#endif
