/* VOC's layout on disk: the XML files that a folder or a split list makes into a data set. */
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/folders.h"
#include "data/formats/split_list.h"
#include "data/formats/voc.h"

typedef struct {
    dc_draft *draft;
    const char *xml_folder, *masks_folder;
    dc_voc_files files;
    bool *paired;      /* [files.images.count] */
    bool *flagged;     /* [files.xml.count]: a line with a flag has named it */
    const char **bare; /* the listed images that have no XML */
    int bare_count;
} voc_reader;

static const char *stem_of(voc_reader *reader, int xml) {
    const char *stem =
        dc_file_stem(reader->draft->ctx, &reader->draft->scratch, reader->files.xml.names[xml]);
    return stem ? stem : "";
}

/* False after an error. Subfolders of images count only where the XML has subfolders too. */
static bool list_images(voc_reader *reader, const dc_probes *probes) {
    dc_draft *draft = reader->draft;
    dc_dataset *set = draft->set;
    dc_voc_files *files = &reader->files;
    if (dc_ok(draft->ctx) && !set->images_folder)
        dc_draft_set_images_folder(draft, dc_find_voc_images(&draft->findings, &draft->scratch,
                                                             reader->xml_folder, probes));
    if (!dc_ok(draft->ctx)) return false;
    reader->masks_folder = dc_find_folder(
        draft->ctx, &draft->scratch,
        dc_parent_folder(draft->ctx, &draft->scratch, reader->xml_folder), "SegmentationObject");
    dc_listing_read(draft->ctx, &files->images, set->images_folder, DC_FILE_IMAGE,
                    files->xml.is_nested ? DC_ANY_DEPTH : 0);
    reader->paired = dc_pool_alloc(draft->ctx, &draft->scratch, files->images.count, sizeof(bool));
    return dc_ok(draft->ctx);
}

/* Reports a file by its name in a folder. */
static void report_file(voc_reader *reader, dc_finding_kind kind, const char *folder,
                        const char *name) {
    char path[DC_PATH_SIZE];
    if (dc_path(reader->draft->ctx, path, "%s/%s", folder, name))
        dc_found(&reader->draft->findings, kind, path, "%s", name);
}

/* The name of the image that was found for `name`, or NULL. */
static const char *pair_image(voc_reader *reader, dc_listing_match image, const char *name) {
    const char **names = reader->files.images.names;
    if (image.index < 0) return NULL;
    if (image.rival >= 0)
        dc_fail(reader->draft->ctx, DC_ERR_DATA,
                "%s: both %s and %s could be the image of \"%s\"; remove one",
                reader->draft->set->images_folder, names[image.index], names[image.rival], name);
    reader->paired[image.index] = true;
    return names[image.index];
}

static bool in_same_folder(const char *a, const char *b) {
    size_t length = (size_t)(dc_base_name(a) - a);
    return b + length == dc_base_name(b) && strncmp(a, b, length) == 0;
}

static void add_labelled_image(voc_reader *reader, int xml) {
    dc_draft *draft = reader->draft;
    const char *stem = stem_of(reader, xml);
    const char *path = dc_pool_format(draft->ctx, &draft->set->pool, "%s/%s", reader->xml_folder,
                                      reader->files.xml.names[xml]);
    if (!path) return;
    char guess[DC_PATH_SIZE];
    dc_voc_header header = {0};
    int objects_before = draft->object_count;
    dc_voc_read_xml(draft, path, &header);
    dc_fix_slashes(header.file_name);
    const char *image = pair_image(reader, dc_voc_image_of(&reader->files, xml), stem);
    if (image && !in_same_folder(stem, image))
        dc_found(&draft->findings, DC_FOUND_MOVED, path, "%s as %s", stem, image);
    if (!image)
        image = pair_image(reader, dc_voc_named_image(&reader->files, xml, header.file_name),
                           header.file_name);
    if (!image) { /* scoring and converting go on without the file */
        const char *extension = dc_file_kind_of(stem) == DC_FILE_IMAGE ? ""
                                : dc_file_kind_of(header.file_name) == DC_FILE_IMAGE
                                    ? strrchr(header.file_name, '.')
                                    : ".jpg";
        dc_path(draft->ctx, guess, "%s%s", stem, extension);
        image = guess;
    }
    dc_draft_add_image(draft, image, (dc_id){.text = stem}, header.width, header.height);
    if (dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, path)) {
        draft->object_count = objects_before;
        return;
    }
    draft->set->images[draft->set->image_count - 1].labels = path;
    char png[DC_PATH_SIZE];
    if (reader->masks_folder && dc_path(draft->ctx, png, "%s/%s.png", reader->masks_folder, stem) &&
        dc_is_file(png))
        dc_voc_add_masks(draft, png, objects_before);
}

