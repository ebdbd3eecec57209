#include "data/formats/yolo_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/shapes.h"
#include "data/formats/split_list.h"

enum { MAX_TEXT_BYTES = 64 << 20, BOX_VALUES = 5 };

static bool are_numbers(const char *const *names, int count) {
    for (int k = 0; k < count; k++)
        if (names[k][strspn(names[k], "0123456789")]) return false;
    return true;
}

bool dc_yolo_declare_classes(dc_yolo_reader *reader) {
    dc_draft *draft = reader->draft;
    const dc_dataset_options *options = draft->options;
    dc_class_list *list = &reader->data.classes;
    if (!list->file && options->class_names &&
        !are_numbers(options->class_names, options->class_count))
        *list = (dc_class_list){"the config", (const char **)options->class_names,
                                DC_MIN(options->class_count, DC_MAX_CLASSES)};
    reader->label_of = dc_pool_alloc(draft->ctx, &draft->scratch, DC_MAX_CLASSES, sizeof(int));
    for (int k = 0; k < list->count && dc_ok(draft->ctx); k++) {
        if (!list->names[k]) continue;
        dc_draft_add_class(draft, list->names[k], (dc_id){.number = k});
        reader->label_of[k] = draft->set->class_count;
    }
    draft->declares_classes = true;
    return dc_ok(draft->ctx);
}

static int label_for(dc_yolo_reader *reader, const char *path, int line, double value) {
    dc_draft *draft = reader->draft;
    const dc_class_list *list = &reader->data.classes;
    if (!(value >= 0 && value < DC_MAX_CLASSES && value == floor(value))) {
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s:%d: a line must start with its class's number, from 0 to %d, not with %g", path,
                line, DC_MAX_CLASSES - 1, value);
        return -1;
    }
    int number = (int)value, *label = &reader->label_of[number];
    if (!*label && list->file) {
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s:%d: class %d has no name in %s, whose last is class %d; numbers count from 0",
                path, line, number, list->file, list->count - 1);
    } else if (!*label) {
        dc_id id = {.number = number};
        dc_draft_add_class(draft, dc_id_format(id).text, id);
        dc_found(&draft->findings, DC_FOUND_NO_NAMES, path,
                 "class %d goes by its number; put the names in a classes.txt", number);
        *label = draft->set->class_count;
    }
    return *label - 1;
}

/* Returns how many there are. Spaces part them, so a comma can only be a decimal one. */
static size_t read_values(dc_yolo_reader *reader, const char *path, int line, char *text) {
    dc_ctx *ctx = reader->draft->ctx;
    size_t count = 0;
    for (char *word; text && dc_ok(ctx);) {
        if (!*(word = dc_strsep(&text, " \t")) ||
            !dc_grow(ctx, &reader->values, &reader->value_capacity, count + 1, sizeof(double)))
            continue;
        char *comma = strchr(word, ',');
        if (comma && comma[1]) *comma = '.';
        if (dc_text_number(word, &reader->values[count++])) continue;
        if (comma) *comma = ',';
        dc_fail(ctx, DC_ERR_DATA,
                "%s:%d: \"%.80s\" is not a number; a line is a class's number and then fractions "
                "of the image, with spaces between",
                path, line, word);
    }
    return count;
}

/* Returns how many of the values are the class and its shape. */
static size_t count_used(dc_yolo_reader *reader, const char *path, int line, size_t count) {
    dc_draft *draft = reader->draft;
    size_t keypoints = (size_t)reader->data.keypoint_values;
    if (count > BOX_VALUES && (count == BOX_VALUES + 1 || count == BOX_VALUES + keypoints)) {
        const char *what = keypoints ? "keypoints" : "a sixth number, such as a score";
        if (dc_draft_is_first_unread(draft, what))
            dc_found(&draft->findings, DC_FOUND_UNREAD, path, "%s:%d, %s", path, line, what);
        return BOX_VALUES;
    }
    if (count < BOX_VALUES || count % 2 == 0 || (keypoints && count > BOX_VALUES))
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s:%d: %zu numbers after the class are neither a box (4) nor a polygon (6, 8, "
                "...); keypoints need their kpt_shape in data.yaml",
                path, line, count - 1);
    return count;
}

static void read_line(dc_yolo_reader *reader, dc_shapes *shapes, int line, char *text) {
    const double most = 2; /* a box may pass the edge, but not by the whole image */
    dc_draft *draft = reader->draft;
    const dc_dataset_image *image = &draft->set->images[shapes->image];
    const char *path = image->labels;
    size_t count = read_values(reader, path, line, text);
    if (!count) return;
    if (dc_ok(draft->ctx)) count = count_used(reader, path, line, count);
    const double *v = reader->values, w = image->width, h = image->height;
    for (size_t i = 1; i < count && dc_ok(draft->ctx); i++)
        if (fabs(v[i]) > most && isfinite(v[i]))
            dc_fail(draft->ctx, DC_ERR_DATA,
                    "%s:%d: %g is no fraction of the image; divide pixels by its width and height",
                    path, line, v[i]);
    int label = dc_ok(draft->ctx) ? label_for(reader, path, line, v[0]) : -1;
    if (dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, path)) {
        draft->set->source_boxes++;
    } else if (!dc_shapes_begin(shapes, (dc_object){.label = label, .place = line}, NULL)) {
        return;
    } else if (count == BOX_VALUES) {
        dc_shapes_add_box(shapes, (v[1] - v[3] / 2) * w, (v[2] - v[4] / 2) * h, v[3] * w, v[4] * h,
                          0);
    } else {
        dc_shapes_add_polygon(shapes);
        for (size_t i = 1; i < count; i += 2) dc_shapes_add_vertex(shapes, v[i] * w, v[i + 1] * h);
    }
}

