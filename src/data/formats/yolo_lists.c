/* YOLO's labels for the images that a list names, or a split of a data.yaml or an obj.data. */
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/split_list.h"
#include "data/formats/yolo_text.h"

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

static bool find_labels(const dc_yolo_reader *reader, label_places *places, const char *image,
                        char path[DC_PATH_SIZE]) {
    const char *const *listed = dc_memo_find(&reader->texts, image, strlen(image));
    int length = DC_MAX((int)(dc_base_name(image) - image) - 1, 0);
    if ((int)strlen(places->images) != length || strncmp(places->images, image, length) != 0) {
        snprintf(places->images, DC_PATH_SIZE, "%.*s", length, image);
        places->has_mirror = dc_yolo_mirror(image, length, places->mirrored);
    }
    return (places->has_mirror && find_text(places->mirrored, image, path)) ||
           find_text(places->images, image, path) ||
           (listed && snprintf(path, DC_PATH_SIZE, "%s", *listed) < DC_PATH_SIZE);
}

static void name_image(dc_yolo_reader *reader, const char *folder, const char *name) {
    dc_draft *draft = reader->draft;
    if (dc_is_absolute(name)) folder = "";
    const char *path =
        dc_pool_format(draft->ctx, &draft->scratch, "%s%s%s", folder, *folder ? "/" : "", name);
    if (path && dc_grow(draft->ctx, &reader->images, &reader->image_capacity,
                        reader->image_count + 1, sizeof path))
        reader->images[reader->image_count++] = path;
}

static void name_folder(dc_yolo_reader *reader, const char *folder) {
    dc_listing images = {0};
    dc_listing_read(reader->draft->ctx, &images, folder, DC_FILE_IMAGE, DC_ANY_DEPTH);
    for (int i = 0; i < images.count; i++) name_image(reader, folder, images.names[i]);
    dc_listing_release(&images);
}

/* Finds the folder and the end of the line that make an image's path. The line's first folders may
 * be darknet's "data", or another machine's. */
static const char *find_listed(const char *const *folders, int count, const char **line) {
    char path[DC_PATH_SIZE];
    if (dc_is_absolute(*line) && dc_is_file(*line)) return "";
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
static void find_listed_text(dc_yolo_reader *reader, const char *const *folders, const char *line) {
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

static void name_listed(dc_yolo_reader *reader, const char *path, char *text) {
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
static size_t settle_images_folder(dc_yolo_reader *reader, const char *only) {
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

static void claim(dc_yolo_reader *reader, dc_memo *claims, const char *labels, const char *image) {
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
static void add_named_images(dc_yolo_reader *reader, const char *only) {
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
    if (!dc_yolo_declare_classes(reader)) return;
    dc_memo claims = {0};
    for (size_t i = 0; i < reader->image_count && dc_ok(ctx); i++) {
        const char *image = reader->images[i];
        bool has_labels = find_labels(reader, &places, image, path);
        if (has_labels) claim(reader, &claims, path, image);
        if (!has_labels || !dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, path))
            dc_yolo_add_image(reader, image + shared, has_labels ? path : NULL);
    }
    dc_memo_release(&claims);
}

static void read_list(dc_draft *draft, char *text, size_t size) {
    (void)size;
    dc_yolo_reader reader = {.draft = draft};
    const char *folder = dc_parent_folder(draft->ctx, &draft->scratch, draft->path);
    if (folder) dc_yolo_add_names(draft->ctx, &draft->scratch, folder, &reader.data);
    name_listed(&reader, draft->path, text);
    add_named_images(&reader, NULL);
    dc_yolo_finish(&reader);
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
    dc_yolo_reader reader = {.draft = draft};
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
    dc_yolo_finish(&reader);
}

/* VOC's lists may name images too, and have their XML nearby. */
static bool is_yolo_list(const char *path, const char *text) {
    char name[DC_PATH_SIZE];
    const char *line = dc_yolo_first_line(text);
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

const dc_format dc_yolo_list_format = {"a YOLO list", .recognises = is_yolo_list,
                                       .read_file = read_list};
const dc_format dc_yolo_yaml_format = {"YOLO's YAML", .recognises = is_data_yaml,
                                       .read_file = read_description, .list_parts = list_parts};
const dc_format dc_darknet_format = {"darknet's .data", .recognises = is_obj_data,
                                     .read_file = read_description, .list_parts = list_parts};
