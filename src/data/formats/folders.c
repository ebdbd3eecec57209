#include "data/formats/folders.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/listing.h"

static const char *const image_folders[] = {"JPEGImages", "images", "imgs", "img",
                                            "data",       "image",  "jpg",  "photos"};
static const char *const label_folders[] = {"Annotations", "annotation", "annots", "anns",
                                            "labels",      "xmls",       "xml"};

const char *dc_find_folder(dc_ctx *ctx, dc_pool *pool, const char *parent, const char *name) {
    const char *path = parent && name ? dc_pool_format(ctx, pool, "%s/%s", parent, name) : NULL;
    if (!path || dc_is_folder(path)) return path;
    dc_folder *entries = dc_folder_open(parent);
    path = NULL;
    for (dc_folder_entry entry; !path && dc_folder_next(entries, &entry);)
        if (dc_strcasecmp(entry.name, name) == 0)
            path = dc_pool_format(ctx, pool, "%s/%s", parent, entry.name);
    dc_folder_close(entries);
    return path && dc_is_folder(path) ? path : NULL;
}

bool dc_is_annotations(const char *folder) {
    return dc_strcasecmp(dc_base_name(folder), label_folders[0]) == 0;
}

bool dc_is_images_folder(const char *folder) {
    for (int i = 0; i < DC_COUNT(image_folders); i++)
        if (dc_strcasecmp(dc_base_name(folder), image_folders[i]) == 0) return true;
    return false;
}

bool dc_is_labels_folder(const char *folder) {
    for (int i = 0; i < DC_COUNT(label_folders); i++)
        if (dc_strcasecmp(dc_base_name(folder), label_folders[i]) == 0) return true;
    return false;
}

bool dc_starts_other_set(const char *folder, const char *subfolder) {
    dc_split_role role = dc_role_of_path(dc_base_name(subfolder));
    return dc_is_annotations(subfolder) ||
           (role != DC_UNNAMED_SPLIT && role != dc_role_of_path(dc_base_name(folder)));
}

static const char *xml_folder_in(dc_ctx *ctx, dc_pool *pool, const char *root,
                                 const char *const *names, int count) {
    for (int i = 0; i < count; i++) {
        const char *folder = dc_find_folder(ctx, pool, root, names[i]);
        if (folder && dc_holds(folder, DC_FILE_XML)) return folder;
    }
    return NULL;
}

const char *dc_find_labels_folder(dc_ctx *ctx, dc_pool *pool, const char *parent) {
    const char *found = dc_find_folder(ctx, pool, parent, label_folders[0]);
    return found ? found : xml_folder_in(ctx, pool, parent, label_folders, DC_COUNT(label_folders));
}

const char *dc_find_listed_xml(dc_ctx *ctx, dc_pool *pool, const char *list) {
    enum { LEVELS = 3 }; /* up from ROOT/ImageSets/Main/test.txt */
    const char *roots[LEVELS] = {0}, *found = NULL;
    for (int up = 0; up < LEVELS && list && !found; up++) {
        list = roots[up] = dc_parent_folder(ctx, pool, list);
        found = dc_find_folder(ctx, pool, list, label_folders[0]);
    }
    for (int up = 0; up < LEVELS && roots[up] && !found; up++) {
        found = dc_find_labels_folder(ctx, pool, roots[up]);
        if (!found)
            found = xml_folder_in(ctx, pool, roots[up], image_folders, DC_COUNT(image_folders));
        if (!found && !up && dc_holds(roots[up], DC_FILE_XML)) found = roots[up];
    }
    return found;
}

typedef struct {
    const char *path;
    bool has_split_name; /* its name has the split's word */
    bool is_sure;        /* and no word but those for images */
} place;

/* The folders that may hold a source's images, best first. */
typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    dc_split_role role;
    place *items;
    size_t count, capacity;
} places;

static void add(places *p, place one) {
    if (one.path && dc_grow(p->ctx, &p->items, &p->capacity, p->count + 1, sizeof one))
        p->items[p->count++] = one;
}

static void add_folder(places *p, const char *path) {
    add(p, (place){.path = path});
}

static const char *inside(places *p, const char *parent, const char *name) {
    return dc_find_folder(p->ctx, p->pool, parent, name);
}

static const char *above(places *p, const char *path) {
    return path ? dc_parent_folder(p->ctx, p->pool, path) : NULL;
}

static bool may_be_split_folder(const dc_folder_entry *entry) {
    return entry->kind != DC_IS_FILE && entry->name[0] != '.' &&
           dc_role_of_path(entry->name) != DC_UNNAMED_SPLIT;
}

