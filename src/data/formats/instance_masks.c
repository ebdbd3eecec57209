/* A PNG for each image, in which each object has a value of its own: PennFudan's masks, and VOC's
 * SegmentationObject without its XML. */
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/pairs.h"
#include "data/formats/split_list.h"
#include "data/formats/voc.h"
#include "data/formats/yolo_data.h"
#include "data/masks/label_map.h"

enum { MAX_MAP_CLASSES = 256 };

typedef struct {
    dc_draft *draft;
    const char *class_maps; /* the folder SegmentationClass, or NULL */
    const char *names_file;
    const char *names[MAX_MAP_CLASSES];
    uint32_t colours[MAX_MAP_CLASSES];
    int name_count;
    const char *only_class; /* without class maps */
} mask_reader;

static bool names_masks(const char *name, size_t length) {
    static const char *const ends[] = {"mask", "masks", "instances", "SegmentationObject"};
    for (int i = 0; i < DC_COUNT(ends); i++)
        if (length >= strlen(ends[i]) &&
            dc_strncasecmp(name + length - strlen(ends[i]), ends[i], strlen(ends[i])) == 0)
            return true;
    return false;
}

/* The length of the path up to the end of the folder named for masks, which is this folder or, for
 * masks/train, the one above; or 0. */
static size_t masks_end(const char *folder) {
    const char *name = dc_base_name(folder);
    if (names_masks(name, strlen(name))) return strlen(folder);
    size_t above = name > folder ? (size_t)(name - folder) - 1 : 0;
    return dc_role_of_path(name) != DC_UNNAMED_SPLIT && names_masks(folder, above) ? above : 0;
}

static bool recognises(const char *path, const char *text) {
    (void)text;
    char folder[DC_PATH_SIZE];
    snprintf(folder, sizeof folder, "%.*s", DC_MAX((int)(dc_base_name(path) - path) - 1, 0), path);
    return dc_has_extension(path, ".png") && masks_end(folder);
}

static bool may_hold_images(const dc_folder_entry *entry) {
    return entry->kind != DC_IS_FILE && entry->name[0] != '.' &&
           !dc_names_derived_images(entry->name) && !names_masks(entry->name, strlen(entry->name));
}

/* The folder beside the masks' own, or else above it, that has the most of the probes. */
static const char *find_images(dc_findings *f, dc_pool *pool, const char *folder,
                               const dc_probes *probes) {
    size_t end = masks_end(folder) ? masks_end(folder) : strlen(folder);
    const char *own = dc_pool_format(f->ctx, pool, "%.*s", (int)end, folder);
    const char *parent = own ? dc_parent_folder(f->ctx, pool, own) : NULL, *best = parent;
    dc_pool names = {0};
    dc_folder_entry *entries;
    int count = 0, most = 0;
    if (parent) dc_folder_list(f->ctx, &names, parent, &entries, &count);
    for (int i = 0; i < count; i++) {
        if (!may_hold_images(&entries[i])) continue;
        const char *name = entries[i].name;
        const char *path = dc_pool_format(f->ctx, pool, "%s/%s%s", parent, name, folder + end);
        int found = 0;
        for (int j = 0; path && j < probes->count; j++)
            found += dc_has_image(path, probes->names[j]);
        bool wins = found > most || (found && found == most && dc_is_images_folder(name));
        if (found && found == most)
            dc_found(f, DC_FOUND_OTHER_FOLDER, wins ? best : path, "%s is used, not %s",
                     wins ? path : best, wins ? best : path);
        if (wins) best = path;
        most = DC_MAX(most, found);
    }
    dc_pool_release(&names);
    return best ? best : ".";
}

/* CVAT's labelmap.txt has "name:r,g,b::" on each line, and LabelMe's class_names.txt a name. */
static void read_names(mask_reader *reader, const char *root) {
    dc_ctx *ctx = reader->draft->ctx;
    dc_pool *pool = &reader->draft->scratch;
    const char *path = dc_pool_format(ctx, pool, "%s/labelmap.txt", root);
    bool has_colours = path && dc_is_file(path);
    if (!has_colours) path = dc_pool_format(ctx, pool, "%s/class_names.txt", root);
    for (int k = 0; k < MAX_MAP_CLASSES; k++) reader->colours[k] = dc_voc_colour(k);
    size_t size;
    char *text =
        path && dc_is_file(path) ? dc_text_read(ctx, path, DC_MAX_DESCRIPTION_BYTES, &size) : NULL;
    dc_split_list lines = {.rest = text};
    for (char *line; dc_ok(ctx) && (line = dc_split_list_next(&lines));) {
        if (*line == '#') continue;
        if (reader->name_count == MAX_MAP_CLASSES) {
            dc_fail(ctx, DC_ERR_DATA, "%s: there are more classes than the limit of 256", path);
            break;
        }
        reader->names[reader->name_count] =
            dc_pool_format(ctx, pool, "%s", dc_strsep(&line, has_colours ? ":" : ""));
        uint32_t colour = 0;
        int channels = 0;
        for (; line && channels < 3 && *line && *line != ':'; channels++, line += *line == ',')
            colour = colour << 8 | (uint8_t)strtol(line, &line, 10);
        if (channels == 3) reader->colours[reader->name_count] = colour;
        reader->name_count++;
    }
    reader->names_file = text ? path : NULL;
    free(text);
}