static void read_objects(dc_yolo_reader *reader, int image, const char *path) {
    dc_ctx *ctx = reader->draft->ctx;
    size_t size;
    char *text = dc_text_read(ctx, path, MAX_TEXT_BYTES, &size);
    if (text && strlen(text) != size) dc_fail(ctx, DC_ERR_DATA, "%s: this is not text", path);
    dc_shapes shapes = {.draft = reader->draft, .image = image};
    dc_split_list lines = {.rest = text};
    for (char *line; dc_ok(ctx) && (line = dc_split_list_next(&lines));) {
        if (lines.line > 2 * DC_MAX_IMAGE_OBJECTS)
            dc_fail(ctx, DC_ERR_DATA, "%s has more objects than the limit of %d an image", path,
                    DC_MAX_IMAGE_OBJECTS);
        else if (*line != '#')
            read_line(reader, &shapes, lines.line, line);
    }
    dc_shapes_end(&shapes);
    free(text);
}

void dc_yolo_add_image(dc_yolo_reader *reader, const char *name, const char *labels) {
    dc_draft *draft = reader->draft;
    int image = dc_draft_add_labelled(draft, name, 0, 0, labels, NULL);
    if (labels) dc_protect(draft->ctx, labels);
    if (image < 0 || !dc_draft_measure_last(draft)) return;
    char path[DC_PATH_SIZE];
    if (labels)
        read_objects(reader, image, labels);
    else if (dc_path(draft->ctx, path, "%s/%s", draft->set->images_folder, name))
        dc_found(&draft->findings, DC_FOUND_BACKGROUND, path, "%s", name);
    if (labels && dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, labels))
        draft->set->image_count--;
}

/* Classes that go by their numbers came in the order of their first objects. */
static void sort_classes(dc_yolo_reader *reader) {
    dc_draft *draft = reader->draft;
    dc_dataset *set = draft->set;
    int *sorted = dc_pool_alloc(draft->ctx, &draft->scratch, set->class_count, sizeof *sorted);
    const dc_class *old =
        dc_pool_copy(draft->ctx, &draft->scratch, set->classes, set->class_count * sizeof *old);
    if (!dc_ok(draft->ctx) || !reader->label_of) return;
    for (int number = 0, count = 0; number < DC_MAX_CLASSES; number++) {
        int label = reader->label_of[number] - 1;
        if (label >= 0) set->classes[sorted[label] = count++] = old[label];
    }
    for (int i = 0; i < draft->object_count; i++)
        draft->objects[i].object.label = sorted[draft->objects[i].object.label];
}

void dc_yolo_finish(dc_yolo_reader *reader) {
    sort_classes(reader);
    dc_draft_index_classes(reader->draft);
    dc_draft_name_images(reader->draft);
    free(reader->values);
    free(reader->images);
    dc_memo_release(&reader->texts);
}

const char *dc_yolo_first_line(const char *text) {
    for (text += strspn(text, DC_SPACES); *text == '#'; text += strspn(text, DC_SPACES))
        text += strcspn(text, "\r\n");
    return text;
}

bool dc_is_yolo_text(const char *path, const char *text) {
    const char *line = dc_yolo_first_line(text);
    size_t length = strcspn(line, "\r\n"), words = 0;
    for (size_t i = 0; i < length; i++)
        words += !strchr(" \t", line[i]) && (!i || strchr(" \t", line[i - 1]));
    return dc_has_extension(path, ".txt") && words >= BOX_VALUES &&
           strspn(line, "0123456789.,eE+- \t") == length;
}

bool dc_yolo_mirror(const char *path, int length, char mirrored[DC_PATH_SIZE]) {
    char name[DC_PATH_SIZE];
    for (int end = length, start; end > 0; end = start - 1) {
        for (start = end; start > 0 && path[start - 1] != '/';) start--;
        snprintf(name, sizeof name, "%.*s", end - start, path + start);
        if (!dc_is_images_folder(name)) continue;
        int size = snprintf(mirrored, DC_PATH_SIZE, "%.*slabels%.*s", start, path, length - end,
                            path + end);
        if (size < DC_PATH_SIZE && dc_is_folder(mirrored)) return true;
        if (size < DC_PATH_SIZE) mirrored[start] = 'L';
        if (size < DC_PATH_SIZE && dc_is_folder(mirrored)) return true;
    }
    return false;
}
