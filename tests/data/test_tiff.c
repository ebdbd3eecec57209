#include "samples.h"

#ifdef DC_WITH_TIFF
#include <stdlib.h>
#include <tiffio.h>

#include "base/os/file.h"
#include "base/random.h"

/* Neither side is a multiple of a tile's or a strip's. */
enum { WIDTH = 37, HEIGHT = 21, TILE = 16, STRIP = 8 };

typedef struct {
    int photometric, bands, bits;
    bool tiled, planes;
    int compression, orientation, format; /* or 0 */
    const char *mode;                     /* libtiff's, or NULL */
    int pages, later_kind;                /* after the first */
} layout;

/* The top 8 bits of a sample. It is smooth, so that JPEG keeps it. */
static int level_at(int x, int y, int band) {
    return 2 * x + 3 * y + 25 * band;
}

static void put_sample(uint8_t *row, int index, int bits, int level) {
    if (bits == 16) ((uint16_t *)row)[index] = (uint16_t)(level << 8 | 0x5A);
    for (int i = 0; bits != 16 && i < DC_MIN(bits, 8); i++) {
        int at = index * bits + i;
        row[at / 8] |= (uint8_t)((level >> (7 - i) & 1) << (7 - at % 8));
    }
}

static void put_tags(TIFF *file, layout l) {
    const uint16_t extra[] = {EXTRASAMPLE_UNASSALPHA, 0, 0, 0, 0};
    const int colours = l.photometric == PHOTOMETRIC_SEPARATED ? 4
                        : l.photometric == PHOTOMETRIC_RGB || l.photometric == PHOTOMETRIC_YCBCR
                            ? 3
                            : 1;
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, WIDTH);
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, HEIGHT);
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, l.bits);
    TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, l.bands);
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC, l.photometric);
    TIFFSetField(file, TIFFTAG_PLANARCONFIG, l.planes ? 2 : 1);
    TIFFSetField(file, TIFFTAG_COMPRESSION, DC_MAX(l.compression, 1));
    TIFFSetField(file, TIFFTAG_ORIENTATION, DC_MAX(l.orientation, 1));
    TIFFSetField(file, TIFFTAG_SAMPLEFORMAT, DC_MAX(l.format, 1));
    if (l.bands > colours) TIFFSetField(file, TIFFTAG_EXTRASAMPLES, l.bands - colours, extra);
    if (l.compression == COMPRESSION_JPEG) {
        TIFFSetField(file, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        TIFFSetField(file, TIFFTAG_JPEGQUALITY, 100);
    }
    if (l.tiled) TIFFSetField(file, TIFFTAG_TILEWIDTH, TILE);
    TIFFSetField(file, l.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, l.tiled ? TILE : STRIP);
    uint16_t palette[3][256];
    for (int i = 0; i < 3 * 256; i++)
        palette[i / 256][i % 256] = (uint16_t)(257 * (i % 256 + 25 * (i / 256)));
    if (l.photometric == PHOTOMETRIC_PALETTE)
        TIFFSetField(file, TIFFTAG_COLORMAP, palette[0], palette[1], palette[2]);
}

static void put_block(TIFF *file, layout l, int left, int top, int plane) {
    const int width = l.tiled ? TILE : WIDTH, held = l.planes ? 1 : l.bands;
    const int height = l.tiled ? TILE : DC_MIN(STRIP, HEIGHT - top);
    const int row_size = DC_CEIL_DIV(width * held * l.bits, 8), size = height * row_size;
    uint8_t *block = test_alloc(size, 1);
    for (int y = 0; y < height; y++)
        for (int i = 0; i < width * held; i++)
            put_sample(block + y * row_size, i, l.bits,
                       level_at(left + i / held, top + y, plane + i % held));
    ck_assert_int_gt(
        l.tiled ? TIFFWriteTile(file, block, left, top, 0, plane)
                : TIFFWriteEncodedStrip(file, TIFFComputeStrip(file, top, plane), block, size),
        0);
}

static const char *write_tiff(layout l) {
    const char *path = test_path("a.tif");
    TIFF *file = TIFFOpen(path, l.mode ? l.mode : "w");
    for (int page = 0; page <= l.pages; page++) {
        put_tags(file, l);
        if (page) TIFFSetField(file, TIFFTAG_SUBFILETYPE, l.later_kind);
        for (int plane = 0; plane < (l.planes ? l.bands : 1); plane++)
            for (int y = 0; y < HEIGHT; y += l.tiled ? TILE : STRIP)
                for (int x = 0; x < WIDTH; x += l.tiled ? TILE : WIDTH)
                    put_block(file, l, x, y, plane);
        TIFFWriteDirectory(file);
    }
    TIFFClose(file);
    return path;
}

static void release(void *image) {
    dc_image_release(image);
}

static const dc_image *read_tiff(layout l) {
    dc_image *image = test_defer(release, test_alloc(1, sizeof *image));
    if (dc_image_read(test_ctx(), image, write_tiff(l), DC_EXIF_APPLY) != DC_OK) release(image);
    return image;
}

static int expected_at(layout l, int x, int y, int colour) {
    const bool grey = l.bands < 3 && l.photometric != PHOTOMETRIC_PALETTE;
    const int level = level_at(x, y, grey ? 0 : colour);
    if (l.photometric == PHOTOMETRIC_SEPARATED)
        return (255 - level) * (255 - level_at(x, y, 3)) / 255;
    if (l.bits == 1) return level > 127 ? 255 : 0;
    return l.photometric == PHOTOMETRIC_MINISWHITE ? 255 - level : level;
}

