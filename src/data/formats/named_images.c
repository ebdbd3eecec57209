#include "data/formats/named_images.h"

#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/listing.h"
#include "data/formats/folders.h"

static void settle_folder(dc_draft *draft, const char *const *names, int count,
                          const char *subset) {
    dc_probes probes = {.count = DC_MIN(count, DC_MAX_PROBES)};
    for (int i = 0; i < probes.count; i++) probes.names[i] = names[dc_probe_index(i, count)];
    /* The search goes by the file's place and name, as for COCO's. */
    const char *source = draft->findings.source, *path = draft->path;
    if (subset && !strchr(subset, '/'))
        path = dc_pool_format(draft->ctx, &draft->scratch, "%.*s%s.json",
                              (int)(dc_base_name(path) - path), path, subset);
    if (!path) return;
    draft->findings.source = path;
    dc_draft_set_images_folder(draft,
                               dc_find_coco_images(&draft->findings, &draft->scratch, &probes));
    draft->findings.source = source;
}

/* The extension may be missing or in another case, but not be another one. */
static const char *single(const dc_listing *files, dc_listing_match match, const char *name) {
    const char *found = match.index >= 0 && match.rival < 0 ? files->names[match.index] : NULL;
    name = dc_base_name(name);
    return found && dc_strncasecmp(dc_base_name(found), name, strlen(name)) == 0 ? found : NULL;
}

static const char *search(dc_draft *draft, const dc_listing *files, const char *name,
                          dc_image_hints hints, bool is_unique) {
    const char *found = single(files, dc_listing_find(files, name), name);
    if (found || !is_unique) return found;
    found = single(files, dc_listing_find_base(files, name), name);
    const char *own = !found && hints.own_name ? hints.own_name(dc_base_name(name)) : NULL;
    if (own) found = single(files, dc_listing_find_base(files, own), own);
    if (found) dc_found(&draft->findings, DC_FOUND_MOVED, draft->path, "%s as %s", name, found);
    return found;
}

void dc_find_named_images(dc_draft *draft, const char **names, int count, dc_image_hints hints) {
    dc_ctx *ctx = draft->ctx;
    dc_dataset *set = draft->set;
    if (!set->images_folder && count && dc_ok(ctx))
        settle_folder(draft, names, count, hints.subset);
    dc_id_entry *bases = dc_pool_alloc(ctx, &draft->scratch, count, sizeof *bases);
    if (!dc_ok(ctx)) return;
    for (int i = 0; i < count; i++) bases[i] = (dc_id_entry){{.text = dc_base_name(names[i])}, i};
    dc_id_sort(bases, count);
    dc_listing files = {0};
    char path[DC_PATH_SIZE];
    for (int i = 0, claims; i < count && dc_ok(ctx); i++) {
        const bool is_absolute = dc_is_absolute(names[i]);
        snprintf(path, sizeof path, "%s%s%s", is_absolute ? "" : set->images_folder,
                 is_absolute ? "" : "/", names[i]);
        if (dc_is_file(path)) continue;
        if (!files.by_path)
            dc_listing_read(ctx, &files, set->images_folder, DC_FILE_IMAGE, DC_ANY_DEPTH);
        dc_id_find_all(bases, count, (dc_id){.text = dc_base_name(names[i])}, &claims);
        const char *found = search(draft, &files, names[i], hints, claims == 1);
        if (found) found = dc_pool_format(ctx, &set->pool, "%s", found);
        if (found) names[i] = found;
    }
    dc_listing_release(&files);
}

void dc_draft_find_images(dc_draft *draft, dc_image_hints hints) {
    dc_dataset *set = draft->set;
    const char **names =
        dc_pool_alloc(draft->ctx, &draft->scratch, set->image_count, sizeof *names);
    if (!dc_ok(draft->ctx)) return;
    for (int i = 0; i < set->image_count; i++) names[i] = set->images[i].file_name;
    dc_find_named_images(draft, names, set->image_count, hints);
    for (int i = 0; i < set->image_count; i++) set->images[i].file_name = names[i];
}
