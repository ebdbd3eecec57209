/* PNG through libpng. As in OpenCV, alpha is dropped and gamma is not applied. */
#include <png.h>
#include <string.h>

#include "data/image/codec.h"

typedef struct {
    dc_decoding *job;
    size_t position;
} png_source;

static void on_error(png_structp png, png_const_charp message) {
    const dc_decoding *job = png_get_error_ptr(png);
    dc_fail(job->ctx, DC_ERR_DATA, "%s: cannot decode the PNG: %s", job->name, message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    png_source *source = png_get_io_ptr(png);
    if (size > source->job->size - source->position) png_error(png, "the file is cut short");
    memcpy(to, source->job->bytes + source->position, size);
    source->position += size;
}

/* libpng calls this on each row last of all, when it is RGB, and takes it to be 8-bit after. */
static void narrow_row(png_structp png, png_row_infop row, png_bytep samples) {
    dc_decoding *job = png_get_user_transform_ptr(png);
    for (size_t i = 0; i < (size_t)row->width * 3; i++)
        samples[i] = dc_decoding_narrow(job, (int)dc_read_unsigned(samples + 2 * i, 2, true));
}

/* The eXIf chunk may follow the pixels, where libpng would reach it only by decoding them. */
static int find_orientation(const dc_decoding *job) {
    enum { SIGNATURE = 8, LENGTH = 4, TYPE = 4, FRAME = 12 }; /* a chunk ends with a checksum */
    for (size_t at = SIGNATURE; at + FRAME <= job->size;) {
        const uint8_t *type = job->bytes + at + LENGTH;
        size_t size = dc_read_unsigned(job->bytes + at, LENGTH, true);
        if (size > job->size - at - FRAME || memcmp(type, "IEND", TYPE) == 0) break;
        if (memcmp(type, "eXIf", TYPE) == 0) return dc_exif_orientation(type + TYPE, size);
        at += FRAME + size;
    }
    return 1;
}

static void read_image(png_structp png, png_infop header, dc_decoding *job) {
    png_read_info(png, header);
    job->info.orientation = find_orientation(job);
    job->info.is_16_bit = png_get_bit_depth(png, header) == 16;
    job->info.ends_well = dc_decoding_ends_with(job, "IEND\xAE\x42\x60\x82");
    if (!dc_decoding_begin(job, png_get_image_width(png, header),
                           png_get_image_height(png, header)))
        return;

    png_set_expand(png);
    if (job->info.is_16_bit) {
        png_set_read_user_transform_fn(png, narrow_row);
        png_set_user_transform_info(png, job, 8, 3);
    }
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, header);
    const dc_image *image = job->image;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + (size_t)y * image->width * 3, NULL);
}

void dc_decode_png(dc_decoding *job) {
    png_source source = {.job = job};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, job, on_error, on_warning);
    png_infop header = png_create_info_struct(png);
    if (!header) {
        dc_fail(job->ctx, DC_ERR_MEMORY, "%s: out of memory for the PNG decoder", job->name);
    } else if (setjmp(png_jmpbuf(png)) == 0) {
        png_set_read_fn(png, &source, read_bytes);
        read_image(png, header, job);
    }
    png_destroy_read_struct(&png, &header, NULL);
}