/* Makes a class of each distinct name. */
static void label_objects(dc_draft *draft) {
    int count = draft->object_count;
    dc_id_entry *names = dc_pool_alloc(draft->ctx, &draft->scratch, count, sizeof *names);
    if (!dc_ok(draft->ctx)) return;
    for (int i = 0; i < count; i++) names[i] = (dc_id_entry){{.text = draft->objects[i].name}, i};
    dc_id_sort(names, count);
    for (int i = 0; i < count; i++) {
        if (i == 0 || dc_id_compare(names[i - 1].id, names[i].id) != 0)
            dc_draft_add_class(draft, names[i].id.text, (dc_id){0});
        draft->objects[names[i].index].object.label = draft->set->class_count - 1;
    }
}

static void finish(voc_reader *reader) {
    dc_draft *draft = reader->draft;
    draft->may_be_voc = true;
    dc_draft_number_images(draft);
    dc_draft_index_images(draft);
    label_objects(draft);
    dc_draft_check_swaps(draft, "<xmax> and <ymax>");
    dc_listing_release(&reader->files.xml);
    dc_listing_release(&reader->files.images);
}

static bool is_in_other_set(const char *folder, const char *name) {
    char subfolder[DC_PATH_SIZE];
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(subfolder, sizeof subfolder, "%.*s", (int)(slash - name), name);
        if (dc_starts_other_set(folder, subfolder)) return true;
    }
    return false;
}

/* Beside XML, a subfolder may hold old copies or XML of another kind. Those have no image. */
static bool is_stray(const voc_reader *reader, int xml) {
    const dc_voc_files *files = &reader->files;
    const char *name = files->xml.names[xml];
    if (!strchr(name, '/') || dc_voc_image_of(files, xml).index >= 0) return false;
    return files->images.count || dc_listing_find(&files->xml, dc_base_name(name)).index >= 0;
}

static void add_folder(voc_reader *reader) {
    dc_draft *draft = reader->draft;
    const dc_voc_files *files = &reader->files;
    bool has_own = dc_holds(reader->xml_folder, DC_FILE_XML);
    /* CVAT keeps the folders of what was uploaded, whatever their names. */
    bool takes_all = !has_own && dc_is_annotations(reader->xml_folder);
    for (int i = 0; i < files->xml.count && dc_ok(draft->ctx); i++) {
        const char *name = files->xml.names[i];
        if (!takes_all && is_in_other_set(reader->xml_folder, name)) {
            int image = dc_voc_image_of(files, i).index;
            if (image >= 0) reader->paired[image] = true;
            report_file(reader, DC_FOUND_OTHER_SET, reader->xml_folder, name);
        } else if (has_own && is_stray(reader, i)) {
            report_file(reader, DC_FOUND_STRAY_XML, reader->xml_folder, name);
        } else {
            add_labelled_image(reader, i);
        }
    }
    for (int i = 0; i < files->images.count; i++)
        if (!reader->paired[i])
            report_file(reader, DC_FOUND_UNLABELLED, draft->set->images_folder,
                        files->images.names[i]);
    const dc_tally *others = &draft->findings.tallies[DC_FOUND_OTHER_SET];
    if (others->count == files->xml.count)
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s: there are no XML files in this folder but those of its splits or sets, such "
                "as %s; name the folder of one",
                reader->xml_folder, others->first);
}

