#include "data/image/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "data/image/codec.h"

#define MAX_FILE_BYTES ((size_t)2 << 30)

static const struct {
    const char *name, *magic;
    size_t offset;
    void (*decode)(dc_decoding *job); /* NULL: known only so that the error can name it */
} formats[] = {
    {"JPEG", "\xFF\xD8\xFF", 0, dc_decode_jpeg},
    {"PNG", "\x89PNG", 0, dc_decode_png},
    {"BMP", "BM", 0, dc_decode_bmp},
    {"WebP", "WEBP", 8, dc_decode_webp},
    {"TIFF", "II*", 0, dc_decode_tiff},
    {"BigTIFF", "II+", 0, dc_decode_tiff},
    {"TIFF", "MM", 0, dc_decode_tiff},
    {"GIF", "GIF8", 0, NULL},
    {"AVIF", "ftypavi", 4, NULL},
    {"HEIF", "ftyphei", 4, NULL},
};

static dc_status decode(dc_decoding *job) {
    if (!dc_ok(job->ctx)) return dc_ctx_status(job->ctx);
    if (!job->bytes || !job->size)
        return dc_fail(job->ctx, DC_ERR_DATA, "%s: the file is empty", job->name);
    job->info = (dc_image_info){.orientation = 1};
    for (int i = 0; i < DC_COUNT(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (job->size < formats[i].offset + length ||
            memcmp(job->bytes + formats[i].offset, formats[i].magic, length) != 0)
            continue;
        if (!formats[i].decode)
            return dc_fail(job->ctx, DC_ERR_DATA,
                           "%s: %s is not supported; convert the image to JPEG or PNG", job->name,
                           formats[i].name);
        formats[i].decode(job);
        if (job->histogram) job->info.range = dc_range_of_histogram(job->histogram);
        free(job->histogram);
        return dc_ctx_status(job->ctx);
    }
    return dc_fail(job->ctx, DC_ERR_DATA,
                   "%s: this is not a JPEG, PNG or BMP image, nor WebP or TIFF", job->name);
}

static bool check_size(dc_ctx *ctx, const char *name, int64_t width, int64_t height) {
    if (DC_MIN(width, height) >= 1 && DC_MAX(width, height) <= DC_MAX_IMAGE_SIDE &&
        width * height <= DC_MAX_IMAGE_PIXELS)
        return true;
    dc_fail(ctx, DC_ERR_DATA,
            "%s: the image is %" PRId64 " x %" PRId64
            "; the limits are 1 to %d pixels a side, and %d in all",
            name, width, height, DC_MAX_IMAGE_SIDE, DC_MAX_IMAGE_PIXELS);
    return false;
}

bool dc_image_reserve(dc_ctx *ctx, dc_image *image, const char *name, int64_t width,
                      int64_t height) {
    if (!check_size(ctx, name, width, height)) return false;
    size_t size = (size_t)(width * height * 3);
    if (size > image->capacity) {
        dc_image_release(image);
        image->pixels = calloc(size, 1);
        if (!image->pixels) {
            dc_fail(ctx, DC_ERR_MEMORY, "%s: out of memory for an image of %" PRId64 " x %" PRId64,
                    name, width, height);
            return false;
        }
        image->capacity = size;
    }
    image->width = (int)width;
    image->height = (int)height;
    return true;
}

void dc_image_release(dc_image *image) {
    free(image->pixels);
    *image = (dc_image){0};
}

bool dc_decoding_begin(dc_decoding *job, int64_t width, int64_t height) {
    if (!check_size(job->ctx, job->name, width, height)) return false;
    job->info.width = (int)width;
    job->info.height = (int)height;
    if (!job->image || !dc_image_reserve(job->ctx, job->image, job->name, width, height))
        return false;
    if (job->info.is_16_bit)
        job->histogram = dc_alloc(job->ctx, UINT16_MAX + 1, sizeof *job->histogram);
    return dc_ok(job->ctx);
}

bool dc_decoding_ends_with(const dc_decoding *job, const char *ending) {
    size_t length = strlen(ending);
    return job->size >= length && memcmp(job->bytes + job->size - length, ending, length) == 0;
}

static void decode_upright(dc_decoding *job) {
    if (decode(job) == DC_OK && !job->options.ignore_exif)
        dc_exif_apply(job->ctx, job->image, job->name, job->info.orientation);
}

dc_status dc_image_decode_with(dc_ctx *ctx, dc_image *image, const char *name, const void *bytes,
                               size_t size, dc_decode_options options, dc_image_info *info) {
    dc_decoding job = {.ctx = ctx, .name = name, .bytes = bytes, .size = size, .image = image};
    job.options = options;
    decode_upright(&job);
    if (info) *info = job.info;
    return dc_ctx_status(ctx);
}

dc_status dc_image_decode(dc_ctx *ctx, dc_image *image, const char *name, const void *bytes,
                          size_t size, dc_exif_mode exif) {
    dc_decode_options options = {.ignore_exif = exif == DC_EXIF_IGNORE};
    return dc_image_decode_with(ctx, image, name, bytes, size, options, NULL);
}

dc_status dc_image_read_with(dc_ctx *ctx, dc_image *image, const char *path,
                             dc_decode_options options, dc_image_info *info) {
    dc_decoding job = {.ctx = ctx, .name = path, .image = image, .options = options};
    char *bytes = dc_file_read(ctx, path, MAX_FILE_BYTES, &job.size);
    job.bytes = (const uint8_t *)bytes;
    decode_upright(&job);
    free(bytes);
    if (info) *info = job.info;
    return dc_ctx_status(ctx);
}

dc_status dc_image_read(dc_ctx *ctx, dc_image *image, const char *path, dc_exif_mode exif) {
    dc_decode_options options = {.ignore_exif = exif == DC_EXIF_IGNORE};
    return dc_image_read_with(ctx, image, path, options, NULL);
}

bool dc_note_if_blank(dc_ctx *ctx, const char *name, const dc_image_info *info, dc_levels levels) {
    if (!info->is_16_bit || !dc_looks_blank(info->range, levels)) return false;
    dc_note(ctx,
            "%s looks blank in 8 bits: its samples go from %d to %d, but data.black_level is %d "
            "and data.white_level is %d",
            name, info->range.low, info->range.high, levels.black, levels.white);
    return true;
}

/* The file is mapped, so only the pages that a decoder looks at come off the disk. */
dc_status dc_image_probe(dc_ctx *ctx, const char *path, dc_image_info *info) {
    *info = (dc_image_info){0};
    size_t size = 0;
    void *map = dc_file_map(ctx, path, &size);
    dc_decoding job = {.ctx = ctx, .name = path, .bytes = map, .size = size};
    if (dc_ok(ctx) && decode(&job) == DC_OK) *info = job.info;
    if (map) dc_os_unmap(map, size);
    return dc_ctx_status(ctx);
}
