/* Draws the demo's data set: circles, squares and triangles, in VOC's layout. It is seeded, so
 * every run gives the same files. */
#include <stdlib.h>

#include "base/os/output.h"
#include "base/random.h"
#include "cli.h"
#include "data/image/image.h"
#include "data/masks/segmentation.h"

enum { SEED = 2007, LONG_SIDE = 128, SHORT_SIDE = 96, JPEG_QUALITY = 92, MAX_IMAGES = 400000 };
enum { MAX_SHAPES = 3, MIN_SIZE = 20, MAX_SIZE = 56, MAX_OVERLAP = 4, PLACING_TRIES = 30 };

typedef enum { CIRCLE, SQUARE, TRIANGLE } shape_kind;
static const char *const kind_names[] = {"circle", "square", "triangle"};

typedef struct {
    shape_kind kind;
    int x, y, size; /* its box, from the top left corner */
} shape;

typedef struct {
    int width, height, count;
    shape shapes[MAX_SHAPES];
} scene;

typedef struct {
    uint64_t key, drawn;
} dice;

/* Uniform, with both ends included. */
static int roll(dice *d, int min, int max) {
    return min + (int)(dc_random_uniform(d->key, d->drawn++) * (max - min + 1));
}

static bool has_room(const scene *s, shape a) {
    for (const shape *b = s->shapes; b < s->shapes + s->count; b++) {
        int across = DC_MIN(a.x + a.size, b->x + b->size) - DC_MAX(a.x, b->x);
        int down = DC_MIN(a.y + a.size, b->y + b->size) - DC_MAX(a.y, b->y);
        if (across > MAX_OVERLAP && down > MAX_OVERLAP) return false;
    }
    return true;
}

static scene make_scene(dice *d) {
    bool wide = roll(d, 0, 1);
    scene s = {.width = wide ? LONG_SIDE : SHORT_SIDE, .height = wide ? SHORT_SIDE : LONG_SIDE};
    int wanted = roll(d, 1, MAX_SHAPES);
    for (int i = 0; i < PLACING_TRIES && s.count < wanted; i++) {
        shape next = {.kind = (shape_kind)roll(d, CIRCLE, TRIANGLE)};
        next.size = roll(d, MIN_SIZE, MAX_SIZE);
        next.x = roll(d, 0, s.width - next.size);
        next.y = roll(d, 0, s.height - next.size);
        if (has_room(&s, next)) s.shapes[s.count++] = next;
    }
    return s;
}

/* A dark colour under faint waves and grain. */
static void paint_background(dc_image *image, dice *d) {
    int base[3];
    for (int c = 0; c < 3; c++) base[c] = roll(d, 25, 75);
    double across = roll(d, -30, 30) / 100.0, down = roll(d, -30, 30) / 100.0;
    uint8_t *pixel = image->pixels;
    for (int y = 0; y < image->height; y++) {
        for (int x = 0; x < image->width; x++) {
            int texture = (int)(10 * sin(across * x + down * y)) + roll(d, -8, 8);
            for (int c = 0; c < 3; c++) *pixel++ = (uint8_t)(base[c] + texture);
        }
    }
}

/* Whether the shape covers pixel (x, y) of its box. It touches all four sides. */
static bool covers(const shape *s, int x, int y) {
    double radius = s->size / 2.0, dx = x + 0.5 - radius, dy = y + 0.5 - radius;
    if (s->kind == CIRCLE) return dx * dx + dy * dy <= radius * radius;
    return s->kind == SQUARE || fabs(dx) <= (y + 1) / 2.0;
}

static void paint_shape(dc_image *image, const shape *s, dice *d) {
    int strongest = roll(d, 0, 2), colour[3];
    for (int c = 0; c < 3; c++) colour[c] = roll(d, c == strongest ? 200 : 90, 255);
    for (int y = 0; y < s->size; y++) {
        uint8_t *row = &image->pixels[3 * ((s->y + y) * image->width + s->x)];
        for (int x = 0; x < s->size; x++)
            for (int c = 0; c < 3 && covers(s, x, y); c++) row[3 * x + c] = (uint8_t)colour[c];
    }
}

