#include "data/writers/writing.h"

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/os/system.h"
#include "base/text/text.h"
#include "base/utf8.h"
#include "data/dataset/listing.h"

static const dc_writer *const writers[] = {&dc_coco_writer, &dc_voc_writer, &dc_yolo_writer,
                                           &dc_labelme_writer};

static const char *const loss_words[DC_LOST_KINDS] = {
    [DC_LOST_NAME] = "images that got another name here, since theirs repeats or would be misread",
    [DC_LOST_IMAGE] = "image files that are missing, so that only their labels are here",
    [DC_LOST_SIZE] = "images turned by EXIF, or resized, so that fractions will not fit them",
    [DC_LOST_IGNORED] = "crowd, difficult or ignored objects, which the format lacks, left out",
    [DC_LOST_CROWD] = "crowd or ignored objects, written as difficult",
    [DC_LOST_THIN] = "boxes under a pixel a side, which the format cannot hold, left out",
    [DC_LOST_MASK] = "masks that cannot be written, left out",
    [DC_LOST_PIXELS] = "masks that overlap an earlier one, so that the larger loses pixels",
    [DC_LOST_BOX] = "boxes over a pixel from the box around their polygon, which replaces them",
    [DC_LOST_PLAIN_BOX] = "boxes among polygons, written as polygons of four corners"};

const dc_writer *dc_writer_named(dc_ctx *ctx, const char *option, const char *name) {
    char names[64] = "";
    for (int i = 0; i < DC_COUNT(writers); i++) {
        if (dc_strcasecmp(name, writers[i]->name) == 0) return writers[i];
        dc_append(names, sizeof names, "%s%s", i ? ", " : "", writers[i]->name);
    }
    dc_fail(ctx, DC_ERR_USAGE, "%s: unknown format \"%s\"; use one of: %s", option, name, names);
    return NULL;
}

dc_status dc_labels_check_folder(dc_ctx *ctx, const char *folder, const char *option) {
    if (dc_is_file(folder))
        dc_fail(ctx, DC_ERR_USAGE, "%s would overwrite the file %s; name a folder", option, folder);
    /* The folder comes first: until it exists, a path such as new/../labels leads nowhere. */
    if (!dc_ok(ctx) || dc_make_folder(ctx, folder) != DC_OK) return dc_ctx_status(ctx);
    dc_folder *entries = dc_folder_open(folder);
    if (!entries) dc_fail_io(ctx, folder, "list");
    for (dc_folder_entry entry; dc_ok(ctx) && dc_folder_next(entries, &entry);)
        if (entry.name[0] != '.')
            dc_fail(ctx, DC_ERR_USAGE,
                    "%s would overwrite or mix with the files in %s, such as %s; choose a folder "
                    "that is new or empty",
                    option, folder, entry.name);
    dc_folder_close(entries);
    if (dc_ok(ctx) && !dc_os_is_writable(folder)) dc_fail_io(ctx, folder, "write");
    return dc_ctx_status(ctx);
}

static bool make_folder_for(dc_writing *w, const char *path) {
    size_t length = (size_t)(dc_base_name(path) - path);
    if (!dc_memo_find(&w->folders, path, length) && dc_make_folder_for(w->ctx, path) == DC_OK)
        dc_memo_add(w->ctx, &w->folders, path, length, "", 1, NULL);
    return dc_ok(w->ctx);
}

/* Waiting for the disk after each small file would take hours on a large set. They replace nothing,
 * so they need no temporary names, and there is one wait at the end. */
static bool create(dc_writing *w, dc_output *output, const char *path) {
    output->temporary[0] = '\0';
    if (!dc_path(w->ctx, output->path, "%s", path)) return false;
    output->stream = dc_os_fopen(path, "wx");
    if (!output->stream) dc_fail_io(w->ctx, path, "write");
    return output->stream != NULL;
}

