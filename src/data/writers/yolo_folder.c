/* Ultralytics' layout: data.yaml, images/SPLIT and labels/SPLIT. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "base/utf8.h"
#include "data/formats/draft.h"
#include "data/writers/writing.h"

/* With the fewest decimals, from six, that give the pixels back. */
static void put_fraction(FILE *stream, double pixels, int side) {
    const double tolerance = 1e-9;
    int decimals = 6;
    for (double scale = 1e6; decimals < 15; decimals++) {
        if (fabs(round(pixels / side * scale) / scale * side - pixels) <= tolerance) break;
        scale *= 10;
    }
    fprintf(stream, " %.*f", decimals, pixels / side);
}

static void put_line(FILE *stream, int label, const dc_dataset_image *image, const double *xy,
                     size_t count) {
    fprintf(stream, "%d", label);
    for (size_t i = 0; i < count; i++)
        put_fraction(stream, xy[i], i % 2 ? image->height : image->width);
    fputc('\n', stream);
}

static void put_objects(dc_writing *w, FILE *stream, const dc_written_split *split,
                        const dc_dataset_image *image, dc_outline *outline) {
    const dc_dataset *set = split->set;
    const dc_object *first = set->objects + image->first_object, *end = first + image->object_count;
    bool has_polygons = false; /* Ultralytics then takes every line of the file for one */
    for (const dc_object *o = first; o < end; o++)
        has_polygons |= o->mask && !o->crowd && !o->difficult && !o->ignore;
    for (const dc_object *o = first; o < end && dc_ok(w->ctx); o++) {
        if (dc_writing_skips(w, set, image, o)) continue;
        const dc_segmentation *mask = dc_writing_mask(w, set, image, o);
        int label = split->labels[o->label];
        double right = o->x + o->w, bottom = o->y + o->h;
        if (mask && dc_writing_outline(w, image, mask, outline)) {
            dc_writing_compare_box(w, set, image, o);
            put_line(stream, label, image, outline->xy, outline->count);
        } else if (has_polygons) {
            dc_writing_lose(w, DC_LOST_PLAIN_BOX, set, image, o);
            put_line(stream, label, image,
                     (double[]){o->x, o->y, right, o->y, right, bottom, o->x, bottom}, 8);
        } else {
            put_line(stream, label, image, (double[]){o->x + o->w / 2, o->y + o->h / 2, o->w, o->h},
                     4);
        }
    }
}

/* The text has no sizes, so its readers go by the file. */
static void compare_size(dc_writing *w, const dc_dataset_image *image) {
    dc_dataset_image own = {0};
    if (!dc_ok(w->ctx) || !image->object_count || !dc_is_file(image->path)) return;
    if (dc_draft_measure(w->ctx, &own, image->path) != DC_OK)
        dc_clear_error(w->ctx);
    else if (own.width != image->width || own.height != image->height)
        dc_tally_add(&w->losses[DC_LOST_SIZE], "%s is %d x %d, not %d x %d", image->file_name,
                     own.width, own.height, image->width, image->height);
}

static void write_split(dc_writing *w, const dc_written_split *split) {
    char inner[16] = "", images[32];
    if (split->name) snprintf(inner, sizeof inner, "/%s", split->name);
    snprintf(images, sizeof images, "images%s", inner);
    dc_outline outline = {0};
    dc_output text;
    for (int i = 0; i < split->set->image_count; i++) {
        dc_writing_link(w, split, i, images);
        compare_size(w, &split->set->images[i]);
        if (!dc_writing_open(w, &text, "labels%s/%.*s.txt", inner, DC_STEM_OF(split, i))) break;
        put_objects(w, text.stream, split, &split->set->images[i], &outline);
        dc_output_close(w->ctx, &text);
    }
    free(outline.xy);
}

static void put_quoted(FILE *stream, const char *text) {
    fputc('"', stream);
    while (*text) {
        const char *start = text;
        uint32_t c = dc_utf8_next(&text);
        if (dc_is_control(c) || c == '"' || c == '\\' || (c >= 0xFEFF && c <= 0xFFFF))
            fprintf(stream, "\\U%08X", c);
        else
            fwrite(start, 1, (size_t)(text - start), stream);
    }
    fputc('"', stream);
}

static void write_yaml(dc_writing *w) {
    dc_output yaml;
    if (!dc_writing_open(w, &yaml, "data.yaml")) return;
    const dc_written_split *first = w->splits;
    if (!first->name) fputs("train: images\nval: images\n", yaml.stream); /* both are required */
    for (int s = 0; s < w->split_count && first->name; s++)
        fprintf(yaml.stream, "%s: images/%s\n", w->splits[s].name, w->splits[s].name);
    fputs("names:\n", yaml.stream);
    for (int k = 0; k < w->class_count; k++) {
        fprintf(yaml.stream, "  %d: ", k);
        put_quoted(yaml.stream, w->classes[k]);
        fputc('\n', yaml.stream);
    }
    dc_output_close(w->ctx, &yaml);
}

/* For LabelImg and Label Studio, if each name can be a line. */
static void write_class_list(dc_writing *w) {
    for (int k = 0; k < w->class_count; k++) {
        const char *name = w->classes[k];
        if (strchr(DC_SPACES, *name) || name[strcspn(name, "\r\n")] ||
            strchr(DC_SPACES, name[strlen(name) - 1]))
            return;
    }
    dc_output list;
    if (!dc_writing_open(w, &list, "classes.txt")) return;
    for (int k = 0; k < w->class_count; k++) fprintf(list.stream, "%s\n", w->classes[k]);
    dc_output_close(w->ctx, &list);
}

static void write_all(dc_writing *w) {
    for (int s = 0; s < w->split_count; s++) write_split(w, &w->splits[s]);
    write_class_list(w);
    write_yaml(w);
}

const dc_writer dc_yolo_writer = {"yolo", .mirrors_folders = true, .own_stem = "classes",
                                  .write = write_all};
