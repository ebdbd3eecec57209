/* TIFF through libtiff, a row or a tile at a time, so a large image needs little but its pixels. */
#include "data/image/codec.h"

#ifdef DC_WITH_TIFF
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

enum { MOST_BANDS = 16, MOST_UNNAMED_BANDS = 4, LARGEST_SPARE_TILE = 1 << 24 };

typedef struct {
    dc_decoding *job;
    size_t position;
    char complaint[256]; /* libtiff's first, since it last recovered */
    TIFF *file;
    uint32_t width, height;
    uint32_t block_width, block_height; /* of a tile or a strip */
    uint16_t bits, bands, format, photometric, planar;
} tiff_reader;

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t wanted) {
    tiff_reader *r = handle;
    if (r->position >= r->job->size) return 0;
    size_t size = DC_MIN((size_t)wanted, r->job->size - r->position);
    memcpy(to, r->job->bytes + r->position, size);
    r->position += size;
    return (tmsize_t)size;
}

static toff_t size_of(thandle_t handle) {
    return ((const tiff_reader *)handle)->job->size;
}

static toff_t seek(thandle_t handle, toff_t offset, int from) {
    tiff_reader *r = handle;
    r->position = offset + (from == SEEK_CUR ? r->position : from == SEEK_END ? r->job->size : 0);
    return r->position;
}

static int map_bytes(thandle_t handle, void **bytes, toff_t *size) {
    *bytes = (void *)((const tiff_reader *)handle)->job->bytes;
    *size = size_of(handle);
    return 1;
}

static int close_nothing(thandle_t handle) {
    (void)handle;
    return 0;
}

/* Warnings have no reader, and are dropped. */
DC_FORMAT(4, 0)
static int on_message(TIFF *file, void *reader, const char *module, const char *format,
                      va_list values) {
    (void)file, (void)module;
    tiff_reader *r = reader;
    if (r && !*r->complaint) vsnprintf(r->complaint, sizeof r->complaint, format, values);
    return 1;
}

static bool fail(const tiff_reader *r, const char *reason) {
    dc_fail(r->job->ctx, DC_ERR_DATA, "%s: cannot decode the TIFF: %s", r->job->name,
            *reason ? reason : "the file is damaged");
    return false;
}

static bool open_file(tiff_reader *r) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) {
        dc_fail(r->job->ctx, DC_ERR_MEMORY, "%s: out of memory for the TIFF decoder", r->job->name);
        return false;
    }
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, r);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    r->file = TIFFClientOpenExt("the file", "r", r, read_bytes, read_bytes, seek, close_nothing,
                                size_of, map_bytes, NULL, options);
    TIFFOpenOptionsFree(options);
    return r->file || fail(r, r->complaint);
}