bool dc_writing_open(dc_writing *w, dc_output *output, const char *format, ...) {
    char name[DC_PATH_SIZE], path[DC_PATH_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    return dc_ok(w->ctx) && dc_path(w->ctx, path, "%s/%s", w->folder, name) &&
           make_folder_for(w, path) && create(w, output, path);
}

static void copy_file(dc_writing *w, const char *from, const char *to) {
    size_t size;
    dc_output copy;
    char *bytes = dc_file_read(w->ctx, from, INT_MAX, &size);
    if (bytes && create(w, &copy, to)) {
        fwrite(bytes, 1, size, copy.stream);
        dc_output_close(w->ctx, &copy);
    }
    free(bytes);
}

/* A symbolic link would not do: Datumaro refuses one that leaves the folder, and in a container it
 * leads nowhere. */
void dc_writing_link(dc_writing *w, const dc_written_split *split, int i, const char *folder) {
    const char *image = split->set->images[i].path;
    char path[DC_PATH_SIZE];
    if (!dc_is_file(image)) {
        dc_tally_add(&w->losses[DC_LOST_IMAGE], "%s", image);
        return;
    }
    if (dc_ok(w->ctx) && dc_path(w->ctx, path, "%s/%s/%s", w->folder, folder, split->images[i]) &&
        make_folder_for(w, path) && !dc_os_link(image, path))
        copy_file(w, image, path);
}

int dc_writing_stem_length(const char *name) {
    return (int)(dc_file_kind_of(name) == DC_FILE_IMAGE ? (size_t)(strrchr(name, '.') - name)
                                                        : strlen(name));
}

void dc_writing_lose(dc_writing *w, dc_loss kind, const dc_dataset *set,
                     const dc_dataset_image *image, const dc_object *object) {
    dc_tally_add(&w->losses[kind], "a \"%s\" in %s", set->classes[object->label].name,
                 image->file_name);
}

bool dc_writing_skips(dc_writing *w, const dc_dataset *set, const dc_dataset_image *image,
                      const dc_object *object) {
    bool skips = object->crowd || object->difficult || object->ignore;
    if (skips) dc_writing_lose(w, DC_LOST_IGNORED, set, image, object);
    return skips;
}

const dc_segmentation *dc_writing_mask(dc_writing *w, const dc_dataset *set,
                                       const dc_dataset_image *image, const dc_object *object) {
    const dc_segmentation *s = object->mask ? &set->masks[object->mask - 1] : NULL;
    if (!s || (s->word_count && dc_segmentation_fits(s, image->width, image->height))) return s;
    dc_writing_lose(w, DC_LOST_MASK, set, image, object);
    return NULL;
}

bool dc_writing_outline(dc_writing *w, const dc_dataset_image *image, const dc_segmentation *mask,
                        dc_outline *outline) {
    outline->tolerance = w->is_found ? 1 : 0;
    return dc_outline_of(w->ctx, mask, image->width, image->height, outline) == DC_OK &&
           outline->count;
}

void dc_writing_compare_box(dc_writing *w, const dc_dataset *set, const dc_dataset_image *image,
                            const dc_object *o) {
    double box[4], most = 0;
    const double own[] = {o->x, o->y, o->x + o->w, o->y + o->h};
    dc_segmentation_extent(&set->masks[o->mask - 1], box);
    for (int i = 0; i < 4; i++) most = fmax(most, fabs(box[i] - own[i]));
    if (most > 1) dc_writing_lose(w, DC_LOST_BOX, set, image, o);
}

/* A split's own classes stay apart even where their names repeat. */
static void join_classes(dc_writing *w) {
    size_t room = 0;
    for (int s = 0; s < w->split_count; s++) room += (size_t)w->splits[s].set->class_count;
    w->classes = dc_pool_alloc(w->ctx, &w->pool, room, sizeof *w->classes);
    dc_memo known = {0};
    for (dc_written_split *split = w->splits; split < w->splits + w->split_count; split++) {
        const dc_dataset *set = split->set;
        split->labels = dc_pool_alloc(w->ctx, &w->pool, set->class_count, sizeof(int));
        for (int k = 0; k < set->class_count && dc_ok(w->ctx); k++) {
            const char *name = set->classes[k].name;
            const int *label = split > w->splits ? dc_memo_find(&known, name, strlen(name)) : NULL;
            if (label && k < w->class_count && strcmp(w->classes[k], name) == 0) label = &k;
            split->labels[k] = label ? *label : w->class_count;
            if (label) continue;
            dc_memo_add(w->ctx, &known, name, strlen(name), &w->class_count, sizeof(int), NULL);
            w->classes[w->class_count++] = name;
        }
    }
    dc_memo_release(&known);
}

/* The end of a name that is safe inside a folder, and that readers will find there. */
static const char *inner_name(const char *name, bool mirrors) {
    const char *end = dc_is_absolute(name) ? dc_base_name(name) : name;
    for (const char *at = end, *slash; (slash = strchr(at, '/')); at = slash + 1)
        if (*at == '.' || at == slash || (mirrors && dc_strncasecmp(at, "images/", 7) == 0))
            end = slash + 1;
    return end + strspn(end, ".");
}

/* Readers part a folder from the rest if it is named for labels or for another split. */
static bool misleads(const dc_written_split *split, const char *folder) {
    dc_split_role role = dc_role_of_path(folder);
    return dc_is_labels_folder(folder) ||
           (role != DC_UNNAMED_SPLIT && role != dc_role_of_path(split->name ? split->name : ""));
}

/* A copy of the name with "_" for what no label file can hold, and for the slash after a folder
 * that would mislead. */
static const char *plain_name(dc_writing *w, const dc_writer *writer, const dc_written_split *split,
                              const char *name) {
    char *copy = dc_pool_format(w->ctx, &w->pool, "%s", name), *folder = copy;
    for (const char *next = copy; next && *next;) {
        char *at = copy + (next - copy);
        uint32_t c = dc_utf8_next(&next);
        if (c == '/' && !writer->lists_images) {
            *at = '\0';
            *at = misleads(split, folder) ? '_' : '/';
            if (*at == '/') folder = at + 1;
        } else if (c < ' ' || c == '\\' || (c >= DC_REPLACEMENT_CHARACTER && c <= 0xFFFF)) {
            memset(at, '_', (size_t)(next - at));
        }
    }
    if (!copy || !*copy || !writer->shares_folders) return copy;
    /* Each stem is a line in the list of its split. */
    char *last = copy + dc_writing_stem_length(copy) - 1;
    if (strchr(" #\"'", *copy)) *copy = '_';
    if (last >= copy && *last == ' ') *last = '_';
    return copy;
}

/* Takes the stem and returns NULL, or returns its count if it is taken, in any case. */
static int *take(dc_writing *w, dc_memo *taken, const char *name) {
    const char *stem = name ? dc_file_stem(w->ctx, &w->pool, name) : NULL;
    const char *key = stem ? dc_utf8_fold(w->ctx, &w->pool, stem) : NULL;
    int *count = key ? dc_memo_find(taken, key, strlen(key)) : NULL;
    if (key && !count) dc_memo_add(w->ctx, taken, key, strlen(key), &(int){1}, sizeof(int), NULL);
    return count;
}

static void name_images(dc_writing *w, const dc_writer *writer, dc_written_split *split,
                        dc_memo *taken) {
    const dc_dataset *set = split->set;
    split->images = dc_pool_alloc(w->ctx, &w->pool, set->image_count, sizeof *split->images);
    int **counts = dc_pool_alloc(w->ctx, &w->pool, set->image_count, sizeof *counts);
    for (int i = 0; i < set->image_count && dc_ok(w->ctx); i++) {
        const dc_dataset_image *image = &set->images[i];
        const char *name = inner_name(image->file_name, writer->mirrors_folders);
        if (!*dc_base_name(name) || !image->width)
            dc_fail(w->ctx, DC_ERR_DATA, "%s: the image with the id %s needs a name and a size",
                    set->source, dc_id_format(image->id).text);
        split->images[i] = plain_name(w, writer, split, name);
        counts[i] = take(w, taken, split->images[i]);
    }
    for (int i = 0; i < set->image_count && dc_ok(w->ctx); i++) {
        const char *own = split->images[i];
        int stem = dc_writing_stem_length(own);
        for (bool is_taken = counts[i]; is_taken; is_taken = take(w, taken, split->images[i]))
            split->images[i] =
                dc_pool_format(w->ctx, &w->pool, "%.*s-%d%s", stem, own, ++*counts[i], own + stem);
        if (dc_ok(w->ctx) && strcmp(split->images[i], set->images[i].file_name) != 0)
            dc_tally_add(&w->losses[DC_LOST_NAME], "%s as %s", set->images[i].file_name,
                         split->images[i]);
    }
}

static dc_status write_sets(dc_ctx *ctx, const dc_writer *writer,
                            const dc_dataset *const sets[DC_SPLITS], const char *folder,
                            bool is_found) {
    dc_writing w = {.ctx = ctx, .folder = folder, .is_found = is_found};
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (sets[role])
            w.splits[w.split_count++] =
                (dc_written_split){.set = sets[role], .name = dc_split_names[role]};
    if (w.split_count == 1) w.splits[0].name = NULL;
    join_classes(&w);
    dc_memo taken = {0};
    for (int s = 0; s < w.split_count; s++) {
        if (writer->own_stem) take(&w, &taken, writer->own_stem);
        name_images(&w, writer, &w.splits[s], &taken);
        if (!writer->shares_folders) dc_memo_release(&taken);
    }
    dc_memo_release(&taken);
    if (dc_labels_check_folder(ctx, folder, "writing the labels") == DC_OK) {
        dc_locale previous = dc_c_locale_begin();
        writer->write(&w);
        dc_c_locale_end(previous);
        if (dc_ok(ctx) && !dc_os_sync_all(folder)) dc_fail_io(ctx, folder, "write");
        if (!dc_ok(ctx)) dc_note(ctx, "%s has only some of the labels; remove it", folder);
    }
    for (int kind = 0; kind < DC_LOST_KINDS; kind++)
        dc_tally_note(ctx, &w.losses[kind], folder, loss_words[kind]);
    dc_memo_release(&w.folders);
    dc_pool_release(&w.pool);
    return dc_ctx_status(ctx);
}

dc_status dc_labels_write(dc_ctx *ctx, const dc_writer *writer,
                          const dc_dataset *const sets[DC_SPLITS], const char *folder) {
    return write_sets(ctx, writer, sets, folder, false);
}

dc_status dc_labels_write_found(dc_ctx *ctx, const dc_writer *writer, const dc_dataset *set,
                                const char *folder) {
    return write_sets(ctx, writer, (const dc_dataset *[DC_SPLITS]){set}, folder, true);
}
