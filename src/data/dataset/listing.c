#include "data/dataset/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"

/* Formats that cannot be decoded are here too, so that the error names them. */
static const char *const image_extensions[][2] = {
    {".jpg", ".JPG"},   {".png", ".PNG"},   {".jpeg", ".JPEG"}, {".jfif", ".JFIF"},
    {".bmp", ".BMP"},   {".gif", ".GIF"},   {".tif", ".TIF"},   {".tiff", ".TIFF"},
    {".webp", ".WEBP"}, {".heic", ".HEIC"}, {".avif", ".AVIF"}};

bool dc_has_extension(const char *name, const char *extension) {
    const char *dot = strrchr(name, '.');
    return dot && dc_strcasecmp(dot, extension) == 0;
}

dc_file_kind dc_file_kind_of(const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot) return DC_FILE_OTHER;
    for (int i = 0; i < DC_COUNT(image_extensions); i++)
        if (dc_strcasecmp(dot, image_extensions[i][0]) == 0) return DC_FILE_IMAGE;
    return dc_strcasecmp(dot, ".xml") == 0 ? DC_FILE_XML : DC_FILE_OTHER;
}

void dc_fix_slashes(char *path) {
    while ((path = strchr(path, '\\'))) *path = '/';
}

static int stem_length(const char *name) {
    return dc_file_kind_of(name) == DC_FILE_OTHER ? (int)strlen(name)
                                                  : (int)(strrchr(name, '.') - name);
}

const char *dc_file_stem(dc_ctx *ctx, dc_pool *pool, const char *name) {
    return dc_pool_format(ctx, pool, "%.*s", stem_length(name), name);
}

/* Leaves "a.v2" of "a.v2.jpg.xml". */
static char *cut_extensions(char *name) {
    while (name && dc_file_kind_of(name) != DC_FILE_OTHER) *strrchr(name, '.') = '\0';
    return name;
}

const char *dc_without_end_slashes(dc_ctx *ctx, dc_pool *pool, const char *path) {
    size_t end = strlen(path);
    while (end > (size_t)dc_root_length(path) && dc_is_slash(path[end - 1])) end--;
    return dc_forward_slashes(dc_pool_format(ctx, pool, "%.*s", (int)end, path));
}

const char *dc_parent_folder(dc_ctx *ctx, dc_pool *pool, const char *path) {
    const char *base = dc_base_name(path);
    if (!*base || strcmp(base, ".") == 0 || strcmp(base, "..") == 0)
        return dc_pool_format(ctx, pool, "%s%s..", path, *base ? "/" : "");
    if (base == path) return ".";
    return dc_pool_format(ctx, pool, "%.*s", DC_MAX((int)(base - path) - 1, dc_root_length(path)),
                          path);
}

const char *dc_shared_folder(dc_ctx *ctx, dc_pool *pool, const char *a, const char *b) {
    size_t length = 0;
    for (size_t i = 0;; i++) {
        if ((!a[i] || a[i] == '/') && (!b[i] || b[i] == '/')) length = i;
        if (!a[i] || a[i] != b[i]) break;
    }
    return a[length] ? dc_pool_format(ctx, pool, "%.*s", (int)length, a) : a;
}

typedef struct {
    dc_ctx *ctx;
    dc_listing *listing;
    dc_file_kind kind;
} lister;

static bool add_files(void *user, const dc_walked_folder *folder) {
    const lister *l = user;
    dc_listing *listing = l->listing;
    if (folder->is_repeat) return false;
    for (int i = 0; i < folder->file_count; i++) {
        if (dc_file_kind_of(folder->files[i]) != l->kind ||
            !dc_grow(l->ctx, &listing->names, &listing->capacity, (size_t)listing->count + 1,
                     sizeof *listing->names))
            continue;
        listing->names[listing->count++] =
            dc_pool_format(l->ctx, &listing->pool, "%s%s%s", folder->inner,
                           folder->depth ? "/" : "", folder->files[i]);
        listing->is_nested |= folder->depth > 0;
    }
    return true;
}

