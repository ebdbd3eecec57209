#include "samples.h"

#include <png.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/text/text.h"

enum { TEXT_SIZE = 8192 };

static const char *read_bytes(const char *path, size_t *size) {
    char *bytes = test_defer(free, dc_file_read(test_ctx(), path, 1 << 20, size));
    test_expect_ok();
    return bytes;
}

const char *sample_jpeg(const char *name, int width, int height) {
    static const uint8_t colours[4][3] = {{255, 0, 0}, {0, 255, 0}, {0, 0, 255}, {255, 255, 255}};
    dc_image image = {test_alloc(width * height, 3), width, height, 0};
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            memcpy(&image.pixels[3 * (y * width + x)], colours[2 * y / height * 2 + 2 * x / width],
                   3);
    const char *path = test_path("%s", name);
    dc_image_write_jpeg(test_ctx(), &image, path, 95);
    test_expect_ok();
    return path;
}

const char *sample_exif_jpeg(const char *name, int width, int height, int orientation) {
    /* The start marker, then APP1 with a big-endian TIFF of one entry. */
    char start[] = "\xFF\xD8\xFF\xE1\0\x22"
                   "Exif\0\0MM\0*\0\0\0\x08\0\x01"
                   "\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0";
    *(char *)memchr(start, '?', sizeof start) = (char)orientation;
    size_t size;
    const char *plain = read_bytes(sample_jpeg(name, width, height), &size);
    char *bytes = test_alloc(sizeof start + size, 1);
    memcpy(bytes, start, sizeof start);
    memcpy(bytes + sizeof start, plain + 2, size - 2);
    return test_write_bytes(name, bytes, sizeof start + size - 2);
}

const char *sample_png(const char *name, int width, int height, int type, int depth,
                       bool interlaced, const void *rows) {
    static const png_color palette[] = {{0, 0, 0}, {10, 20, 30}};
    const char *path = test_path("%s", name);
    FILE *stream = dc_os_fopen(path, "w");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop header = png_create_info_struct(png);
    png_init_io(png, stream);
    png_set_IHDR(png, header, width, height, depth, type, interlaced, 0, 0);
    if (type == PNG_COLOR_TYPE_PALETTE) png_set_PLTE(png, header, palette, DC_COUNT(palette));
    png_write_info(png, header);
    for (int pass = png_set_interlace_handling(png); pass > 0; pass--)
        for (int y = 0; y < height; y++)
            png_write_row(png, (const uint8_t *)rows + y * png_get_rowbytes(png, header));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &header);
    fclose(stream);
    return path;
}

const char *sample_utf16(const char *name, const char *text) {
    size_t length = strlen(text);
    uint8_t *bytes = test_alloc(length + 1, 2);
    bytes[0] = 0xFF;
    bytes[1] = 0xFE;
    for (size_t i = 0; i < length; i++) bytes[2 + 2 * i] = (uint8_t)text[i];
    return test_write_bytes(name, bytes, 2 * length + 2);
}

const char *sample_cut(const char *name, const char *path, size_t cut) {
    size_t size;
    const char *bytes = read_bytes(path, &size);
    return test_write_bytes(name, bytes, size - cut);
}

static void free_set(void *set) {
    dc_dataset_free(set);
}

dc_dataset *sample_try(const char *source, const dc_dataset_options *options) {
    dc_dataset *set;
    dc_status status = dc_dataset_open(test_ctx(), &set, source, options);
    ck_assert((status == DC_OK) == (set != NULL));
    return test_defer(free_set, set);
}

dc_dataset *sample_open(const char *source, const dc_dataset_options *options) {
    dc_dataset *set = sample_try(source, options);
    test_expect_ok();
    return set;
}

const char *sample_coco(const char *images, const char *categories, const char *annotations) {
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "{'annotations':[%s],\n'images':[%s],\n'categories':[%s]}",
             annotations, images, categories);
    return sample_json("labels.json", text);
}

const char *sample_json(const char *name, const char *text) {
    char *copy = test_copy(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));) *quote = '"';
    return test_write(name, copy);
}

const char *sample_pixels(const dc_dataset *set, int object) {
    char *text = test_alloc(TEXT_SIZE, 1);
    dc_mask mask = {0};
    dc_object_mask(test_ctx(), set, set->images, &set->objects[object], &mask);
    for (size_t i = 0; i < mask.count; i += 2)
        for (uint32_t at = mask.edges[i]; at < mask.edges[i + 1]; at++)
            dc_append(text, TEXT_SIZE, "%u,%u ", at / mask.height, at % mask.height);
    dc_mask_release(&mask);
    return text;
}

const char *sample_describe(const dc_dataset *set) {
    char *text = test_alloc(TEXT_SIZE, 1);
    for (const dc_dataset_image *image = set->images; image < set->images + set->image_count;
         image++) {
        for (int i = 0; i < image->object_count; i++) {
            const dc_object *o = &set->objects[image->first_object + i];
            dc_append(text, TEXT_SIZE, "%s/%s %g %g %g %g;", dc_id_format(image->id).text,
                      set->classes[o->label].name, o->x, o->y, o->w, o->h);
        }
    }
    return text;
}