static void write_image(dc_ctx *ctx, const char *folder, int number, const scene *s, dice *d) {
    char path[DC_PATH_SIZE];
    dc_image image = {0};
    if (!dc_path(ctx, path, "%s/JPEGImages/%06d.jpg", folder, number) ||
        !dc_image_reserve(ctx, &image, path, s->width, s->height))
        return;
    paint_background(&image, d);
    for (int i = 0; i < s->count; i++) paint_shape(&image, &s->shapes[i], d);
    dc_image_write_jpeg(ctx, &image, path, JPEG_QUALITY);
    dc_image_release(&image);
}

static void write_annotation(dc_ctx *ctx, const char *folder, int number, const scene *s) {
    char path[DC_PATH_SIZE];
    dc_output xml;
    if (!dc_path(ctx, path, "%s/Annotations/%06d.xml", folder, number) ||
        dc_output_open(ctx, &xml, path) != DC_OK)
        return;
    fprintf(xml.stream,
            "<annotation>\n  <filename>%06d.jpg</filename>\n"
            "  <size><width>%d</width><height>%d</height><depth>3</depth></size>\n",
            number, s->width, s->height);
    for (const shape *o = s->shapes; o < s->shapes + s->count; o++)
        fprintf(xml.stream,
                "  <object>\n    <name>%s</name>\n    <difficult>0</difficult>\n"
                "    <bndbox><xmin>%d</xmin><ymin>%d</ymin>"
                "<xmax>%d</xmax><ymax>%d</ymax></bndbox>\n"
                "  </object>\n",
                kind_names[o->kind], o->x + 1, o->y + 1, o->x + o->size, o->y + o->size);
    fputs("</annotation>\n", xml.stream);
    dc_output_close(ctx, &xml);
}

static void write_split(dc_ctx *ctx, const char *folder, const char *name, int first, int count) {
    char path[DC_PATH_SIZE];
    dc_output list;
    if (!dc_path(ctx, path, "%s/ImageSets/Main/%s.txt", folder, name) ||
        dc_output_open(ctx, &list, path) != DC_OK)
        return;
    for (int number = first; number < first + count && dc_ok(ctx); number++) {
        dice d = {.key = dc_random_key(SEED, number)};
        scene s = make_scene(&d);
        write_image(ctx, folder, number, &s, &d);
        write_annotation(ctx, folder, number, &s);
        fprintf(list.stream, "%06d\n", number);
    }
    dc_output_close(ctx, &list);
}

/* The whole shape, even where a later one lies over its edge. */
static void write_mask(dc_ctx *ctx, FILE *stream, const scene *s, const shape *o) {
    dc_mask mask = {.width = s->width, .height = s->height};
    for (int x = 0; x < o->size; x++)
        for (int y = 0; y <= o->size; y++)
            if ((y < o->size && covers(o, x, y)) != mask.count % 2)
                dc_mask_toggle(ctx, &mask, (o->x + x) * s->height + o->y + y);
    char *counts = dc_alloc(ctx, dc_mask_text_size(&mask), 1);
    if (counts) {
        dc_mask_to_text(&mask, counts);
        fprintf(stream, ",\"area\":%d,\"segmentation\":", (int)dc_mask_area(&mask));
        dc_segmentation_write(stream, s->width, s->height, counts);
    }
    free(counts);
    dc_mask_release(&mask);
}

static scene scene_of(int number) {
    return make_scene(&(dice){.key = dc_random_key(SEED, number)});
}