static int by_stem(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int a_length = stem_length(a), b_length = stem_length(b);
    int order = strncmp(a, b, DC_MIN(a_length, b_length));
    return order ? order : a_length != b_length ? a_length - b_length : strcmp(a, b);
}

void dc_listing_read(dc_ctx *ctx, dc_listing *listing, const char *folder, dc_file_kind kind,
                     int depth) {
    dc_walk(ctx, folder, depth, add_files, &(lister){ctx, listing, kind});
    listing->by_path = dc_pool_alloc(ctx, &listing->pool, listing->count, sizeof(dc_id_entry));
    listing->by_base = dc_pool_alloc(ctx, &listing->pool, listing->count, sizeof(dc_id_entry));
    if (dc_ok(ctx) && listing->count)
        qsort(listing->names, listing->count, sizeof *listing->names, by_stem);
    for (int i = 0; i < listing->count && dc_ok(ctx); i++) {
        char *key = cut_extensions(dc_pool_format(ctx, &listing->pool, "%s", listing->names[i]));
        listing->by_path[i] = (dc_id_entry){{.text = key}, i};
        listing->by_base[i] = (dc_id_entry){{.text = key ? dc_base_name(key) : NULL}, i};
    }
    if (!dc_ok(ctx)) listing->count = 0;
    dc_id_sort(listing->by_path, listing->count);
    dc_id_sort(listing->by_base, listing->count);
}

/* Of two base names that differ in extensions alone. Higher is better. */
static int fit(const char *file, const char *name) {
    int length = stem_length(file);
    bool starts_alike = dc_strncasecmp(file, name, length) == 0;
    if (starts_alike && !name[length]) return 3;
    if (dc_strcasecmp(file, name) == 0) return 2;
    return starts_alike && length == stem_length(name);
}

static dc_listing_match find(const dc_listing *listing, const dc_id_entry *index,
                             const char *name) {
    enum { MOST_ALIKE = 32 }; /* more than that are namesakes in other folders */
    char key[DC_PATH_SIZE];
    snprintf(key, sizeof key, "%s", name);
    int count, best = -1;
    const dc_id_entry *alike =
        dc_id_find_all(index, listing->count, (dc_id){.text = cut_extensions(key)}, &count);
    if (count > MOST_ALIKE) return (dc_listing_match){alike[0].index, alike[1].index};
    dc_listing_match match = {-1, -1};
    for (int i = 0; i < count; i++) {
        int own = fit(dc_base_name(listing->names[alike[i].index]), dc_base_name(name));
        if (own == best && match.rival < 0) match.rival = alike[i].index;
        if (own > best) match = (dc_listing_match){alike[i].index, -1};
        best = DC_MAX(best, own);
    }
    return match;
}

dc_listing_match dc_listing_find(const dc_listing *listing, const char *name) {
    return find(listing, listing->by_path, name);
}

dc_listing_match dc_listing_find_base(const dc_listing *listing, const char *name) {
    return find(listing, listing->by_base, dc_base_name(name));
}

bool dc_holds(const char *folder, dc_file_kind kind) {
    dc_folder *entries = dc_folder_open(folder);
    bool found = false;
    for (dc_folder_entry entry; !found && dc_folder_next(entries, &entry);)
        found = entry.name[0] != '.' && dc_file_kind_of(entry.name) == kind;
    dc_folder_close(entries);
    return found;
}

static bool has_file(const char *folder, const char *name, const char *extension) {
    char path[DC_PATH_SIZE];
    return snprintf(path, sizeof path, "%s/%s%s", folder, name, extension) < DC_PATH_SIZE &&
           dc_is_file(path);
}

bool dc_has_image(const char *folder, const char *name) {
    if (has_file(folder, name, "")) return true;
    if (dc_file_kind_of(name) == DC_FILE_IMAGE) return false;
    for (int i = 0; i < 2 * DC_COUNT(image_extensions); i++)
        if (has_file(folder, name, image_extensions[i / 2][i % 2])) return true;
    return false;
}

void dc_listing_release(dc_listing *listing) {
    free(listing->names);
    dc_pool_release(&listing->pool);
    *listing = (dc_listing){0};
}