/* Reports the XML in the source that is outside its folder of labels. */
static void report_outsiders(voc_reader *reader, const char *source) {
    dc_draft *draft = reader->draft;
    const char *inner = dc_base_name(reader->xml_folder);
    dc_listing all = {0};
    dc_listing_read(draft->ctx, &all, source, DC_FILE_XML, DC_ANY_DEPTH);
    for (int i = 0; i < all.count; i++) {
        const char *name = all.names[i];
        if (dc_starts_with(name, inner) && name[strlen(inner)] == '/') continue;
        /* A link may lead to the same file from inside. */
        char path[DC_PATH_SIZE], twin[DC_PATH_SIZE];
        int match = dc_listing_find_base(&reader->files.xml, name).index;
        if (match < 0 || !dc_path(draft->ctx, path, "%s/%s", source, name) ||
            !dc_path(draft->ctx, twin, "%s/%s", reader->xml_folder,
                     reader->files.xml.names[match]) ||
            !dc_is_same_file(path, twin))
            report_file(reader, DC_FOUND_OTHER_SET, source, name);
    }
    dc_listing_release(&all);
}

void dc_read_voc_folder(dc_draft *draft) {
    dc_ctx *ctx = draft->ctx;
    const char *source = dc_without_end_slashes(ctx, &draft->scratch, draft->set->source);
    if (!source) return;
    const char *inner =
        dc_holds(source, DC_FILE_XML) ? NULL : dc_find_labels_folder(ctx, &draft->scratch, source);
    voc_reader reader = {.draft = draft, .xml_folder = inner ? inner : source};
    dc_listing *xml = &reader.files.xml;
    dc_listing_read(ctx, xml, reader.xml_folder, DC_FILE_XML, DC_ANY_DEPTH);
    if (!xml->count)
        dc_fail(ctx, DC_ERR_DATA,
                "%s: there are no XML files in this folder, and no labels in another format",
                reader.xml_folder);
    dc_probes probes = {.count = DC_MIN(xml->count, DC_MAX_PROBES)};
    for (int i = 0; i < probes.count; i++)
        probes.names[i] = stem_of(&reader, dc_probe_index(i, xml->count));
    if (list_images(&reader, &probes)) add_folder(&reader);
    if (inner && dc_ok(ctx)) report_outsiders(&reader, source);
    finish(&reader);
}

typedef struct {
    const char *text;
    int number;
} list_line;

/* The first reading of the line that names a file. */
static dc_voc_listed find_line(const voc_reader *reader, const char *line, dc_list_entry *entry) {
    dc_voc_listed found = {{-1, -1}, {-1, -1}, false};
    entry->end = NULL;
    while (found.xml.index < 0 && found.bare_image.index < 0 && dc_list_entry_next(entry, line))
        found = dc_voc_find_listed(&reader->files, entry->name);
    return found;
}

static void add_listed_xml(voc_reader *reader, list_line line, const dc_list_entry *entry,
                           dc_voc_listed found) {
    dc_draft *draft = reader->draft;
    const char *source = draft->set->source, **names = reader->files.xml.names;
    int xml = found.xml.index;
    if (found.xml.rival >= 0) {
        dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: \"%.200s\" could be %s or %s in %s; say which",
                source, line.number, entry->name, names[xml], names[found.xml.rival],
                reader->xml_folder);
        return;
    }
    if (found.is_elsewhere)
        dc_found(&draft->findings, DC_FOUND_MOVED, source, "%s as %s", entry->name, names[xml]);
    /* VOC's lists for layouts and actions have a line for each person. */
    bool has_flag = dc_list_entry_has_flag(entry), repeats = has_flag && reader->flagged[xml];
    reader->flagged[xml] |= has_flag;
    if (!repeats) add_labelled_image(reader, xml);
}

