#include "data/splits/search.h"

#include <stdlib.h>
#include <string.h>

#include "base/memo.h"
#include "base/text/text.h"
#include "data/dataset/listing.h"
#include "data/formats/folders.h"
#include "data/formats/split_list.h"

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    const char *xml_folder;
    dc_found_lists *of;
    dc_listing xml; /* read when it is first needed */
    bool has_any;
    bool is_far; /* from the usual places, so that a list's name alone proves nothing */
} list_search;

/* Whether most lines name an XML file, as they do not in a log or in YOLO's labels. */
static bool names_xml(list_search *l, const char *path, dc_found_lists *seen) {
    if (!l->xml.by_base) dc_listing_read(l->ctx, &l->xml, l->xml_folder, DC_FILE_XML, DC_ANY_DEPTH);
    char *text = dc_peek(l->ctx, path);
    dc_split_list list = {.rest = text};
    int lead = 0;
    for (const char *line; (line = dc_split_list_next(&list));) {
        dc_list_entry entry = {0};
        int xml = -1;
        while (xml < 0 && dc_list_entry_next(&entry, line))
            if (dc_list_entry_is_plain(&entry))
                xml = dc_listing_find_base(&l->xml, entry.name).index;
        lead += xml >= 0 ? 1 : -(*line != '#');
        if (xml < 0) continue;
        seen->images += dc_hash(entry.name, strlen(entry.name));
        seen->has_flags |= dc_list_entry_has_flag(&entry);
    }
    free(text);
    if (lead < 0 || !seen->images) return false;
    const char *folder = dc_find_listed_xml(l->ctx, l->pool, path);
    return folder && dc_is_same_file(folder, l->xml_folder);
}

static bool is_blank(const list_search *l, const char *path) {
    char *text = dc_peek(l->ctx, path);
    bool blank = text && !text[strspn(text, DC_SPACES)];
    free(text);
    return blank;
}

static bool is_exact(const char *name) {
    return dc_is_split_word(name) && dc_has_extension(name, ".txt");
}

static void visit_list(list_search *l, const char *folder, const char *name) {
    dc_split_role role = dc_role_of_path(name);
    if (role == DC_UNNAMED_SPLIT || l->of[role].exact) return;
    const char *path = dc_pool_format(l->ctx, l->pool, "%s/%s", folder, name);
    dc_found_lists seen = {.loose = path}, *lists = &l->of[role];
    bool exact = is_exact(name) && !l->is_far;
    bool is_vocs = exact && dc_is_annotations(l->xml_folder) && strcmp(folder, l->xml_folder) != 0;
    if (!path || (is_vocs ? is_blank(l, path) : !names_xml(l, path, &seen))) return;
    l->has_any = true;
    if (exact)
        lists->exact = path;
    else if (!lists->loose)
        *lists = seen;
    else if (seen.images != lists->images)
        lists->rival = path;
}

static bool may_be_list(const char *name) {
    return dc_has_extension(name, ".txt") || dc_has_extension(name, ".list") ||
           dc_has_extension(name, ".lst") || dc_has_extension(name, ".csv");
}

static bool visit_lists(void *user, const dc_walked_folder *folder) {
    for (int exact = 1; exact >= 0; exact--)
        for (int i = 0; i < folder->file_count; i++)
            if (may_be_list(folder->files[i]) && is_exact(folder->files[i]) == exact)
                visit_list(user, folder->path, folder->files[i]);
    return true;
}

void dc_search_lists(dc_ctx *ctx, dc_pool *pool, const char *xml_folder, const char *parent,
                     dc_found_lists of[DC_UNNAMED_SPLIT]) {
    memset(of, 0, DC_UNNAMED_SPLIT * sizeof *of);
    const char *sets = dc_find_folder(ctx, pool, parent, "ImageSets");
    const char *places[] = {dc_find_folder(ctx, pool, sets, "Main"), sets, parent, xml_folder};
    list_search l = {ctx, pool, xml_folder, .of = of};
    for (int i = 0; i < DC_COUNT(places) && !l.has_any; i++)
        if (places[i]) dc_walk(ctx, places[i], 0, visit_lists, &l);
    l.is_far = true;
    if (parent && !l.has_any) dc_walk(ctx, parent, 2, visit_lists, &l);
    dc_listing_release(&l.xml);
}