static void expect_picture(layout l, int tolerance) {
    const dc_image *image = read_tiff(l);
    test_expect_ok();
    ck_assert(image->width == WIDTH && image->height == HEIGHT);
    int worst = 0;
    for (int i = 0; i < 3 * WIDTH * HEIGHT; i++)
        worst = DC_MAX(worst,
                       abs(image->pixels[i] - expected_at(l, i / 3 % WIDTH, i / 3 / WIDTH, i % 3)));
    ck_assert_msg(worst <= tolerance, "photometric %d, %d bands of %d bits: off by %d",
                  l.photometric, l.bands, l.bits, worst);
}

#define LAYOUT(space, count, depth, ...)                                                           \
    ((layout){.photometric = PHOTOMETRIC_##space, .bands = (count), .bits = (depth), __VA_ARGS__})

START_TEST(samples_give_rgb_however_they_lie) {
    static const int kinds[][2] = {{PHOTOMETRIC_MINISBLACK, 1}, {PHOTOMETRIC_MINISBLACK, 2},
                                   {PHOTOMETRIC_MINISBLACK, 3}, {PHOTOMETRIC_MINISWHITE, 1},
                                   {PHOTOMETRIC_RGB, 3},        {PHOTOMETRIC_RGB, 4},
                                   {PHOTOMETRIC_RGB, 5}};
    for (int i = 0; i < DC_COUNT(kinds); i++)
        for (int bits = 8; bits <= 16; bits += 4)
            for (int way = 0; way < 8; way++)
                expect_picture(
                    (layout){kinds[i][0], kinds[i][1], bits, way & 1, way & 2,
                             way & 4 ? COMPRESSION_LZW : COMPRESSION_NONE,
                             .mode = (const char *[]){"wl", "wb", "wb8", "wl8"}[way / 2]},
                    0);
}
END_TEST

START_TEST(other_colour_spaces_give_rgb) {
    for (int tiled = 0; tiled < 2; tiled++) {
        expect_picture(LAYOUT(PALETTE, 1, 8, .tiled = tiled), 0);
        expect_picture(LAYOUT(MINISBLACK, 1, 1, .tiled = tiled), 0);
        expect_picture(LAYOUT(SEPARATED, 4, 8, .tiled = tiled), 0);
    }
    expect_picture(LAYOUT(YCBCR, 3, 8, .tiled = true, .compression = COMPRESSION_JPEG), 4);
}
END_TEST

/* Orientation 6 has the first stored row on the right. */
START_TEST(the_orientation_is_applied_once) {
    const layout layouts[] = {LAYOUT(RGB, 3, 8, .orientation = 6),
                              LAYOUT(PALETTE, 1, 8, .orientation = 6)};
    for (int i = 0; i < DC_COUNT(layouts); i++) {
        const dc_image *image = read_tiff(layouts[i]);
        ck_assert_int_eq(image->width, HEIGHT);
        ck_assert_int_eq(image->pixels[0], level_at(0, HEIGHT - 1, 0));
        ck_assert_int_eq(image->pixels[3 * WIDTH * HEIGHT - 3], level_at(WIDTH - 1, 0, 0));
    }
}
END_TEST

START_TEST(what_is_ambiguous_is_named) {
    expect_picture(LAYOUT(RGB, 3, 8, .pages = 1, .later_kind = FILETYPE_REDUCEDIMAGE), 0);
    read_tiff(LAYOUT(RGB, 3, 8, .pages = 1));
    test_expect_error("a.tif: cannot decode the TIFF: it has several pages");
    read_tiff(LAYOUT(MINISBLACK, 1, 32, .format = SAMPLEFORMAT_IEEEFP));
    test_expect_error("its samples are floats");
    read_tiff(LAYOUT(MINISBLACK, 1, 16, .format = SAMPLEFORMAT_INT));
    test_expect_error("signed");
    read_tiff(LAYOUT(MINISBLACK, 5, 16, .tiled = true));
    test_expect_error("too many bands");
}
END_TEST

START_TEST(a_cut_or_damaged_file_gives_pixels_or_a_message) {
    dc_image *image = test_defer(release, test_alloc(1, sizeof *image));
    for (int tiled = 0; tiled < 2; tiled++) {
        size_t size;
        const char *path = write_tiff(LAYOUT(MINISBLACK, 1, 12, .tiled = tiled));
        char *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, &size));
        ck_assert(dc_image_decode(test_ctx(), image, "scan", bytes, size / 2, DC_EXIF_APPLY));
        test_expect_error("scan: cannot decode the TIFF");
        for (size_t i = size - 250; i < size; i++) {
            char original = bytes[i];
            bytes[i] = (char)dc_random_key(tiled, i);
            if (dc_image_decode(test_ctx(), image, "scan", bytes, size, DC_EXIF_APPLY) != DC_OK)
                test_expect_error("scan: ");
            bytes[i] = original;
        }
    }
}
END_TEST

TEST_SUITE(tiff, samples_give_rgb_however_they_lie, other_colour_spaces_give_rgb,
           the_orientation_is_applied_once, what_is_ambiguous_is_named,
           a_cut_or_damaged_file_gives_pixels_or_a_message)
#else
START_TEST(a_build_without_libtiff_names_the_package) {
    ck_assert(dc_image_probe(test_ctx(), test_write("a.tif", "II*"), &(dc_image_info){0}));
    test_expect_error("install libtiff-dev");
}
END_TEST

TEST_SUITE(tiff, a_build_without_libtiff_names_the_package)
#endif