static void add_line(voc_reader *reader, list_line line, bool is_first) {
    dc_draft *draft = reader->draft;
    const char *source = draft->set->source, *image = NULL;
    dc_list_entry entry;
    dc_voc_listed found = find_line(reader, line.text, &entry);
    if (found.xml.index >= 0)
        add_listed_xml(reader, line, &entry, found);
    else if (found.bare_image.index >= 0)
        image = pair_image(reader, found.bare_image, entry.name);
    else if (line.text[0] == '#' || (is_first && dc_is_list_header(line.text)))
        return;
    else
        dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: \"%.200s\" has no XML in %s and no image in %s",
                source, line.number, line.text, reader->xml_folder, draft->set->images_folder);
    if (dc_found_error(&draft->findings, DC_FOUND_BAD_LABELS, source)) return;
    if (image) reader->bare[reader->bare_count++] = image;
    if (!dc_list_entry_is_plain(&entry) && dc_draft_is_first_unread(draft, "fields of a line"))
        dc_found(&draft->findings, DC_FOUND_UNREAD, source, "%s:%d, \"%.200s\" after the name",
                 source, line.number, entry.fields);
}

/* A split with no labels at all is one to predict on. */
static void add_bare_images(voc_reader *reader) {
    dc_draft *draft = reader->draft;
    bool has_labels = draft->set->image_count > 0;
    for (int i = 0; i < reader->bare_count && dc_ok(draft->ctx); i++) {
        const char *image = reader->bare[i];
        dc_id stem = {.text = dc_file_stem(draft->ctx, &draft->scratch, image)};
        report_file(reader, has_labels ? DC_FOUND_UNLABELLED : DC_FOUND_NO_LABELS,
                    draft->set->images_folder, image);
        if (!has_labels) dc_draft_add_image(draft, image, stem, 0, 0);
    }
}

static void add_lines(voc_reader *reader, const list_line *lines, int count) {
    dc_draft *draft = reader->draft;
    dc_probes probes = {.count = DC_MIN(count, DC_MAX_PROBES)};
    for (int i = 0; i < probes.count; i++) {
        const char *text = lines[dc_probe_index(i, count)].text;
        int xml = find_line(reader, text, &(dc_list_entry){0}).xml.index;
        probes.names[i] = xml >= 0 ? stem_of(reader, xml) : dc_base_name(text);
    }
    reader->bare = dc_pool_alloc(draft->ctx, &draft->scratch, count, sizeof *reader->bare);
    reader->flagged =
        dc_pool_alloc(draft->ctx, &draft->scratch, reader->files.xml.count, sizeof(bool));
    if (!list_images(reader, &probes)) return;
    for (int i = 0; i < count && dc_ok(draft->ctx); i++) add_line(reader, lines[i], i == 0);
    add_bare_images(reader);
}

void dc_read_voc_list(dc_draft *draft, char *text) {
    dc_ctx *ctx = draft->ctx;
    const char *source = draft->set->source;
    voc_reader reader = {draft, .xml_folder = dc_find_listed_xml(ctx, &draft->scratch, source)};
    if (!reader.xml_folder) {
        dc_fail(ctx, DC_ERR_DATA,
                "%s: a VOC split list needs an Annotations folder beside it, or up to two "
                "folders above",
                source);
        return;
    }
    dc_listing_read(ctx, &reader.files.xml, reader.xml_folder, DC_FILE_XML, DC_ANY_DEPTH);
    dc_split_list list = {.rest = text};
    list_line *lines = NULL;
    size_t count = 0, capacity = 0;
    for (const char *line; (line = dc_split_list_next(&list)) && count < INT_MAX &&
                           dc_grow(ctx, &lines, &capacity, count + 1, sizeof *lines);)
        lines[count++] = (list_line){line, list.line};
    add_lines(&reader, lines, (int)count);
    free(lines);
    finish(&reader);
}
