/* YOLO's text: a file for each image, with a class's number and fractions of the image on each
 * line. The images come from a folder, a list, or a split of a data.yaml or an obj.data. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/pairs.h"
#include "data/formats/shapes.h"
#include "data/formats/split_list.h"
#include "data/formats/yolo_data.h"

enum { MAX_TEXT_BYTES = 64 << 20, BOX_VALUES = 5 };

typedef struct {
    dc_draft *draft;
    dc_yolo_data data;
    int *label_of;  /* [DC_MAX_CLASSES]: for a class's number, its label plus 1; or 0 */
    double *values; /* of the current line */
    size_t value_capacity;
    const char **images; /* the paths of those that lists and splits have named */
    size_t image_count, image_capacity;
    dc_memo texts; /* an image's path gives that of its text, if a list leads there and not to it */
} yolo_reader;

static bool are_numbers(const char *const *names, int count) {
    for (int k = 0; k < count; k++)
        if (names[k][strspn(names[k], "0123456789")]) return false;
    return true;
}

/* Without a file of names, a config's classes go by their order, unless they are the numbers. */
static bool declare_classes(yolo_reader *reader) {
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

static int label_for(yolo_reader *reader, const char *path, int line, double value) {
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
static size_t read_values(yolo_reader *reader, const char *path, int line, char *text) {
    dc_ctx *ctx = reader->draft->ctx;
    size_t count = 0;
    for (char *word; text && dc_ok(ctx);) {
        if (!*(word = strsep(&text, " \t")) ||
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
static size_t count_used(yolo_reader *reader, const char *path, int line, size_t count) {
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

static void read_line(yolo_reader *reader, dc_shapes *shapes, int line, char *text) {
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

static void read_objects(yolo_reader *reader, int image, const char *path) {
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

/* `labels` is NULL for an image that has no file. */
static void add_image(yolo_reader *reader, const char *name, const char *labels) {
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
static void sort_classes(yolo_reader *reader) {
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

static void finish(yolo_reader *reader) {
    sort_classes(reader);
    dc_draft_index_classes(reader->draft);
    dc_draft_name_images(reader->draft);
    free(reader->values);
    free(reader->images);
    dc_memo_release(&reader->texts);
}

/* A folder of labels. */

static void find_folder_names(yolo_reader *reader, const dc_pairs *pairs) {
    dc_draft *draft = reader->draft;
    dc_memo seen = {0};
    dc_yolo_find_names(draft->ctx, &draft->scratch, pairs->folder, &reader->data);
    for (int i = 0; i < pairs->count && dc_ok(draft->ctx); i++) {
        const char *path = pairs->items[i].labels;
        size_t length = (size_t)(dc_base_name(path) - path);
        if (!strchr(pairs->items[i].stem, '/') || dc_memo_find(&seen, path, length)) continue;
        dc_memo_add(draft->ctx, &seen, path, length, "", 1, NULL);
        const char *folder = dc_parent_folder(draft->ctx, &draft->scratch, path);
        if (folder) dc_yolo_add_names(draft->ctx, &draft->scratch, folder, &reader->data);
    }
    dc_memo_release(&seen);
}

/* The split that a folder is named for, as labels/val and val/labels are. */
static dc_split_role role_of_folder(const char *folder) {
    const char *name = dc_base_name(folder), *start = name;
    if (start > folder && (dc_is_labels_folder(name) || dc_is_images_folder(name)))
        for (start--; start > folder && start[-1] != '/';) start--;
    return dc_role_of_path(start);
}

static void add_pairs(yolo_reader *reader, const dc_pairs *pairs) {
    dc_draft *draft = reader->draft;
    const char *images = draft->set->images_folder;
    dc_pairs_report_strays(draft, pairs);
    for (int i = 0; i < pairs->count && dc_ok(draft->ctx); i++)
        if (pairs->items[i].image) add_image(reader, pairs->items[i].image, pairs->items[i].labels);
    /* Where splits share a folder of images, the rest may be another's. */
    if (role_of_folder(pairs->folder) != role_of_folder(images) &&
        !dc_is_same_file(pairs->folder, images)) {
        dc_pairs_report_bare(draft, pairs);
        return;
    }
    for (int i = 0; i < pairs->images.count && dc_ok(draft->ctx); i++)
        if (dc_pairs_is_bare(pairs, i)) add_image(reader, pairs->images.names[i], NULL);
}

static void read_folder(dc_draft *draft) {
    yolo_reader reader = {.draft = draft};
    dc_pairs pairs;
    if (dc_pairs_find(draft, &dc_yolo_format, &pairs)) find_folder_names(&reader, &pairs);
    if (declare_classes(&reader)) add_pairs(&reader, &pairs);
    dc_pairs_release(&pairs);
    finish(&reader);
}

/* Images that lists and splits name. */

/* The path with "labels" for the last folder named for images; false if it has no such folder. */
static bool mirror(const char *path, int length, char mirrored[DC_PATH_SIZE]) {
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

static bool find_text(const char *folder, const char *image, char path[DC_PATH_SIZE]) {
    const char *name = dc_base_name(image), *dot = strrchr(name, '.');
    int whole = (int)strlen(name), stem = dot ? (int)(dot - name) : whole;
    for (int i = 0; i < 3; i++)
        if (snprintf(path, DC_PATH_SIZE, "%s/%.*s%s", folder, i == 2 ? whole : stem, name,
                     i == 1 ? ".TXT" : ".txt") < DC_PATH_SIZE &&
            dc_is_file(path))
            return true;
    return false;
}

/* Where the labels of the images in one folder may be. */
typedef struct {
    char images[DC_PATH_SIZE], mirrored[DC_PATH_SIZE];
    bool has_mirror;
} label_places;

static bool find_labels(const yolo_reader *reader, label_places *places, const char *image,
                        char path[DC_PATH_SIZE]) {
    const char *const *listed = dc_memo_find(&reader->texts, image, strlen(image));
    int length = DC_MAX((int)(dc_base_name(image) - image) - 1, 0);
    if ((int)strlen(places->images) != length || strncmp(places->images, image, length) != 0) {
        snprintf(places->images, DC_PATH_SIZE, "%.*s", length, image);
        places->has_mirror = mirror(image, length, places->mirrored);
    }
    return (places->has_mirror && find_text(places->mirrored, image, path)) ||
           find_text(places->images, image, path) ||
           (listed && snprintf(path, DC_PATH_SIZE, "%s", *listed) < DC_PATH_SIZE);
}

static void name_image(yolo_reader *reader, const char *folder, const char *name) {
    dc_draft *draft = reader->draft;
    if (*name == '/') folder = "";
    const char *path =
        dc_pool_format(draft->ctx, &draft->scratch, "%s%s%s", folder, *folder ? "/" : "", name);
    if (path && dc_grow(draft->ctx, &reader->images, &reader->image_capacity,
                        reader->image_count + 1, sizeof path))
        reader->images[reader->image_count++] = path;
}

static void name_folder(yolo_reader *reader, const char *folder) {
    dc_listing images = {0};
    dc_listing_read(reader->draft->ctx, &images, folder, DC_FILE_IMAGE, DC_ANY_DEPTH);
    for (int i = 0; i < images.count; i++) name_image(reader, folder, images.names[i]);
    dc_listing_release(&images);
}

/* Finds the folder and the end of the line that make an image's path. The line's first folders may
 * be darknet's "data", or another machine's. */
static const char *find_listed(const char *const *folders, int count, const char **line) {
    char path[DC_PATH_SIZE];
    if (**line == '/' && dc_is_file(*line)) return "";
    for (const char *end = *line; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL) {
        for (int i = 0; i < count && *end != '/' && !dc_starts_with(end, "./"); i++) {
            if (!folders[i] ||
                snprintf(path, sizeof path, "%s/%s", folders[i], end) >= DC_PATH_SIZE ||
                !dc_is_file(path))
                continue;
            *line = end;
            return folders[i];
        }
    }
    return NULL;
}

/* CVAT can export without the images. A line then leads to the text, and the last image that was
 * named is in a folder that the user gave. */
static void find_listed_text(yolo_reader *reader, const char *const *folders, const char *line) {
    dc_draft *draft = reader->draft;
    char name[DC_PATH_SIZE];
    snprintf(name, sizeof name, "%.*s.txt", (int)(strrchr(line, '.') - line), line);
    const char *end = name, *folder = find_listed(folders, 2, &end);
    if (!folder || !dc_ok(draft->ctx)) return;
    const char *image = reader->images[reader->image_count - 1];
    const char *text =
        dc_pool_format(draft->ctx, &draft->scratch, "%s%s%s", folder, *folder ? "/" : "", end);
    if (text)
        dc_memo_add(draft->ctx, &reader->texts, image, strlen(image), &text, sizeof text, NULL);
}

static void name_listed(yolo_reader *reader, const char *path, char *text) {
    dc_draft *draft = reader->draft;
    dc_ctx *ctx = draft->ctx;
    const char *own = dc_parent_folder(ctx, &draft->scratch, path);
    if (!own) return;
    const char *folders[] = {own, reader->data.folder, draft->options->images,
                             dc_find_folder(ctx, &draft->scratch, own, "images"),
                             dc_parent_folder(ctx, &draft->scratch, own)};
    dc_split_list lines = {.rest = text};
    for (char *line; dc_ok(ctx) && (line = dc_split_list_next(&lines));) {
        size_t length = strlen(line);
        if (length > 2 && *line == '"' && line[length - 1] == '"') line++ [length - 1] = '\0';
        while (dc_starts_with(line, "./")) line += 2;
        if (*line == '#') continue;
        if (dc_file_kind_of(line) != DC_FILE_IMAGE || length >= DC_PATH_SIZE)
            dc_fail(ctx, DC_ERR_DATA, "%s:%d: expected the path of an image, not \"%.200s\"", path,
                    lines.line, line);
        if (dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, path)) continue;
        /* The folder above is tried last, since it may hold another data set. */
        const char *name = line, *folder = find_listed(folders, DC_COUNT(folders) - 1, &name);
        if (!folder) folder = find_listed(folders + DC_COUNT(folders) - 1, 1, &name);
        if (!folder) {
            dc_fail(ctx, DC_ERR_IO, "%s:%d: cannot find the image %.200s", path, lines.line, line);
            dc_draft_lose_image(draft, line);
            continue;
        }
        size_t cut = (size_t)(name - line);
        if (cut && !(cut == strlen("data/") && dc_starts_with(line, "data/")))
            dc_found(&draft->findings, DC_FOUND_MOVED_PATH, path, "%s as %s/%s", line, folder,
                     name);
        name_image(reader, folder, name);
        if (folder == draft->options->images) find_listed_text(reader, folders, line);
    }
}

/* Returns the length of the folder that the images' paths share, with its slash. */
static size_t settle_images_folder(yolo_reader *reader, const char *only) {
    dc_draft *draft = reader->draft;
    dc_ctx *ctx = draft->ctx;
    const char *shared = only ? only : dc_parent_folder(ctx, &draft->scratch, reader->images[0]);
    for (size_t i = 1; i < reader->image_count && shared && !only; i++)
        shared = dc_shared_folder(ctx, &draft->scratch, shared, reader->images[i]);
    if (!shared) return 0;
    size_t length = *shared ? strlen(shared) + 1 : 0;
    const char *given = draft->options->images;
    if (!given || !dc_has_image(given, reader->images[0] + length))
        dc_draft_set_images_folder(draft, *shared ? shared : ".");
    if (given && dc_ok(ctx) && strcmp(given, draft->set->images_folder) != 0)
        dc_found(&draft->findings, DC_FOUND_OTHER_FOLDER, given, "%s is used, not %s",
                 draft->set->images_folder, given);
    return length;
}

static void claim(yolo_reader *reader, dc_memo *claims, const char *labels, const char *image) {
    dc_ctx *ctx = reader->draft->ctx;
    const char *const *rival = dc_memo_find(claims, labels, strlen(labels));
    if (!rival)
        dc_memo_add(ctx, claims, labels, strlen(labels), &image, sizeof image, NULL);
    else if (strcmp(*rival, image) == 0)
        dc_fail(ctx, DC_ERR_DATA, "%s: the image %s is given twice", reader->draft->set->source,
                image);
    else
        dc_fail(ctx, DC_ERR_DATA, "%s: both %s and %s could be its image; remove one", labels,
                *rival, image);
}

/* `only` is the one folder that they came from, or NULL. */
static void add_named_images(yolo_reader *reader, const char *only) {
    dc_draft *draft = reader->draft;
    dc_ctx *ctx = draft->ctx;
    if (!reader->image_count || !dc_ok(ctx)) return;
    size_t shared = settle_images_folder(reader, only);
    label_places places = {0};
    char path[DC_PATH_SIZE];
    for (size_t i = 0; i < reader->image_count && !reader->data.classes.file; i++) {
        if (!find_labels(reader, &places, reader->images[i], path)) continue;
        dc_yolo_find_names(ctx, &draft->scratch, dc_parent_folder(ctx, &draft->scratch, path),
                           &reader->data);
        break;
    }
    if (!declare_classes(reader)) return;
    dc_memo claims = {0};
    for (size_t i = 0; i < reader->image_count && dc_ok(ctx); i++) {
        const char *image = reader->images[i];
        bool has_labels = find_labels(reader, &places, image, path);
        if (has_labels) claim(reader, &claims, path, image);
        if (!has_labels || !dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, path))
            add_image(reader, image + shared, has_labels ? path : NULL);
    }
    dc_memo_release(&claims);
}

static void read_list(dc_draft *draft, char *text, size_t size) {
    (void)size;
    yolo_reader reader = {.draft = draft};
    const char *folder = dc_parent_folder(draft->ctx, &draft->scratch, draft->path);
    if (folder) dc_yolo_add_names(draft->ctx, &draft->scratch, folder, &reader.data);
    name_listed(&reader, draft->path, text);
    add_named_images(&reader, NULL);
    finish(&reader);
}

bool dc_has_yolo_labels(dc_ctx *ctx, const char *images) {
    char labels[DC_PATH_SIZE];
    return dc_ok(ctx) && mirror(images, (int)strlen(images), labels) &&
           dc_holds(images, DC_FILE_IMAGE) && !dc_holds(labels, DC_FILE_XML);
}

bool dc_read_yolo_images(dc_draft *draft) {
    char labels[DC_PATH_SIZE];
    if (!dc_has_yolo_labels(draft->ctx, draft->path)) return false;
    mirror(draft->path, (int)strlen(draft->path), labels);
    if (!draft->set->images_folder) dc_draft_set_images_folder(draft, draft->path);
    draft->path = dc_pool_format(draft->ctx, &draft->scratch, "%s", labels);
    if (draft->path) read_folder(draft);
    return true;
}

/* A data.yaml or an obj.data. */

static bool repeats_split(const dc_yolo_data *data, dc_split_role role, dc_split_role earlier) {
    bool same = data->splits[role].count == data->splits[earlier].count;
    for (int i = 0; same && i < data->splits[role].count; i++)
        same = strcmp(data->splits[role].paths[i], data->splits[earlier].paths[i]) == 0;
    return same;
}

/* Why the split is none to use, to follow "since"; or NULL. */
static const char *drawback_of(dc_ctx *ctx, dc_pool *pool, const dc_yolo_data *data,
                               dc_split_role role) {
    for (dc_split_role earlier = 0; earlier < role; earlier++)
        if (repeats_split(data, role, earlier))
            return dc_pool_format(ctx, pool, "it has the images of %s", dc_split_names[earlier]);
    bool is_moved;
    for (int i = 0; i < data->splits[role].count; i++)
        if (dc_yolo_data_find(ctx, pool, data, data->splits[role].paths[i], &is_moved)) return NULL;
    return dc_pool_format(ctx, pool, "%.200s cannot be found", data->splits[role].paths[0]);
}

static void list_parts(dc_look *look, const char *path, const char *text) {
    dc_yolo_data data;
    if (dc_yolo_data_read(look->ctx, look->pool, path, text, &data) != DC_OK) return;
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (data.splits[role].count)
            dc_look_add(look, dc_is_yaml(path) ? &dc_yolo_yaml_format : &dc_darknet_format, path,
                        dc_split_names[role], drawback_of(look->ctx, look->pool, &data, role));
}

/* DC_UNNAMED_SPLIT after an error. */
static dc_split_role choose_split(dc_draft *draft, const dc_yolo_data *data) {
    dc_split_role chosen = DC_UNNAMED_SPLIT, first = DC_UNNAMED_SPLIT;
    char names[64] = "";
    int usable = 0;
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        if (!data->splits[role].count) continue;
        dc_append(names, sizeof names, "%s#%s", *names ? ", " : "", dc_split_names[role]);
        first = DC_MIN(first, role);
        if (draft->part ? dc_role_of_path(draft->part) == role
                        : !drawback_of(draft->ctx, &draft->scratch, data, role) && !usable++)
            chosen = role;
    }
    if (!draft->part && !usable) chosen = first; /* the reader tells what is missing */
    if (!*names)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: it names no images under train, val or test",
                draft->path);
    else if (chosen == DC_UNNAMED_SPLIT || usable > 1)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: name one of its splits (%s), as in %s#%s",
                draft->set->source, names, draft->path, dc_split_names[first]);
    return dc_ok(draft->ctx) ? chosen : DC_UNNAMED_SPLIT;
}

static void read_description(dc_draft *draft, char *text, size_t size) {
    dc_ctx *ctx = draft->ctx;
    yolo_reader reader = {.draft = draft};
    if (dc_yolo_data_read(ctx, &draft->scratch, draft->path, text, &reader.data) != DC_OK) return;
    dc_split_role role = choose_split(draft, &reader.data);
    const char *only = NULL;
    for (int i = 0; role != DC_UNNAMED_SPLIT && i < reader.data.splits[role].count; i++) {
        bool is_moved;
        const char *written = reader.data.splits[role].paths[i];
        const char *path =
            dc_yolo_data_find(ctx, &draft->scratch, &reader.data, written, &is_moved);
        if (!path) {
            dc_fail(ctx, DC_ERR_DATA, "%s: cannot find %.200s, the images of %s", draft->path,
                    written, dc_split_names[role]);
            break;
        }
        if (is_moved)
            dc_found(&draft->findings, DC_FOUND_MOVED_PATH, draft->path, "%s as %s", written, path);
        char *list = dc_is_file(path) ? dc_text_read(ctx, path, DC_MAX_SOURCE_BYTES, &size) : NULL;
        if (list) {
            name_listed(&reader, path, list);
        } else { /* for train: "train", people mean train/images */
            const char *inner = dc_find_folder(ctx, &draft->scratch, path, "images");
            if (inner && !dc_holds(path, DC_FILE_IMAGE)) path = inner;
            name_folder(&reader, path);
        }
        if (!list && reader.data.splits[role].count == 1) only = path;
        free(list);
    }
    add_named_images(&reader, only);
    finish(&reader);
}

/* The first line that is neither blank nor a comment. */
static const char *first_line(const char *text) {
    for (text += strspn(text, DC_SPACES); *text == '#'; text += strspn(text, DC_SPACES))
        text += strcspn(text, "\r\n");
    return text;
}

static bool is_yolo_text(const char *path, const char *text) {
    const char *line = first_line(text);
    size_t length = strcspn(line, "\r\n"), words = 0;
    for (size_t i = 0; i < length; i++)
        words += !strchr(" \t", line[i]) && (!i || strchr(" \t", line[i - 1]));
    return dc_has_extension(path, ".txt") && words >= BOX_VALUES &&
           strspn(line, "0123456789.,eE+- \t") == length;
}

/* VOC's lists may name images too, and have their XML nearby. */
static bool is_yolo_list(const char *path, const char *text) {
    char name[DC_PATH_SIZE];
    const char *line = first_line(text);
    line += *line == '"';
    snprintf(name, sizeof name, "%.*s", (int)strcspn(line, "\r\n\""), line);
    if (!dc_has_extension(path, ".txt") || dc_file_kind_of(dc_text_trim(name)) != DC_FILE_IMAGE)
        return false;
    dc_ctx *quiet = dc_ctx_new();
    dc_pool pool = {0};
    const char *xml = quiet ? dc_find_listed_xml(quiet, &pool, path) : NULL;
    bool is_vocs =
        xml && (dc_holds(xml, DC_FILE_XML) ||
                !dc_find_folder(quiet, &pool, dc_parent_folder(quiet, &pool, path), "labels"));
    dc_pool_release(&pool);
    dc_ctx_free(quiet);
    return !is_vocs;
}

static bool is_data_yaml(const char *path, const char *text) {
    return dc_is_yaml(path) && (dc_has_key(text, "names") || dc_has_key(text, "nc")) &&
           (dc_has_key(text, "train") || dc_has_key(text, "val") || dc_has_key(text, "test"));
}

static bool is_obj_data(const char *path, const char *text) {
    return dc_has_extension(path, ".data") && dc_has_key(text, "classes") &&
           (dc_has_key(text, "train") || dc_has_key(text, "valid") || dc_has_key(text, "test"));
}

const dc_format dc_yolo_format = {"YOLO text", .recognises = is_yolo_text, .extension = ".txt",
                                  .read_folder = read_folder};
const dc_format dc_yolo_list_format = {"a YOLO list", .recognises = is_yolo_list,
                                       .read_file = read_list};
const dc_format dc_yolo_yaml_format = {"YOLO's YAML", .recognises = is_data_yaml,
                                       .read_file = read_description, .list_parts = list_parts};
const dc_format dc_darknet_format = {"darknet's .data", .recognises = is_obj_data,
                                     .read_file = read_description, .list_parts = list_parts};
