/* Seeded, random data sets: how one is written down makes no difference, and damage never gets past
 * the readers unseen. A failure names its seed. */
#include "samples.h"

#include <math.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "data/audit/audit.h"
#include "data/splits/splits.h"

enum { SEEDS = 100, IMAGES = 5, MOST_BOXES = 16, SIDE = 64, TEXT_SIZE = 8192 };

static const struct {
    const char *name, *xml, *json;
} classes[] = {{"cat", "<![CDATA[cat]]>", "c\\u0061t"},
               {"R&D <1>", "R&amp;D &lt;1&gt;", "R&D <1>"},
               {"\xC3\xA9t\xC3\xA9", "&#233;t\xC3\xA9", "\\u00e9t\xC3\xA9"},
               {"a \"b\"", "a &quot;b\"", "a \\\"b\\\""}};

typedef struct {
    int image, label;
    double x, y, w, h;
} box;

typedef struct {
    uint64_t key, drawn;
    box boxes[MOST_BOXES]; /* by image */
    int count;
} scene;

static int roll(scene *s, int choices) {
    return (int)(dc_random_key(s->key, s->drawn++) % choices);
}

#define PICK(s, ...)                                                                               \
    ((const char *[]){__VA_ARGS__})[roll(s, DC_COUNT(((const char *[]){__VA_ARGS__})))]

/* Coordinates are in quarters, which every notation holds exactly. */
static scene make_scene(int seed) {
    scene s = {.key = seed};
    for (int image = 0; image < IMAGES; image++) {
        for (int n = roll(&s, 3) + !image; n > 0; n--) {
            box *b = &s.boxes[s.count++];
            *b = (box){.image = image, .label = roll(&s, DC_COUNT(classes))};
            b->x = roll(&s, 160) / 4.0;
            b->y = roll(&s, 160) / 4.0;
            b->w = 2 + roll(&s, 120) / 4.0;
            b->h = 2 + roll(&s, 120) / 4.0;
        }
    }
    return s;
}

static const char *describe(const scene *s) {
    char *text = test_alloc(TEXT_SIZE, 1);
    for (const box *b = s->boxes; b < s->boxes + s->count; b++)
        dc_append(text, TEXT_SIZE, "%d/%s %g %g %g %g;", b->image, classes[b->label].name, b->x,
                  b->y, b->w, b->h);
    return text;
}

static const char *gap(scene *s) {
    return PICK(s, "", " ", "\n", "\r\n\t");
}

static void put_number(scene *s, char *text, double value) {
    int style = roll(s, 3);
    dc_append(text, TEXT_SIZE, style == 0 ? "%g" : style == 1 ? "%.6f" : "%E", value);
}

static void put_xml_box(scene *s, char *text, const box *b) {
    static const char *const tags[] = {"xmin", "ymin", "xmax", "ymax"};
    const double values[] = {b->x + 1, b->y + 1, b->x + b->w, b->y + b->h};
    dc_append(text, TEXT_SIZE, "<bndbox>");
    for (int i = 0, first = roll(s, 4); i < 4; i++) {
        const char *tag = tags[(first + i) % 4];
        dc_append(text, TEXT_SIZE, "<%s>%s", tag, gap(s));
        put_number(s, text, values[(first + i) % 4]);
        dc_append(text, TEXT_SIZE, "</%s>%s", tag, gap(s));
    }
    dc_append(text, TEXT_SIZE, "</bndbox>");
}

static void put_xml_object(scene *s, char *text, const box *b) {
    dc_append(text, TEXT_SIZE, "<object>%s",
              PICK(s, "", "<difficult>0</difficult>", "<difficult/>", "<!-- <object> -->",
                   "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>",
                   "<attributes><attribute><name>x</name></attribute></attributes>"));
    bool name_first = roll(s, 2);
    if (!name_first) put_xml_box(s, text, b);
    dc_append(text, TEXT_SIZE, "<name>%s%s</name>", gap(s), classes[b->label].xml);
    if (name_first) put_xml_box(s, text, b);
    dc_append(text, TEXT_SIZE, "</object>");
}

/* Without the sync to disk that test_write waits for. */
static const char *write_text(const char *path, const char *text, size_t size) {
    dc_os_unlink(path);
    FILE *file = dc_os_fopen(path, "w");
    ck_assert(file && fwrite(text, 1, size, file) == size && fclose(file) == 0);
    return path;
}