static void add_split_folders_in(places *p, const char *parent, bool likely) {
    dc_pool names = {0};
    dc_folder_entry *entries;
    int count = 0;
    if (parent) dc_folder_list(p->ctx, &names, parent, &entries, &count);
    for (int i = 0; i < count; i++) {
        if (!may_be_split_folder(&entries[i])) continue;
        const char *name = entries[i].name;
        dc_split_role role = dc_role_of_path(name);
        bool fits = role == p->role || (role == DC_TRAINVAL_SPLIT && p->role != DC_TEST_SPLIT);
        if (fits && likely == (role == p->role && !dc_names_derived_images(name))) {
            bool sure = likely && dc_names_split_images(name);
            const char *folder = inside(p, parent, name);
            add(p, (place){folder, true, sure});
            for (int j = 0; j < DC_COUNT(image_folders); j++)
                add(p, (place){inside(p, folder, image_folders[j]), true, sure});
        }
    }
    dc_pool_release(&names);
}

/* As test_images, test/images and images/test. Those such as test_masks are not likely. */
static void add_split_folders(places *p, const char *root, bool likely) {
    if (p->role == DC_UNNAMED_SPLIT) return;
    add_split_folders_in(p, root, likely);
    for (int i = 0; i < DC_COUNT(image_folders); i++)
        add_split_folders_in(p, inside(p, root, image_folders[i]), likely);
}

static int count_probes(const char *folder, const dc_probes *probes) {
    int count = 0;
    for (int i = 0; i < probes->count; i++) count += dc_has_image(folder, probes->names[i]);
    return count;
}

static bool has_most(const place *one, const dc_probes *probes) {
    return 2 * count_probes(one->path, probes) > probes->count;
}

/* The first place that has most of the probes, or else the one that has the most; or NULL. */
static const place *choose(const places *p, const dc_probes *probes) {
    const place *best = NULL;
    int most = 0;
    for (size_t i = 0; i < p->count && 2 * most <= probes->count; i++) {
        int count = count_probes(p->items[i].path, probes);
        if (count > most) best = &p->items[i];
        most = DC_MAX(most, count);
    }
    return best;
}

static void report_rival(dc_findings *f, const places *p, const place *chosen,
                         const dc_probes *probes) {
    for (const place *other = p->items; other < p->items + p->count; other++) {
        bool competes =
            chosen->is_sure ? other->is_sure : chosen->has_split_name || other->has_split_name;
        if (!competes || dc_is_same_file(other->path, chosen->path) || !has_most(other, probes))
            continue;
        dc_found(f, DC_FOUND_OTHER_FOLDER, other->path, "%s is used, not %s", chosen->path,
                 other->path);
        return;
    }
}

/* For labels/train/day1, the folders images/train/day1 and the like. */
static void add_mirrors(places *p, const char *xml_folder) {
    const char *tail = "";
    for (const char *at = xml_folder; at && dc_ok(p->ctx); at = above(p, at)) {
        for (int i = 0; i < DC_COUNT(image_folders) && dc_is_labels_folder(at); i++) {
            const char *images = inside(p, above(p, at), image_folders[i]);
            add_folder(p, *tail ? inside(p, images, tail + 1) : images);
            add_folder(p, images);
        }
        if (!strchr(at, '/') || dc_base_name(at)[0] == '.' || !*dc_base_name(at)) break;
        tail = dc_pool_format(p->ctx, p->pool, "/%s%s", dc_base_name(at), tail);
    }
}

/* The folder that the layout suggests, whichever images it has. */
static const char *usual_voc_images(places *p, const char *xml_folder) {
    const char *parent = above(p, xml_folder), *found = inside(p, parent, image_folders[0]);
    if (found || !parent || dc_holds(xml_folder, DC_FILE_IMAGE)) return found ? found : xml_folder;
    for (int i = 0; i < DC_COUNT(image_folders); i++) {
        /* For labels/train: labels/images, images/train or labels/train/images. */
        const char *near[] = {
            inside(p, parent, image_folders[i]),
            inside(p, inside(p, above(p, parent), image_folders[i]), dc_base_name(xml_folder)),
            inside(p, xml_folder, image_folders[i])};
        for (int j = 0; j < DC_COUNT(near); j++)
            if (near[j] && dc_holds(near[j], DC_FILE_IMAGE)) return near[j];
    }
    return dc_holds(parent, DC_FILE_IMAGE) ? parent : xml_folder;
}

