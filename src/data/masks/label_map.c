#include "data/masks/label_map.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/os/file.h"
#include "data/image/image.h"

typedef struct {
    dc_ctx *ctx;
    const char *path;
    const char *bytes;
    size_t size, position;
    uint8_t *samples; /* [height,width,channels], each of `depth` bytes */
    int channels, depth;
    bool has_void;
} map_file;

uint32_t dc_voc_colour(int index) {
    uint32_t colour = 0;
    for (int bit = 7; index; bit--, index >>= 3)
        colour |= (uint32_t)((index & 1) << 16 | (index >> 1 & 1) << 8 | (index >> 2 & 1)) << bit;
    return colour;
}

static void on_error(png_structp png, png_const_charp message) {
    const map_file *file = png_get_error_ptr(png);
    dc_fail(file->ctx, DC_ERR_DATA, "%s: cannot use the PNG as a mask: %s", file->path, message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    map_file *file = png_get_io_ptr(png);
    if (size > file->size - file->position) png_error(png, "the file is cut short");
    memcpy(to, file->bytes + file->position, size);
    file->position += size;
}

static void decode(png_structp png, png_infop header, map_file *file, dc_label_map *map) {
    enum { BEST_DEFLATE = 1032 };
    png_set_read_fn(png, file, read_bytes);
    png_set_user_limits(png, DC_MAX_IMAGE_SIDE, DC_MAX_IMAGE_SIDE);
    png_read_info(png, header);
    int type = png_get_color_type(png, header);
    map->width = (int)png_get_image_width(png, header);
    map->height = (int)png_get_image_height(png, header);
    map->is_colour = type == PNG_COLOR_TYPE_RGB || type == PNG_COLOR_TYPE_RGB_ALPHA;
    if ((int64_t)map->width * map->height > DC_MAX_MAP_PIXELS)
        png_error(png, "it passes the limit of 2^28 pixels");
    if (png_get_rowbytes(png, header) * map->height / BEST_DEFLATE > file->size)
        png_error(png, "the file is cut short");
    if (map->is_colour && png_get_bit_depth(png, header) == 16)
        png_error(png, "16-bit colour is not read; save it as 16-bit grey");
    png_set_packing(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, header);
    file->channels = png_get_channels(png, header);
    file->depth = png_get_bit_depth(png, header) / 8;
    file->has_void =
        type == PNG_COLOR_TYPE_PALETTE || (file->depth == 1 && strstr(file->path, "Segmentation"));
    size_t stride = png_get_rowbytes(png, header);
    file->samples = dc_alloc(file->ctx, (size_t)map->height, stride);
    for (int pass = 0; pass < passes && file->samples; pass++)
        for (int y = 0; y < map->height; y++) png_read_row(png, file->samples + y * stride, NULL);
}

static uint32_t value_at(const map_file *file, bool is_colour, size_t pixel) {
    const uint8_t *at = file->samples + pixel * file->channels * file->depth;
    uint32_t value = 0;
    int size = is_colour ? 3 : file->depth;
    for (int i = 0; i < size; i++) value = value << 8 | at[i];
    bool is_clear = file->channels % 2 == 0 && !at[size];
    uint32_t outline = is_colour ? 0xE0E0C0 : DC_VOC_VOID;
    return is_clear || (file->has_void && value == outline) ? 0 : value;
}

/* Starts or ends a run of the value's region. */
static void toggle(const map_file *file, dc_label_map *map, dc_memo *indices, uint32_t value,
                   uint32_t place) {
    const int *index = value ? dc_memo_find(indices, &value, sizeof value) : NULL;
    if (value && !index) {
        if (map->count == DC_MAX_MAP_VALUES)
            dc_fail(file->ctx, DC_ERR_DATA,
                    "%s: it has more values than the limit of %d; is it a picture, or a mask that "
                    "was resized smoothly?",
                    file->path, DC_MAX_MAP_VALUES);
        if (!dc_ok(file->ctx) || !dc_grow(file->ctx, &map->regions, &map->capacity,
                                          (size_t)map->count + 1, sizeof *map->regions))
            return;
        index =
            dc_memo_add(file->ctx, indices, &value, sizeof value, &map->count, sizeof(int), NULL);
        map->regions[map->count++] =
            (dc_region){value, {.width = map->width, .height = map->height}};
    }
    if (index) dc_mask_toggle(file->ctx, &map->regions[*index].mask, place);
}

static int by_value(const void *left, const void *right) {
    uint32_t a = ((const dc_region *)left)->value, b = ((const dc_region *)right)->value;
    return (a > b) - (a < b);
}

static void find_regions(const map_file *file, dc_label_map *map) {
    dc_memo indices = {0};
    uint32_t last = 0, place = 0;
    for (int x = 0; x < map->width && dc_ok(file->ctx); x++) {
        for (int y = 0; y < map->height; y++, place++) {
            uint32_t value = value_at(file, map->is_colour, (size_t)y * map->width + x);
            if (value == last) continue;
            toggle(file, map, &indices, last, place);
            toggle(file, map, &indices, last = value, place);
        }
    }
    toggle(file, map, &indices, last, place);
    dc_memo_release(&indices);
    if (map->count) qsort(map->regions, map->count, sizeof *map->regions, by_value);
}

static void read_samples(map_file *file, dc_label_map *map) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, file, on_error, on_warning);
    png_infop header = png_create_info_struct(png);
    if (!header)
        dc_fail(file->ctx, DC_ERR_MEMORY, "%s: out of memory for the PNG decoder", file->path);
    else if (setjmp(png_jmpbuf(png)) == 0)
        decode(png, header, file, map);
    png_destroy_read_struct(&png, &header, NULL);
}

dc_status dc_label_map_read(dc_ctx *ctx, const char *path, dc_label_map *map) {
    enum { MAX_FILE_BYTES = 1 << 30 };
    map_file file = {.ctx = ctx, .path = path};
    char *bytes = dc_file_read(ctx, path, MAX_FILE_BYTES, &file.size);
    file.bytes = bytes;
    if (bytes) read_samples(&file, map);
    if (file.samples && dc_ok(ctx)) find_regions(&file, map);
    free(file.samples);
    free(bytes);
    return dc_ctx_status(ctx);
}

void dc_label_map_release(dc_label_map *map) {
    for (int i = 0; i < map->count; i++) dc_mask_release(&map->regions[i].mask);
    free(map->regions);
    *map = (dc_label_map){0};
}

void dc_label_map_put(dc_ctx *ctx, const char *name, FILE *stream, const uint8_t *indices,
                      int width, int height) {
    uint8_t palette[256][3];
    for (int i = 0; i < 256; i++)
        for (int c = 0; c < 3; c++) palette[i][c] = (uint8_t)(dc_voc_colour(i) >> (16 - 8 * c));
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)width,
                     .height = (png_uint_32)height,
                     .format = PNG_FORMAT_RGB_COLORMAP,
                     .colormap_entries = 256};
    if (!png_image_write_to_stdio(&png, stream, 0, indices, 0, palette))
        dc_fail(ctx, DC_ERR_IO, "%s: cannot write the PNG: %s", name, png.message);
    png_image_free(&png);
}