static void write_objects(dc_ctx *ctx, FILE *stream, int first, int count) {
    for (int number = first, id = 1; number < first + count; number++) {
        const scene s = scene_of(number);
        for (const shape *o = s.shapes; o < s.shapes + s.count; o++, id++) {
            fprintf(stream,
                    "%s\n{\"id\":%d,\"image_id\":%d,\"category_id\":%d,\"iscrowd\":0,"
                    "\"bbox\":[%d,%d,%d,%d]",
                    id > 1 ? "," : "", id, number, (int)o->kind + 1, o->x, o->y, o->size, o->size);
            write_mask(ctx, stream, &s, o);
            fputc('}', stream);
        }
    }
}

static void write_coco(dc_ctx *ctx, const char *folder, const char *name, int first, int count) {
    char path[DC_PATH_SIZE];
    dc_output json;
    if (!dc_ok(ctx) || !dc_path(ctx, path, "%s/%s.json", folder, name) ||
        dc_output_open(ctx, &json, path) != DC_OK)
        return;
    fputs("{\"info\":{},\"categories\":[", json.stream);
    for (int k = 0; k < DC_COUNT(kind_names); k++)
        fprintf(json.stream, "%s{\"id\":%d,\"name\":\"%s\"}", k ? "," : "", k + 1, kind_names[k]);
    fputs("],\n\"images\":[", json.stream);
    for (int number = first; number < first + count; number++) {
        const scene s = scene_of(number);
        fprintf(json.stream,
                "%s\n{\"id\":%d,\"file_name\":\"JPEGImages/%06d.jpg\",\"width\":%d,\"height\":%d}",
                number > first ? "," : "", number, number, s.width, s.height);
    }
    fputs("],\n\"annotations\":[", json.stream);
    write_objects(ctx, json.stream, first, count);
    fputs("]}\n", json.stream);
    dc_output_close(ctx, &json);
}

static void run(dc_ctx *ctx, char **words) {
    const char *folder = NULL, *train_text = NULL, *test_text = NULL;
    bool masks = false;
    cli_argument arguments[] = {
        {"--masks", .flag = &masks},
        {"DIR", .value = &folder},
        {"TRAIN_COUNT", .value = &train_text},
        {"TEST_COUNT", .value = &test_text},
        {0},
    };
    int plain_words = 0;
    for (char **word = words; *word; word++) plain_words += **word != '-';
    if (plain_words < 2) arguments[2] = (cli_argument){0}; /* both counts, or neither */
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    int train = train_text ? (int)cli_integer(ctx, "TRAIN_COUNT", train_text, 1, MAX_IMAGES) : 400;
    int test = test_text ? (int)cli_integer(ctx, "TEST_COUNT", test_text, 1, MAX_IMAGES) : 100;

    static const char *const parts[] = {"JPEGImages", "Annotations", "ImageSets/Main"};
    char path[DC_PATH_SIZE];
    for (int i = 0; i < DC_COUNT(parts) && dc_ok(ctx); i++)
        if (dc_path(ctx, path, "%s/%s", folder, parts[i])) dc_make_folder(ctx, path);
    write_split(ctx, folder, "train", 1, train);
    write_split(ctx, folder, "test", 1 + train, test);
    if (masks) {
        write_coco(ctx, folder, "train", 1, train);
        write_coco(ctx, folder, "test", 1 + train, test);
    }
    if (dc_ok(ctx)) printf("wrote %d training and %d test images to %s\n", train, test, folder);
}

int main(int argc, char **argv) {
    static const cli_command command = {
        .name = "make_shapes",
        .summary = "Draw a small data set of shapes in VOC's layout",
        .usage = "DIR [TRAIN_COUNT TEST_COUNT] [--masks]",
        .help = "  DIR                     the folder to fill\n"
                "  TRAIN_COUNT TEST_COUNT  the images in each split (default: 400 and 100)\n"
                "  --masks                 also write train.json and test.json: COCO, with masks\n",
        .run = run,
    };
    (void)argc;
    return cli_run(&command, command.name, cli_prepare_process(argv) + 1);
}