static const char *name_of_value(mask_reader *reader, const dc_label_map *map, uint32_t value,
                                 const char *path) {
    dc_draft *draft = reader->draft;
    int number = map->is_colour ? 0 : (int)value;
    while (map->is_colour && number < MAX_MAP_CLASSES && reader->colours[number] != value) number++;
    if (reader->names_file && number < reader->name_count) return reader->names[number];
    const char *name = reader->names_file ? NULL : dc_voc_class_name(number - 1);
    if (name && dc_draft_is_first_unread(draft, "the names of class maps"))
        dc_found(&draft->findings, DC_FOUND_NO_NAMES, path,
                 "the values in %s are taken as VOC's twenty; name them in a class_names.txt",
                 reader->class_maps);
    if (!name)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s: the %s 0x%X has no name in %s", path,
                map->is_colour ? "colour" : "value", value,
                reader->names_file ? reader->names_file : "a class_names.txt or a labelmap.txt");
    return name;
}

/* The class that most of the instance's pixels have; or NULL with an error. */
static const char *class_of(mask_reader *reader, const dc_mask *instance,
                            const dc_label_map *classes, const char *path) {
    const dc_region *best = NULL;
    int64_t most = 0;
    for (int k = 0; k < classes->count; k++) {
        int64_t shared = dc_mask_shared_area(instance, &classes->regions[k].mask);
        if (shared > most) best = &classes->regions[k];
        most = DC_MAX(most, shared);
    }
    if (best) return name_of_value(reader, classes, best->value, path);
    dc_fail(reader->draft->ctx, DC_ERR_DATA, "%s: it has only background where an object is", path);
    return NULL;
}

static void add_instance(dc_draft *draft, int image, const dc_region *region, const char *name) {
    dc_mask_extent e = dc_mask_extent_of(&region->mask);
    dc_object object = {e.left,
                        e.top,
                        e.right - e.left,
                        e.bottom - e.top,
                        .area = (double)dc_mask_area(&region->mask),
                        .label = dc_draft_label(draft, name),
                        .place = (int)region->value,
                        .mask = dc_draft_keep_mask(draft, &region->mask)};
    draft->set->source_boxes++;
    dc_draft_add_object(draft, (dc_draft_object){object, .image = image});
}

static void read_image(mask_reader *reader, const dc_pair *pair) {
    dc_draft *draft = reader->draft;
    dc_ctx *ctx = draft->ctx;
    dc_label_map map = {0}, classes = {0};
    char path[DC_PATH_SIZE] = "";
    if (dc_label_map_read(ctx, pair->labels, &map) == DC_OK && reader->class_maps &&
        dc_path(ctx, path, "%s/%s.png", reader->class_maps, pair->stem) &&
        dc_label_map_read(ctx, path, &classes) == DC_OK &&
        (classes.width != map.width || classes.height != map.height ||
         classes.count > MAX_MAP_CLASSES))
        dc_fail(ctx, DC_ERR_DATA, "%s: it must have the size of %s, and at most 256 classes", path,
                pair->labels);
    int image = dc_ok(ctx) ? dc_draft_add_labelled(draft, pair->image, map.width, map.height,
                                                   pair->labels, "values")
                           : -1;
    for (int i = 0; i < map.count && dc_ok(ctx); i++) {
        const char *name = reader->class_maps
                               ? class_of(reader, &map.regions[i].mask, &classes, path)
                               : reader->only_class;
        if (name) add_instance(draft, image, &map.regions[i], name);
        draft->set->source_boxes += dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, path);
    }
    dc_label_map_release(&map);
    dc_label_map_release(&classes);
    dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, pair->labels);
}

/* With several names, the values may be classes, which tell no two objects apart. */
static void find_classes(mask_reader *reader, const char *folder) {
    dc_draft *draft = reader->draft;
    const char *root = dc_parent_folder(draft->ctx, &draft->scratch, folder);
    reader->class_maps = dc_find_folder(draft->ctx, &draft->scratch, root, "SegmentationClass");
    if (reader->class_maps) {
        read_names(reader, root);
        return;
    }
    dc_yolo_data found = {0};
    dc_yolo_find_names(draft->ctx, &draft->scratch, folder, &found);
    if (found.classes.count > 1)
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s: %s names %d classes, but nothing says which each object has; add a "
                "SegmentationClass folder. Masks whose values are classes cannot be used",
                folder, found.classes.file, found.classes.count);
    reader->only_class =
        found.classes.count && dc_ok(draft->ctx) ? found.classes.names[0] : "object";
    if (!found.classes.count)
        dc_found(
            &draft->findings, DC_FOUND_NO_NAMES, folder,
            "each value in a mask is taken as one \"object\"; name the class in a classes.txt");
}

static void read_folder(dc_draft *draft) {
    mask_reader reader = {.draft = draft};
    dc_pairs pairs;
    if (dc_pairs_find(draft, &dc_instance_masks_format, &pairs)) {
        find_classes(&reader, pairs.folder);
        dc_pairs_report_strays(draft, &pairs);
        for (int i = 0; i < pairs.count && dc_ok(draft->ctx); i++)
            if (pairs.items[i].image) read_image(&reader, &pairs.items[i]);
        dc_pairs_report_bare(draft, &pairs);
    }
    dc_pairs_release(&pairs);
    dc_draft_name_images(draft);
}

const dc_format dc_instance_masks_format = {
    "a mask in PNG",   .recognises = recognises,   .extension = ".png",
    .suffix = "_mask", .find_images = find_images, .read_folder = read_folder};
