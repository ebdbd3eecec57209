/* LabelMe's layout: a JSON file beside each image, in a folder for each split. */
#include <stdlib.h>

#include "base/text/json.h"
#include "data/writers/writing.h"

typedef struct {
    dc_writing *w;
    FILE *stream;
    const dc_dataset *set;
    const dc_dataset_image *image;
    int shapes; /* written so far */
} json_file;

static void begin_shape(json_file *file, const dc_object *o, const char *type, bool is_grouped) {
    FILE *stream = file->stream;
    fputs(file->shapes++ ? ",\n    {\"label\": " : "\n    {\"label\": ", stream);
    dc_json_write_string(stream, file->set->classes[o->label].name);
    fprintf(stream, ", \"shape_type\": \"%s\", \"group_id\": ", type);
    if (is_grouped)
        fprintf(stream, "%td", o - file->set->objects - file->image->first_object + 1);
    else
        fputs("null", stream);
    const char *flags[] = {o->crowd ? "iscrowd" : NULL, o->difficult ? "difficult" : NULL,
                           o->ignore ? "ignore" : NULL};
    fputs(", \"flags\": {", stream);
    for (int i = 0, count = 0; i < DC_COUNT(flags); i++)
        if (flags[i]) fprintf(stream, "%s\"%s\": true", count++ ? ", " : "", flags[i]);
    fputs("}, \"points\": [", stream);
}

static void put_point(const json_file *file, size_t index, double x, double y) {
    fprintf(file->stream, "%s[%.13g, %.13g]", index ? ", " : "", x, y);
}

static void put_polygons(json_file *file, const dc_object *o, const dc_segmentation *s) {
    const int32_t *words = s->words;
    for (size_t at = 0; at < s->word_count; at += 1 + 2 * (size_t)words[at]) {
        begin_shape(file, o, "polygon", 1 + 2 * (size_t)words[0] < s->word_count);
        for (size_t i = 0; i < (size_t)words[at]; i++)
            put_point(file, i, dc_segmentation_coordinate(s, at + 1 + 2 * i),
                      dc_segmentation_coordinate(s, at + 2 + 2 * i));
        fputs("]}", file->stream);
    }
}

static void put_object(json_file *file, const dc_object *o) {
    const dc_dataset_image *image = file->image;
    const dc_segmentation *mask = dc_writing_mask(file->w, file->set, image, o);
    if (mask) dc_writing_compare_box(file->w, file->set, image, o);
    if (mask && !mask->width) {
        put_polygons(file, o, mask);
        return;
    }
    begin_shape(file, o, mask ? "polygon" : "rectangle", false);
    dc_outline outline = {0};
    if (mask) {
        dc_writing_outline(file->w, image, mask, &outline);
    } else {
        put_point(file, 0, o->x, o->y);
        put_point(file, 1, o->x + o->w, o->y + o->h);
    }
    for (size_t i = 0; i < outline.count; i += 2)
        put_point(file, i, outline.xy[i], outline.xy[i + 1]);
    free(outline.xy);
    fputs("]}", file->stream);
}

static void write_image(dc_writing *w, const dc_written_split *split, int i) {
    const char *folder = split->name ? split->name : ".";
    dc_output json;
    dc_writing_link(w, split, i, folder);
    if (!dc_writing_open(w, &json, "%s/%.*s.json", folder, DC_STEM_OF(split, i))) return;
    json_file file = {w, json.stream, split->set, &split->set->images[i], 0};
    fputs("{\n  \"version\": \"5.0.0\",\n  \"flags\": {},\n  \"shapes\": [", json.stream);
    for (int j = 0; j < file.image->object_count; j++)
        put_object(&file, &split->set->objects[file.image->first_object + j]);
    fputs("\n  ],\n  \"imagePath\": ", json.stream);
    dc_json_write_string(json.stream, dc_base_name(split->images[i]));
    fprintf(json.stream,
            ",\n  \"imageData\": null,\n  \"imageHeight\": %d,\n  \"imageWidth\": %d\n}\n",
            file.image->height, file.image->width);
    dc_output_close(w->ctx, &json);
}

static void write_all(dc_writing *w) {
    for (const dc_written_split *split = w->splits; split < w->splits + w->split_count; split++)
        for (int i = 0; i < split->set->image_count && dc_ok(w->ctx); i++) write_image(w, split, i);
}

const dc_writer dc_labelme_writer = {"labelme", .write = write_all};
