/* VOC's layout: Annotations, JPEGImages, ImageSets/Main, and masks as PNG. */
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "data/masks/label_map.h"
#include "data/writers/writing.h"

static void put_element(dc_writing *w, FILE *stream, const char *tag, const char *text) {
    fprintf(stream, "<%s>", tag);
    for (const char *at = text; *at;) {
        const char *start = at;
        uint32_t c = dc_utf8_next(&at);
        if ((c < ' ' && !strchr("\t\r\n", (int)c)) || c == 0xFFFE || c == 0xFFFF)
            dc_fail(w->ctx, DC_ERR_DATA, "XML cannot hold the control code in \"%s\"", text);
        if (c == '&' || c == '<' || c == '>' || c < ' ')
            fprintf(stream, "&#%u;", c);
        else
            fwrite(start, 1, (size_t)(at - start), stream);
    }
    fprintf(stream, "</%s>", tag);
}

static void put_object(dc_writing *w, FILE *stream, const dc_dataset *set,
                       const dc_dataset_image *image, const dc_object *o) {
    if (o->crowd || o->ignore) dc_writing_lose(w, DC_LOST_CROWD, set, image, o);
    fputs("  <object>\n    ", stream);
    put_element(w, stream, "name", set->classes[o->label].name);
    /* VOC counts pixels from 1, and includes both ends. */
    fprintf(stream,
            "\n    <pose>Unspecified</pose>\n    <truncated>0</truncated>\n"
            "    <difficult>%d</difficult>\n    <bndbox><xmin>%.13g</xmin><ymin>%.13g</ymin>"
            "<xmax>%.13g</xmax><ymax>%.13g</ymax></bndbox>\n  </object>\n",
            o->difficult || o->crowd || o->ignore, o->x + 1, o->y + 1, o->x + o->w, o->y + o->h);
}

static bool is_thin(const dc_object *o) {
    return o->w < 1 || o->h < 1;
}

/* Returns whether it meets another mask. The smaller keeps such pixels, so that none is hidden
 * whole. */
static bool paint(uint8_t *pixels, const dc_mask *mask, int value, const int64_t *areas) {
    bool covers = false;
    for (size_t i = 0; i < mask->count; i += 2) {
        for (uint32_t at = mask->edges[i]; at < mask->edges[i + 1]; at++) {
            uint8_t *pixel = &pixels[(size_t)(at % mask->height) * mask->width + at / mask->height];
            covers |= *pixel != 0;
            if (!*pixel || areas[value] < areas[*pixel]) *pixel = (uint8_t)value;
        }
    }
    return covers;
}

static void write_map(dc_writing *w, const dc_written_split *split, int i, const char *folder,
                      const uint8_t *pixels) {
    const dc_dataset_image *image = &split->set->images[i];
    dc_output png;
    if (!dc_writing_open(w, &png, "%s/%.*s.png", folder, DC_STEM_OF(split, i))) return;
    dc_label_map_put(w->ctx, png.path, png.stream, pixels, image->width, image->height);
    dc_output_close(w->ctx, &png);
}

/* The value k is the XML's kth object in one map, and the kth class in the other. Returns whether
 * the image has masks. */
static bool write_masks(dc_writing *w, const dc_written_split *split, int i) {
    const dc_dataset *set = split->set;
    const dc_dataset_image *image = &set->images[i];
    size_t size = (size_t)image->width * image->height;
    uint8_t *pixels = NULL, classes[DC_VOC_VOID] = {0};
    int64_t areas[DC_VOC_VOID] = {0};
    dc_mask mask = {0};
    for (int j = 0, value = 0; j < image->object_count && dc_ok(w->ctx); j++) {
        const dc_object *o = &set->objects[image->first_object + j];
        int class = split->labels[o->label] + 1;
        value += !is_thin(o);
        if (is_thin(o) || !dc_writing_mask(w, set, image, o)) continue;
        if (value >= DC_VOC_VOID || class >= DC_VOC_VOID || size > DC_MAX_MAP_PIXELS) {
            dc_writing_lose(w, DC_LOST_MASK, set, image, o);
            continue;
        }
        if (!pixels) pixels = dc_alloc(w->ctx, size, 1);
        classes[value] = (uint8_t) class;
        if (!pixels || dc_object_mask(w->ctx, set, image, o, &mask) != DC_OK) break;
        areas[value] = dc_mask_area(&mask);
        if (paint(pixels, &mask, value, areas)) dc_writing_lose(w, DC_LOST_PIXELS, set, image, o);
    }
    dc_mask_release(&mask);
    if (!pixels) return false;
    write_map(w, split, i, "SegmentationObject", pixels);
    for (size_t at = 0; at < size; at++) pixels[at] = classes[pixels[at]];
    write_map(w, split, i, "SegmentationClass", pixels);
    free(pixels);
    return true;
}