/* Thumbnails, overviews and masks are no pages. */
static bool check_pages(tiff_reader *r) {
    TIFFGetField(r->file, TIFFTAG_IMAGEWIDTH, &r->width);
    TIFFGetField(r->file, TIFFTAG_IMAGELENGTH, &r->height);
    if (TIFFLastDirectory(r->file)) return true;
    uint32_t width = 0, kind = 0;
    if (TIFFReadDirectory(r->file)) {
        TIFFGetField(r->file, TIFFTAG_IMAGEWIDTH, &width);
        TIFFGetField(r->file, TIFFTAG_SUBFILETYPE, &kind);
    }
    if (width >= r->width && !(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
        return fail(r, "it has several pages; save each as an image of its own");
    return TIFFSetDirectory(r->file, 0) || fail(r, r->complaint);
}

static bool is_grey(const tiff_reader *r) {
    return r->photometric == PHOTOMETRIC_MINISBLACK || r->photometric == PHOTOMETRIC_MINISWHITE;
}

/* GDAL calls the bands of a 16-bit colour image grey. */
static int colours_of(const tiff_reader *r) {
    return r->bands >= 3 ? 3 : 1;
}

/* Others have a palette, few bits or another colour space, and libtiff converts them. */
static bool has_plain_samples(const tiff_reader *r) {
    return r->bits >= 8 && (is_grey(r) || (r->photometric == PHOTOMETRIC_RGB && r->bands >= 3));
}

static void read_layout(tiff_reader *r) {
    uint16_t compression = 0, orientation = 1;
    r->photometric = PHOTOMETRIC_MINISBLACK;
    TIFFGetField(r->file, TIFFTAG_PHOTOMETRIC, &r->photometric);
    TIFFGetField(r->file, TIFFTAG_COMPRESSION, &compression);
    TIFFGetField(r->file, TIFFTAG_ORIENTATION, &orientation);
    TIFFGetFieldDefaulted(r->file, TIFFTAG_BITSPERSAMPLE, &r->bits);
    TIFFGetFieldDefaulted(r->file, TIFFTAG_SAMPLESPERPIXEL, &r->bands);
    TIFFGetFieldDefaulted(r->file, TIFFTAG_SAMPLEFORMAT, &r->format);
    TIFFGetFieldDefaulted(r->file, TIFFTAG_PLANARCONFIG, &r->planar);
    if (r->photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        r->planar == PLANARCONFIG_CONTIG &&
        TIFFSetField(r->file, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        r->photometric = PHOTOMETRIC_RGB;
    if (TIFFIsTiled(r->file)) {
        TIFFGetField(r->file, TIFFTAG_TILEWIDTH, &r->block_width);
        TIFFGetField(r->file, TIFFTAG_TILELENGTH, &r->block_height);
    } else {
        TIFFGetFieldDefaulted(r->file, TIFFTAG_ROWSPERSTRIP, &r->block_height);
        r->block_width = r->width;
        r->block_height = DC_MIN(r->block_height, r->height);
    }
    r->job->info.orientation = orientation;
    r->job->info.is_16_bit = r->bits > 8 && has_plain_samples(r);
}

static bool check_layout(const tiff_reader *r) {
    if (r->bits > 16 || (r->format != SAMPLEFORMAT_UINT && r->format != SAMPLEFORMAT_VOID))
        return fail(r, "its samples are floats, signed, or of more than 16 bits; convert them to "
                       "unsigned integers of 8 or 16");
    if (r->bands > (is_grey(r) ? MOST_UNNAMED_BANDS : MOST_BANDS))
        return fail(r, "it has too many bands to tell red, green and blue; save those three");
    uint64_t block = (uint64_t)r->block_width * r->block_height;
    if (!block || (block > LARGEST_SPARE_TILE && block / 2 > (uint64_t)r->width * r->height))
        return fail(r, "its tiles are empty, or far larger than the image");
    uint32_t blocks = (TIFFIsTiled(r->file) ? TIFFNumberOfTiles : TIFFNumberOfStrips)(r->file);
    if (blocks > r->job->size) return fail(r, "the file is cut short");
    for (uint32_t i = 0; i < blocks; i++) {
        uint64_t start = TIFFGetStrileOffset(r->file, i), size = TIFFGetStrileByteCount(r->file, i);
        if (start > r->job->size || size > r->job->size - start)
            return fail(r, "the file is cut short");
    }
    return true;
}

/* libtiff gives 16 bits in the machine's order. From 9 to 15 are packed, highest bit first, and
 * are scaled to 16. */
static int deep_sample(const uint8_t *row, size_t index, int bits) {
    if (bits == 16) return ((const uint16_t *)row)[index];
    size_t first = index * bits;
    uint32_t window = dc_read_unsigned(row + first / 8, 3, true) << first % 8 & 0xFFFFFF;
    return (int)(window >> (24 - bits) << (16 - bits));
}

/* A row of a tile or of the image. Where bands have planes of their own, it holds just one. */
static void put_row(const tiff_reader *r, const uint8_t *row, uint32_t x, uint32_t y, int plane) {
    const bool apart = r->planar == PLANARCONFIG_SEPARATE;
    const int colours = colours_of(r), step = apart ? 1 : r->bands, held = apart ? 1 : colours;
    const int flip = r->photometric == PHOTOMETRIC_MINISWHITE ? UINT16_MAX : 0;
    uint8_t *pixel = r->job->image->pixels + 3 * ((size_t)y * r->width + x);
    for (size_t i = 0; i < DC_MIN(r->block_width, r->width - x); i++, pixel += 3) {
        for (int c = 0; c < held; c++) {
            size_t at = i * step + c;
            pixel[plane + c] =
                r->bits == 8 ? (uint8_t)(row[at] ^ flip)
                             : dc_decoding_narrow(r->job, deep_sample(row, at, r->bits) ^ flip);
        }
        if (colours == 1) pixel[1] = pixel[2] = pixel[0];
    }
}

static bool read_rows(const tiff_reader *r, uint8_t *row, uint16_t plane) {
    for (uint32_t y = 0; y < r->height; y++) {
        if (TIFFReadScanline(r->file, row, y, plane) < 0) return false;
        put_row(r, row, 0, y, plane);
    }
    return true;
}

/* GDAL may leave out a tile that has no data. */
static bool read_tiles(const tiff_reader *r, uint8_t *tile, uint16_t plane) {
    const size_t row_size = TIFFTileRowSize(r->file);
    for (uint32_t y = 0; y < r->height; y += r->block_height) {
        for (uint32_t x = 0; x < r->width; x += r->block_width) {
            if (!TIFFGetStrileByteCount(r->file, TIFFComputeTile(r->file, x, y, 0, plane)))
                memset(tile, 0, TIFFTileSize(r->file));
            else if (TIFFReadTile(r->file, tile, x, y, 0, plane) < 0)
                return false;
            for (uint32_t i = 0; i < DC_MIN(r->block_height, r->height - y); i++)
                put_row(r, tile + i * row_size, x, y + i, plane);
        }
    }
    return true;
}

static bool read_samples(const tiff_reader *r) {
    enum { PAST_THE_END = 2 }; /* the bytes that deep_sample may touch */
    const bool tiled = TIFFIsTiled(r->file);
    const size_t size = tiled ? TIFFTileSize(r->file) : TIFFScanlineSize(r->file);
    uint8_t *block = size ? dc_alloc(r->job->ctx, size + PAST_THE_END, 1) : NULL;
    const int planes = r->planar == PLANARCONFIG_SEPARATE ? colours_of(r) : 1;
    bool ok = block;
    for (int plane = 0; ok && plane < planes; plane++)
        ok = (tiled ? read_tiles : read_rows)(r, block, (uint16_t)plane);
    free(block);
    return ok;
}

static bool read_converted(tiff_reader *r) {
    char reason[1024];
    TIFFRGBAImage converter;
    if (!TIFFRGBAImageBegin(&converter, r->file, true, reason)) return fail(r, reason);
    converter.req_orientation = converter.orientation; /* as stored */
    const uint32_t most_rows = DC_MIN(r->block_height, r->height);
    uint32_t *band = dc_alloc(r->job->ctx, (size_t)r->width * most_rows, sizeof *band);
    uint8_t *to = r->job->image->pixels;
    bool ok = band;
    for (uint32_t y = 0; ok && y < r->height; y += most_rows) {
        const uint32_t rows = DC_MIN(most_rows, r->height - y);
        converter.row_offset = (int)y;
        ok = TIFFRGBAImageGet(&converter, band, r->width, rows);
        for (size_t i = 0; i < (size_t)r->width * rows; i++) {
            *to++ = TIFFGetR(band[i]);
            *to++ = TIFFGetG(band[i]);
            *to++ = TIFFGetB(band[i]);
        }
    }
    free(band);
    TIFFRGBAImageEnd(&converter);
    return ok;
}

static void read_image(tiff_reader *r) {
    if (!check_pages(r)) return;
    read_layout(r);
    if (!check_layout(r)) return;
    r->job->info.ends_well = true;
    if (!dc_decoding_begin(r->job, r->width, r->height)) return;
    *r->complaint = '\0';
    if (!(has_plain_samples(r) ? read_samples(r) : read_converted(r))) fail(r, r->complaint);
}

void dc_decode_tiff(dc_decoding *job) {
    tiff_reader r = {.job = job};
    if (!open_file(&r)) return;
    read_image(&r);
    TIFFClose(r.file);
}
#else
void dc_decode_tiff(dc_decoding *job) {
    dc_fail(job->ctx, DC_ERR_DATA,
            "%s: this build cannot read TIFF; install libtiff-dev 4.5 or later and build again",
            job->name);
}
#endif