const char *dc_find_voc_images(dc_findings *f, dc_pool *pool, const char *xml_folder,
                               const dc_probes *probes) {
    places p = {.ctx = f->ctx, .pool = pool, .role = dc_role_of_path(dc_base_name(xml_folder))};
    const char *parent = above(&p, xml_folder), *usual = usual_voc_images(&p, xml_folder);
    const char *outer = parent && dc_is_labels_folder(parent) ? above(&p, parent) : NULL;
    if (p.role != DC_UNNAMED_SPLIT) {
        add(&p, (place){xml_folder, true, true});
        add_split_folders(&p, parent, true);
        add_split_folders(&p, outer, true);
    }
    add_folder(&p, usual);
    add_folder(&p, xml_folder);
    add_mirrors(&p, xml_folder);
    for (int i = 0; i < DC_COUNT(image_folders); i++)
        add_folder(&p, inside(&p, parent, image_folders[i]));
    if (p.role == DC_UNNAMED_SPLIT) { /* a list may name the split */
        p.role = dc_role_of_path(dc_base_name(f->source));
        add_split_folders(&p, parent, true);
    }
    add_split_folders(&p, parent, false);
    add_split_folders(&p, outer, false);
    const place *chosen = choose(&p, probes);
    if (chosen) report_rival(f, &p, chosen, probes);
    const char *found = chosen ? chosen->path : usual;
    free(p.items);
    return found;
}

/* "train2017" from instances_train2017.json, and "val" from val.json. */
static const char *subset_of(places *p, const char *json) {
    const char *name = dc_base_name(json), *bar = strrchr(name, '_');
    if (bar) name = bar + 1;
    return dc_pool_format(p->ctx, p->pool, "%.*s", (int)strcspn(name, "."), name);
}

/* Adds the places in `root`. With `is_own`, the JSON is there, and the images may be too. */
static void add_coco_places(places *p, const char *root, const char *subset, bool is_own) {
    bool named = dc_role_of_path(subset) != DC_UNNAMED_SPLIT;
    if (is_own && dc_role_of_path(dc_base_name(root)) == p->role) add_folder(p, root);
    if (is_own && !named) add_split_folders(p, root, true);
    if (is_own && !named) add_folder(p, root);
    add(p, (place){inside(p, root, subset), named, named});
    for (int i = 0; i < DC_COUNT(image_folders); i++)
        add(p, (place){inside(p, inside(p, root, image_folders[i]), subset), named, named});
    add_split_folders(p, root, true);
    if (is_own) add_folder(p, root);
    for (int i = 0; i < DC_COUNT(image_folders); i++)
        add_folder(p, inside(p, root, image_folders[i]));
    add_split_folders(p, root, false);
}

/* For names that have another machine's folders, or whose files are all missing. */
static const char *guess_coco_images(const places *p, const dc_probes *probes) {
    dc_probes bases = *probes;
    for (int i = 0; i < bases.count; i++) bases.names[i] = dc_base_name(bases.names[i]);
    const place *chosen = choose(p, &bases);
    if (chosen) return chosen->path;
    for (size_t i = 0; i < p->count && bases.names[0] == probes->names[0]; i++)
        if (dc_holds(p->items[i].path, DC_FILE_IMAGE)) return p->items[i].path;
    return NULL;
}

const char *dc_find_coco_images(dc_findings *f, dc_pool *pool, const dc_probes *probes) {
    places p = {.ctx = f->ctx, .pool = pool, .role = dc_role_of_path(dc_base_name(f->source))};
    const char *own = above(&p, f->source), *parent = above(&p, own);
    const char *subset = subset_of(&p, f->source);
    if (!dc_ok(f->ctx) || !parent) return ".";
    if (p.role == DC_UNNAMED_SPLIT) p.role = dc_role_of_path(dc_base_name(own));
    add_coco_places(&p, own, subset, true);
    size_t own_count = p.count;
    add_coco_places(&p, parent, subset, false);
    size_t near_count = p.count;
    add_folder(&p, parent);
    if (dc_is_labels_folder(parent)) add_coco_places(&p, above(&p, parent), subset, false);

    const place *chosen = choose(&p, probes);
    if (chosen) report_rival(f, &p, chosen, probes);
    /* Folders beside the JSON's own may be another set's. */
    p.count = dc_is_annotations(own) ? near_count : own_count;
    const char *found = chosen ? chosen->path : guess_coco_images(&p, probes);
    free(p.items);
    return found ? found : dc_is_annotations(own) ? parent : own;
}
