/* JPEG through libjpeg-turbo, whose default settings give the pixels that OpenCV gives. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

/* Its codes depend on the version that jpeglib.h defines. */
#include <jerror.h>

#include "base/os/output.h"
#include "data/image/codec.h"

/* libjpeg's own handlers print and exit. These record the error and jump back. */
typedef struct {
    struct jpeg_error_mgr handlers;
    jmp_buf escape;
    dc_ctx *ctx;
    const char *name;
    bool may_end; /* the file may lack its end marker */
    bool ended;   /* and it does */
} error_trap;

static void on_error(j_common_ptr jpeg) {
    error_trap *trap = (error_trap *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    dc_fail(trap->ctx, jpeg->is_decompressor ? DC_ERR_DATA : DC_ERR_IO,
            "%s: cannot %s the JPEG: %s", trap->name, jpeg->is_decompressor ? "decode" : "write",
            message);
    longjmp(trap->escape, 1);
}

/* At the end of the file, libjpeg makes up an end marker. If pixels are still to come, it warns
 * again and would fill them with grey. It recovers from what its other warnings tell. */
static void on_message(j_common_ptr jpeg, int level) {
    error_trap *trap = (error_trap *)jpeg->err;
    int code = jpeg->err->msg_code;
    if (level >= 0) return;
    if (trap->ended) ERREXIT(jpeg, JWRN_JPEG_EOF);
    trap->ended = code == JWRN_JPEG_EOF;
    if (code == JWRN_HIT_MARKER || (trap->ended && !trap->may_end)) on_error(jpeg);
}

static struct jpeg_error_mgr *set_trap(error_trap *trap, dc_ctx *ctx, const char *name) {
    jpeg_std_error(&trap->handlers);
    trap->handlers.error_exit = on_error;
    trap->handlers.emit_message = on_message;
    trap->ctx = ctx;
    trap->name = name;
    trap->may_end = trap->ended = false;
    return &trap->handlers;
}

static int find_orientation(j_decompress_ptr jpeg) {
    static const char prefix[6] = "Exif";
    for (jpeg_saved_marker_ptr m = jpeg->marker_list; m; m = m->next)
        if (m->data_length > sizeof prefix && memcmp(m->data, prefix, sizeof prefix) == 0)
            return dc_exif_orientation(m->data + sizeof prefix, m->data_length - sizeof prefix);
    return 1;
}

/* Adobe's programs store each ink inverted, so that 255 means none. OpenCV reads every CMYK file
 * that way, with or without Adobe's marker. */
static void cmyk_to_rgb(uint8_t *rgb, const uint8_t *cmyk, int count) {
    for (int i = 0; i < count; i++, rgb += 3, cmyk += 4)
        for (int c = 0; c < 3; c++) rgb[c] = (uint8_t)(cmyk[3] - ((255 - cmyk[c]) * cmyk[3] >> 8));
}

/* A file that is cut between two scans gives no second warning. */
static bool has_every_scan(j_decompress_ptr jpeg) {
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table) return false;
        for (int k = 0; jpeg->coef_bits && k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0) return false;
    }
    return true;
}

static void decompress(j_decompress_ptr jpeg, dc_decoding *job) {
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, job->bytes, job->size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    job->info.orientation = find_orientation(jpeg);
    job->info.ends_well = dc_decoding_ends_with(job, "\xFF\xD9");
    if (!dc_decoding_begin(job, jpeg->image_width, jpeg->image_height)) return;

    bool is_cmyk = jpeg->num_components == 4;
    jpeg->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    error_trap *trap = (error_trap *)jpeg->err;
    trap->may_end = !jpeg->arith_code; /* that decoder runs out of data without a warning */
    jpeg_start_decompress(jpeg);
    int width = job->image->width;
    JSAMPARRAY cmyk =
        is_cmyk ? jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * width, 1) : NULL;
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = job->image->pixels + (size_t)jpeg->output_scanline * width * 3;
        jpeg_read_scanlines(jpeg, cmyk ? cmyk : &row, 1);
        if (cmyk) cmyk_to_rgb(row, cmyk[0], width);
    }
    if (trap->ended && !has_every_scan(jpeg)) ERREXIT(jpeg, JWRN_JPEG_EOF);
}

void dc_decode_jpeg(dc_decoding *job) {
    error_trap trap;
    struct jpeg_decompress_struct jpeg = {.err = set_trap(&trap, job->ctx, job->name)};
    if (setjmp(trap.escape) == 0) decompress(&jpeg, job);
    jpeg_destroy_decompress(&jpeg);
}

static void compress(j_compress_ptr jpeg, const dc_image *image, FILE *stream, int quality) {
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, stream);
    jpeg->image_width = image->width;
    jpeg->image_height = image->height;
    jpeg->input_components = 3;
    jpeg->in_color_space = JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    while (jpeg->next_scanline < jpeg->image_height) {
        JSAMPROW row = image->pixels + (size_t)jpeg->next_scanline * image->width * 3;
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

void dc_image_put_jpeg(dc_ctx *ctx, const dc_image *image, const char *name, FILE *stream,
                       int quality) {
    error_trap trap;
    struct jpeg_compress_struct jpeg = {.err = set_trap(&trap, ctx, name)};
    if (setjmp(trap.escape) == 0) compress(&jpeg, image, stream, quality);
    jpeg_destroy_compress(&jpeg);
}

dc_status dc_image_write_jpeg(dc_ctx *ctx, const dc_image *image, const char *path, int quality) {
    dc_output output;
    if (dc_output_open(ctx, &output, path) == DC_OK)
        dc_image_put_jpeg(ctx, image, path, output.stream, quality);
    return dc_output_close(ctx, &output);
}