/* Returns the list's path. */
static const char *write_voc(scene *s) {
    char list[TEXT_SIZE] = "";
    for (int image = 0; image < IMAGES; image++) {
        char text[TEXT_SIZE] = "";
        dc_append(text, TEXT_SIZE, "%s", PICK(s, "", "\xEF\xBB\xBF"));
        dc_append(text, TEXT_SIZE, "%s<annotation>", PICK(s, "", "\n<?xml version='1.0'?>\n"));
        dc_append(text, TEXT_SIZE, "%s",
                  PICK(s, "", "<filename>stale</filename>", "<size><width>0</width></size>",
                       "<size><height>64</height><width>64.0</width><depth/></size>"));
        for (const box *b = s->boxes; b < s->boxes + s->count; b++)
            if (b->image == image) put_xml_object(s, text, b);
        dc_append(text, TEXT_SIZE, "</annotation>%s", gap(s));
        write_text(test_path("Annotations/%d.xml", image), text, strlen(text));
        dc_append(list, TEXT_SIZE, "%d%s", image, PICK(s, "\n", " \r\n", ".jpg\n\n"));
    }
    return write_text(test_path("all.txt"), list, strlen(list));
}

static void put_annotation(scene *s, char *text, const box *b, int first_id) {
    dc_append(text, TEXT_SIZE, "{%s\"bbox\":",
              PICK(s, "", "\"id\":0,", "\"area\":0,", "\"iscrowd\":false,",
                   "\"segmentation\":[[1,NaN]],"));
    for (int i = 0; i < 4; i++) {
        dc_append(text, TEXT_SIZE, "%s%s", i ? "," : "[", gap(s));
        put_number(s, text, (const double[]){b->x, b->y, b->w, b->h}[i]);
    }
    dc_append(text, TEXT_SIZE, "],\"image_id\":%d,\"category_id\":%d}", b->image,
              first_id + 7 * b->label);
}

static void put_array(scene *s, char *text, int which, int first_id) {
    int count = (const int[]){IMAGES, DC_COUNT(classes), s->count}[which];
    dc_append(text, TEXT_SIZE, "\"%s\"%s:[",
              (const char *[]){"images", "categories", "annotations"}[which], gap(s));
    for (int i = 0, turn = roll(s, count); i < count; i++) {
        int k = (i + turn) % count;
        dc_append(text, TEXT_SIZE, "%s%s", i ? "," : "", gap(s));
        if (which == 0)
            dc_append(text, TEXT_SIZE, "{\"id\":%d,\"file_name\":\"%s%d.jpg\"}", i,
                      PICK(s, "", "JPEGImages/", "C:\\\\old\\\\"), i);
        if (which == 1)
            dc_append(text, TEXT_SIZE, "{\"name\":\"%s\",\"id\":%d}", classes[k].json,
                      first_id + 7 * k);
        if (which == 2) put_annotation(s, text, &s->boxes[i], first_id);
    }
    dc_append(text, TEXT_SIZE, "]");
}

static const char *write_coco(scene *s) {
    char text[TEXT_SIZE] = "";
    dc_append(text, TEXT_SIZE, "%s",
              PICK(s, "{", "\xEF\xBB\xBF{", "\n{\"info\":{\"images\":\"]}\"},"));
    for (int i = 0, first = roll(s, 3), first_id = roll(s, 2); i < 3; i++) {
        put_array(s, text, (first + i) % 3, first_id);
        dc_append(text, TEXT_SIZE, "%s", i < 2 ? "," : "}");
    }
    return write_text(test_path("labels.json"), text, strlen(text));
}

static void write_images(void) {
    char name[32];
    for (int i = 0; i < IMAGES; i++) {
        snprintf(name, sizeof name, "JPEGImages/%d.jpg", i);
        sample_jpeg(name, SIDE, SIDE);
    }
}

static dc_dataset *expect_scene(const char *source, const scene *s) {
    dc_dataset *set = sample_try(source, &(dc_dataset_options){.images = test_path(".")});
    ck_assert_msg(set, "seed %d: %s", (int)s->key, dc_error(test_ctx()));
    const char *found = sample_describe(set), *expected = describe(s);
    ck_assert_msg(strcmp(found, expected) == 0, "seed %d, %s: %s is not %s", (int)s->key, source,
                  found, expected);
    return set;
}

