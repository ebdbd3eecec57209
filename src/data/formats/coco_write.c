/* Writes a data set as COCO annotations, an item a line. */
#include <stdlib.h>
#include <string.h>

#include "base/os/output.h"
#include "base/os/system.h"
#include "base/utf8.h"
#include "data/formats/formats.h"

/* Each writes `before`, then a value. */
static void put_id(FILE *stream, const char *before, dc_id id) {
    fputs(before, stream);
    dc_id_write(stream, id);
}

static void put_string(FILE *stream, const char *before, const char *text) {
    put_id(stream, before, (dc_id){.text = text});
}

static void put_number(FILE *stream, const char *before, double number) {
    char brief[32];
    snprintf(brief, sizeof brief, "%.15g", number);
    fprintf(stream, "%s%.*g", before, strtod(brief, NULL) == number ? 15 : 17, number);
}

static void write_images(FILE *stream, const dc_dataset *set) {
    for (int i = 0; i < set->image_count; i++) {
        const dc_dataset_image *image = &set->images[i];
        put_id(stream, i ? ",\n{\"id\":" : "\n{\"id\":", image->id);
        put_string(stream, ",\"file_name\":", image->file_name);
        fprintf(stream, ",\"width\":%d,\"height\":%d}", image->width, image->height);
    }
}

static void write_mask(dc_ctx *ctx, FILE *stream, const dc_segmentation *s) {
    fputs(",\"segmentation\":", stream);
    if (s->width) {
        const dc_mask mask = {s->width, s->height, (uint32_t *)s->words, s->word_count, 0};
        char *counts = dc_alloc(ctx, dc_mask_text_size(&mask), 1);
        if (counts) dc_mask_to_text(&mask, counts);
        dc_segmentation_write(stream, s->width, s->height, counts ? counts : "");
        free(counts);
        return;
    }
    const int32_t *words = s->words;
    for (size_t at = 0; at < s->word_count; at += 1 + 2 * (size_t)words[at])
        for (size_t i = 0; i < 2 * (size_t)words[at]; i++)
            put_number(stream,
                       i    ? ","
                       : at ? "],["
                            : "[[",
                       dc_segmentation_coordinate(s, at + 1 + i));
    fputs("]]", stream);
}

static void write_annotations(dc_ctx *ctx, FILE *stream, const dc_dataset *set, bool is_complete) {
    int written = 0; /* ids start at 1, since pycocotools takes 0 for "no match" */
    for (int i = 0; i < set->image_count; i++) {
        const dc_dataset_image *image = &set->images[i];
        for (int j = 0; j < image->object_count; j++) {
            const dc_object *object = &set->objects[image->first_object + j];
            if (object->difficult) continue;
            fprintf(stream, "%s\n{\"id\":%d", written ? "," : "", written + 1);
            put_id(stream, ",\"image_id\":", image->id);
            put_id(stream, ",\"category_id\":", set->classes[object->label].id);
            put_number(stream, ",\"bbox\":[", object->x);
            put_number(stream, ",", object->y);
            put_number(stream, ",", object->w);
            put_number(stream, ",", object->h);
            put_number(stream, "],\"area\":", object->area);
            fprintf(stream, ",\"iscrowd\":%d,\"ignore\":%d", object->crowd, object->ignore);
            if (object->mask) write_mask(ctx, stream, &set->masks[object->mask - 1]);
            if (!object->mask && is_complete) fputs(",\"segmentation\":[]", stream);
            fputc('}', stream);
            written++;
        }
    }
}

static void write_categories(FILE *stream, const dc_dataset *set) {
    for (int k = 0; k < set->class_count; k++) {
        put_id(stream, k ? ",\n{\"id\":" : "\n{\"id\":", set->classes[k].id);
        put_string(stream, ",\"name\":", set->classes[k].name);
        fputc('}', stream);
    }
}

/* Other text comes from the labels, and so is UTF-8 already. */
static void expect_utf8_names(dc_ctx *ctx, const dc_dataset *set) {
    for (const dc_dataset_image *image = set->images; image < set->images + set->image_count;
         image++) {
        const char *id = image->id.text ? image->id.text : "";
        if (dc_utf8_fault(image->file_name, strlen(image->file_name)) ||
            dc_utf8_fault(id, strlen(id)))
            dc_fail(
                ctx, DC_ERR_DATA,
                "%s: the name is not UTF-8, so JSON cannot hold it; rename the file and its XML",
                image->path);
    }
}

static dc_status write_file(dc_ctx *ctx, const dc_dataset *set, const char *path,
                            bool is_complete) {
    expect_utf8_names(ctx, set);
    dc_locale previous = dc_c_locale_begin();
    dc_output output;
    if (dc_output_open(ctx, &output, path) == DC_OK) {
        fputs(DC_COCO_START "\"images\":[", output.stream);
        write_images(output.stream, set);
        fputs("],\n\"annotations\":[", output.stream);
        write_annotations(ctx, output.stream, set, is_complete);
        fputs("],\n\"categories\":[", output.stream);
        write_categories(output.stream, set);
        fputs("]}\n", output.stream);
    }
    dc_c_locale_end(previous);
    return dc_output_close(ctx, &output);
}

dc_status dc_dataset_write_coco(dc_ctx *ctx, const dc_dataset *set, const char *path) {
    return write_file(ctx, set, path, false);
}

dc_status dc_dataset_write_complete_coco(dc_ctx *ctx, const dc_dataset *set, const char *path) {
    return write_file(ctx, set, path, true);
}