static void write_image(dc_writing *w, const dc_written_split *split, int i) {
    const dc_dataset *set = split->set;
    const dc_dataset_image *image = &set->images[i];
    dc_output xml;
    dc_writing_link(w, split, i, "JPEGImages");
    if (!dc_writing_open(w, &xml, "Annotations/%.*s.xml", DC_STEM_OF(split, i))) return;
    fputs("<annotation>\n  <folder>JPEGImages</folder>\n  ", xml.stream);
    put_element(w, xml.stream, "filename", split->images[i]);
    fprintf(xml.stream, "\n  <size><width>%d</width><height>%d</height><depth>3</depth></size>\n",
            image->width, image->height);
    for (int j = 0; j < image->object_count; j++) {
        const dc_object *o = &set->objects[image->first_object + j];
        if (is_thin(o))
            dc_writing_lose(w, DC_LOST_THIN, set, image, o);
        else
            put_object(w, xml.stream, set, image, o);
    }
    fputs("</annotation>\n", xml.stream);
    dc_output_close(w->ctx, &xml);
}

/* CVAT and Datumaro take the classes from this, and otherwise expect VOC's twenty. */
static void write_label_map(dc_writing *w) {
    bool has_background = false;
    for (int k = 0; k < w->class_count; k++) {
        if (w->classes[k][strcspn(w->classes[k], ":\r\n")]) return;
        has_background |= strcmp(w->classes[k], "background") == 0;
    }
    dc_output map;
    if (!dc_writing_open(w, &map, "labelmap.txt")) return;
    fprintf(map.stream, "%s:0,0,0::\n", has_background ? "_background_" : "background");
    for (int k = 0; k < w->class_count; k++) {
        uint32_t colour = dc_voc_colour(k + 1);
        fprintf(map.stream, "%s:%u,%u,%u::\n", w->classes[k], colour >> 16, colour >> 8 & 255,
                colour & 255);
    }
    dc_output_close(w->ctx, &map);
}

/* `listed` has a flag for each image, or is NULL for all. */
static void write_list(dc_writing *w, const dc_written_split *split, const char *task,
                       const bool *listed) {
    dc_output list;
    if (!dc_writing_open(w, &list, "ImageSets/%s/%s.txt", task,
                         split->name ? split->name : "default"))
        return;
    for (int i = 0; i < split->set->image_count; i++)
        if (!listed || listed[i]) fprintf(list.stream, "%.*s\n", DC_STEM_OF(split, i));
    dc_output_close(w->ctx, &list);
}

static void write_split(dc_writing *w, const dc_written_split *split) {
    bool *has_masks = dc_pool_alloc(w->ctx, &w->pool, split->set->image_count, sizeof *has_masks);
    bool any_has = false;
    for (int i = 0; i < split->set->image_count && dc_ok(w->ctx); i++) {
        write_image(w, split, i);
        any_has |= has_masks[i] = write_masks(w, split, i);
    }
    write_list(w, split, "Main", NULL);
    if (any_has) write_list(w, split, "Segmentation", has_masks);
}

static void write_all(dc_writing *w) {
    for (int s = 0; s < w->split_count; s++) write_split(w, &w->splits[s]);
    write_label_map(w);
}

const dc_writer dc_voc_writer = {"voc", .shares_folders = true, .write = write_all};