START_TEST(every_spelling_of_a_set_gives_its_boxes) {
    for (int seed = 0; seed < SEEDS; seed++) {
        scene s = make_scene(seed);
        expect_scene(write_coco(&s), &s);
        const dc_dataset *voc = expect_scene(write_voc(&s), &s);
        if (seed % 10) continue;
        dc_dataset_write_coco(test_ctx(), voc, test_path("converted.json"));
        expect_scene(test_path("converted.json"), &s);
    }
}
END_TEST

/* Changes, drops or repeats a few bytes. */
static void damage(scene *s, const char *path) {
    size_t size;
    char *old = dc_file_read(test_ctx(), path, TEXT_SIZE, &size), text[2 * TEXT_SIZE];
    ck_assert_ptr_nonnull(old);
    size_t at = roll(s, (int)size), kind = roll(s, 4), length = 1 + roll(s, 20);
    size_t resume = kind == 0   ? DC_MIN(at + length, size)
                    : kind == 1 ? at - DC_MIN(at, length)
                                : at;
    memcpy(text, old, at);
    memcpy(text + at, old + resume, size - resume);
    if (kind >= 2) text[at] = "0189-.e,\"<>[{ \xFF"[roll(s, 16)];
    write_text(path, text, at + size - resume);
    free(old);
}

static void expect_sound(const dc_dataset *set) {
    int objects = 0;
    for (int i = 0; i < set->image_count; i++) {
        ck_assert_int_eq(set->images[i].first_object, objects);
        ck_assert_int_eq(dc_dataset_find_image(set, set->images[i].id), i);
        objects += set->images[i].object_count;
    }
    ck_assert_int_eq(objects, set->object_count);
    ck_assert_int_ge(set->source_boxes, objects);
    for (const dc_object *o = set->objects; o < set->objects + objects; o++)
        ck_assert(isfinite(o->x + o->y + o->w + o->h) && o->label >= 0 &&
                  o->label < set->class_count);
}

static bool can_train_on(const char *source) {
    dc_dataset *set = sample_try(source, NULL);
    dc_selection selection = {0};
    bool can = set && dc_dataset_check_images(test_ctx(), set) == DC_OK &&
               dc_dataset_select_training(test_ctx(), set, false, &selection) == DC_OK;
    if (can) expect_sound(set);
    if (!can) test_expect_error("/scratch/"); /* it names a file */
    free(selection.indices);
    return can;
}

static size_t count_errors(const char *source) {
    dc_splits splits = {.split[DC_TRAIN_SPLIT].labels = source};
    dc_audit audit = {.splits = &splits, .view.transform = {.long_side = SIDE, .short_side = SIDE}};
    if (dc_splits_open(test_ctx(), &splits, (dc_dataset_options){0}, true) == DC_OK)
        dc_audit_run(test_ctx(), &audit);
    dc_splits_release(&splits);
    test_expect_ok();
    return audit.errors;
}

START_TEST(the_check_finds_an_error_just_when_training_would_stop) {
    write_images();
    int stopped = 0;
    for (int seed = 0; seed < 3 * SEEDS; seed++) {
        scene s = make_scene(seed);
        const char *source = seed % 3 ? write_voc(&s) : write_coco(&s);
        damage(&s, seed % 3 == 1 ? test_path("Annotations/0.xml") : source);
        bool trains = can_train_on(source);
        ck_assert_msg(trains == (count_errors(source) == 0), "seed %d", seed);
        stopped += !trains;
    }
    ck_assert(stopped > SEEDS / 4 && 3 * SEEDS - stopped > SEEDS / 4); /* both were tried */
}
END_TEST

START_TEST(a_holdout_leaves_every_class_to_train_on) {
    write_images();
    for (int seed = 0; seed < SEEDS; seed++) {
        scene s = make_scene(seed);
        const dc_dataset *set = sample_open(write_voc(&s), NULL);
        bool *held = test_defer(free, dc_hold_out(test_ctx(), set, seed));
        ck_assert_msg(held, "seed %d: %s", seed, dc_error(test_ctx()));
        int count = 0, classes_in_all = 0, classes_left = 0;
        for (int i = 0; i < IMAGES; i++) count += held[i];
        for (const box *b = s.boxes; b < s.boxes + s.count; b++) {
            classes_in_all |= 1 << b->label;
            classes_left |= !held[b->image] << b->label;
        }
        ck_assert_msg(count == 1 && classes_left == classes_in_all, "seed %d", seed);
    }
}
END_TEST

TEST_SUITE(properties, every_spelling_of_a_set_gives_its_boxes,
           the_check_finds_an_error_just_when_training_would_stop,
           a_holdout_leaves_every_class_to_train_on)
