/* WebP through libwebp. Alpha is dropped. */
#include "data/image/codec.h"

#ifdef DC_WITH_WEBP
#include <string.h>
#include <webp/decode.h>

enum { NAME = 4, LENGTH = 4, CHUNK_HEADER = NAME + LENGTH, FILE_HEADER = 12 };

/* Some programs start the chunk as a JPEG's is. */
static int find_orientation(const dc_decoding *job) {
    static const char prefix[] = "Exif\0";
    for (size_t at = FILE_HEADER; at + CHUNK_HEADER <= job->size;) {
        const uint8_t *body = job->bytes + at + CHUNK_HEADER;
        size_t size = dc_read_unsigned(job->bytes + at + NAME, LENGTH, false);
        if (size > job->size - at - CHUNK_HEADER) break;
        if (memcmp(job->bytes + at, "EXIF", NAME) == 0) {
            size_t skipped =
                size >= sizeof prefix && !memcmp(body, prefix, sizeof prefix) ? sizeof prefix : 0;
            return dc_exif_orientation(body + skipped, size - skipped);
        }
        at += CHUNK_HEADER + DC_ROUND_UP(size, 2);
    }
    return 1;
}

static void fail(const dc_decoding *job, VP8StatusCode status) {
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        dc_fail(job->ctx, DC_ERR_MEMORY, "%s: out of memory for the WebP decoder", job->name);
    else
        dc_fail(job->ctx, DC_ERR_DATA, "%s: cannot decode the WebP: the file is %s", job->name,
                status == VP8_STATUS_NOT_ENOUGH_DATA ? "cut short" : "damaged");
}

static VP8StatusCode read_pixels(const dc_decoding *job, WebPDecoderConfig *config) {
    const dc_image *image = job->image;
    config->output.colorspace = MODE_RGB;
    config->output.is_external_memory = 1;
    config->output.u.RGBA = (WebPRGBABuffer){image->pixels, 3 * image->width, image->capacity};
    return WebPDecode(job->bytes, job->size, config);
}

void dc_decode_webp(dc_decoding *job) {
    WebPDecoderConfig config = {0};
    VP8StatusCode status = WebPGetFeatures(job->bytes, job->size, &config.input);
    job->info.orientation = find_orientation(job);
    job->info.ends_well =
        dc_read_unsigned(job->bytes + NAME, LENGTH, false) <= job->size - CHUNK_HEADER;
    if (status == VP8_STATUS_OK && config.input.has_animation)
        dc_fail(job->ctx, DC_ERR_DATA,
                "%s: this WebP is an animation; save each frame as an image of its own", job->name);
    else if (status == VP8_STATUS_OK &&
             dc_decoding_begin(job, config.input.width, config.input.height))
        status = read_pixels(job, &config);
    if (status != VP8_STATUS_OK) fail(job, status);
}
#else
void dc_decode_webp(dc_decoding *job) {
    dc_fail(job->ctx, DC_ERR_DATA,
            "%s: this build cannot read WebP; install libwebp-dev and build again", job->name);
}
#endif
