/* Looks at every image file before work starts, so that none can end a run part-way. */
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/dataset.h"
#include "data/dataset/listing.h"

enum { DEEP_IMAGES_TO_DECODE = 100 };

typedef struct {
    dc_ctx *ctx;
    dc_dataset *set;
    dc_listing files;        /* under the images folder; read when the first image is missing */
    dc_id_entry *base_names; /* of the set's images; likewise */
    dc_findings findings;
    bool *sound; /* [image_count] */
} checker;

/* What one file showed. */
typedef struct {
    dc_image_info info;
    bool is_flat;
    dc_ctx *failure; /* NULL if it can be read */
} inspection;

static void prepare_search(checker *c) {
    const dc_dataset *set = c->set;
    dc_listing_read(c->ctx, &c->files, set->images_folder, DC_FILE_IMAGE, DC_ANY_DEPTH);
    c->base_names = dc_alloc(c->ctx, set->image_count, sizeof *c->base_names);
    if (!c->base_names) return;
    for (int i = 0; i < set->image_count; i++)
        c->base_names[i] = (dc_id_entry){{.text = dc_base_name(set->images[i].file_name)}, i};
    dc_id_sort(c->base_names, set->image_count);
}

/* Labels often keep the folders of the machine that made them. A base name can stand for the path
 * if just one file, and just one image of the set, has it. */
static bool search(checker *c, dc_dataset_image *image) {
    dc_dataset *set = c->set;
    if (!c->base_names) prepare_search(c);
    if (!dc_ok(c->ctx)) return false;
    const char *base = dc_base_name(image->file_name), *found = NULL;
    dc_listing_match match = dc_listing_find_base(&c->files, base);
    /* The extension may be missing or in another case, but not be another one. */
    if (match.index >= 0 &&
        dc_strncasecmp(dc_base_name(c->files.names[match.index]), base, strlen(base)) == 0)
        found = c->files.names[match.index];
    int claims;
    dc_id_find_all(c->base_names, set->image_count, (dc_id){.text = base}, &claims);
    if (!found || match.rival >= 0 || claims != 1) {
        dc_found(&c->findings,
                 set->skip_bad_images ? DC_FOUND_SKIPPED_IMAGE : DC_FOUND_MISSING_IMAGE,
                 image->path, "tried %s, then \"%s\" anywhere under %s, which %s", image->path,
                 base, set->images_folder, found ? "is ambiguous" : "has no such file");
        return false;
    }
    dc_found(&c->findings, DC_FOUND_MOVED, set->source, "%s as %s", image->file_name, found);
    const char *path = dc_pool_format(c->ctx, &set->pool, "%s/%s", set->images_folder, found);
    if (!path) return false;
    dc_protect(c->ctx, path);
    image->path = path;
    image->file_name = path + strlen(set->images_folder) + 1;
    return true;
}

static void find_files(checker *c) {
    const dc_dataset *set = c->set;
    for (int i = 0; i < set->image_count && dc_ok(c->ctx); i++) {
        dc_dataset_image *image = &set->images[i];
        if (!*image->file_name)
            dc_fail(c->ctx, DC_ERR_DATA, "%s: images[%d] has no file_name", set->source, i);
        if (!dc_found_error(&c->findings, DC_FOUND_BAD_LABELS, set->source))
            c->sound[i] = dc_is_file(image->path) || search(c, image);
    }
    const dc_tally *missing = &c->findings.tallies[DC_FOUND_MISSING_IMAGE];
    if (missing->count && !set->log)
        dc_fail(c->ctx, DC_ERR_IO, "%s: %d of %d image files are missing; for the first, %s",
                set->source, missing->count, set->image_count, missing->first);
}

/* Labelling programs differ on whether they apply EXIF. After a quarter turn, the size tells. */
static void settle_frame(checker *c, dc_dataset_image *image, const dc_image_info *info) {
    bool swaps = dc_exif_swaps_sides(info->orientation);
    if (info->orientation != 1 && !image->decoding.ignore_exif) {
        bool size_tells = swaps && info->width != info->height;
        image->decoding.ignore_exif =
            size_tells && image->width == info->width && image->height == info->height;
        dc_finding_kind told = image->decoding.ignore_exif ? DC_FOUND_UNTURNED : DC_FOUND_TURNED;
        dc_found(&c->findings, size_tells ? told : DC_FOUND_UNSURE_TURN, image->path, "%s",
                 image->file_name);
    }
    bool turns = swaps && !image->decoding.ignore_exif;
    int width = turns ? info->height : info->width, height = turns ? info->width : info->height;
    if (image->width && (image->width != width || image->height != height))
        dc_found(&c->findings, DC_FOUND_WRONG_SIZE, image->path, "%s is %d x %d, not %d x %d",
                 image->file_name, width, height, image->width, image->height);
    image->width = width;
    image->height = height;
}

static inspection decode(const dc_dataset_image *image, dc_ctx *ctx) {
    inspection seen = {0};
    dc_image pixels = {0};
    dc_decode_options options = {.ignore_exif = true, .levels = image->decoding.levels};
    if (dc_image_read_with(ctx, &pixels, image->path, options, &seen.info) == DC_OK)
        seen.is_flat = seen.info.is_16_bit && dc_looks_blank(seen.info.range, options.levels);
    dc_image_release(&pixels);
    return seen;
}

/* Threads run this side by side. Without memory for a context, it finds no size. */
static inspection inspect(const dc_dataset *set, int index) {
    inspection seen = {0};
    dc_ctx *ctx = dc_ctx_new();
    if (!ctx) return seen;
    int spacing = DC_CEIL_DIV(set->image_count, DEEP_IMAGES_TO_DECODE);
    if (dc_image_probe(ctx, set->images[index].path, &seen.info) == DC_OK &&
        (set->log || set->skip_bad_images || !seen.info.ends_well ||
         (seen.info.is_16_bit && index % spacing == 0)))
        seen = decode(&set->images[index], ctx);
    if (dc_ok(ctx))
        dc_ctx_free(ctx);
    else
        seen.failure = ctx;
    return seen;
}

/* Returns whether the image can be used. */
static bool judge(checker *c, dc_dataset_image *image, const inspection *seen) {
    dc_status status = seen->failure ? dc_ctx_status(seen->failure) : DC_OK;
    if (status == DC_OK && !seen->info.width) {
        dc_fail(c->ctx, DC_ERR_MEMORY, "out of memory while checking %s", image->path);
    } else if (status == DC_OK) {
        settle_frame(c, image, &seen->info);
        c->set->samples = dc_range_union(c->set->samples, seen->info.range);
        if (seen->is_flat)
            dc_found(&c->findings, DC_FOUND_DIM, image->path, "%s", image->file_name);
    } else if (status == DC_ERR_MEMORY) {
        dc_fail(c->ctx, status, "%s", dc_error(seen->failure));
    } else if (c->set->skip_bad_images) {
        dc_found(&c->findings, DC_FOUND_SKIPPED_IMAGE, image->path, "%s", dc_error(seen->failure));
    } else {
        dc_fail(c->ctx, status, "%s; replace it, or set data.skip_bad_images to true",
                dc_error(seen->failure));
        dc_found_error(&c->findings, DC_FOUND_BAD_IMAGE, image->path);
    }
    return status == DC_OK;
}

static void check_files(checker *c) {
    dc_dataset *set = c->set;
    inspection *seen = dc_alloc(c->ctx, set->image_count, sizeof *seen);
    if (!seen) return;
#pragma omp parallel for schedule(dynamic, 16)
    for (int i = 0; i < set->image_count; i++)
        if (c->sound[i]) seen[i] = inspect(set, i);
    for (int i = 0; i < set->image_count; i++) {
        if (c->sound[i] && dc_ok(c->ctx)) c->sound[i] = judge(c, &set->images[i], &seen[i]);
        dc_ctx_free(seen[i].failure);
    }
    free(seen);
}

static void find_repeated_files(checker *c) {
    const dc_dataset *set = c->set;
    dc_id_entry *paths = dc_alloc(c->ctx, set->image_count, sizeof *paths);
    if (!paths) return;
    for (int i = 0; i < set->image_count; i++)
        paths[i] = (dc_id_entry){{.text = set->images[i].path}, i};
    dc_id_sort(paths, set->image_count);
    for (int i = 1; i < set->image_count; i++) {
        const dc_dataset_image *a = &set->images[paths[i - 1].index];
        const dc_dataset_image *b = &set->images[paths[i].index];
        if (strcmp(a->path, b->path) == 0 && dc_id_compare(a->id, b->id) != 0)
            dc_found(&c->findings, DC_FOUND_REPEATED_IMAGE, b->path, "%s has the ids %s and %s",
                     b->file_name, dc_id_format(a->id).text, dc_id_format(b->id).text);
    }
    free(paths);
}

dc_status dc_dataset_check_images(dc_ctx *ctx, dc_dataset *set) {
    checker c = {.ctx = ctx, .set = set, .findings = dc_findings_of(ctx, set)};
    c.sound = dc_alloc(ctx, set->image_count, sizeof *c.sound);
    if (c.sound) find_files(&c);
    if (c.sound && dc_ok(ctx)) check_files(&c);
    int listed = set->image_count;
    if (dc_ok(ctx)) dc_dataset_keep(set, c.sound);
    set->has_checked_images = true;
    set->skipped_images += listed - set->image_count;
    if (dc_ok(ctx)) find_repeated_files(&c);
    dc_findings_note(&c.findings);
    if (!set->image_count && !set->log)
        dc_fail(ctx, DC_ERR_DATA, "%s: none of its images can be read", set->source);
    dc_listing_release(&c.files);
    free(c.base_names);
    free(c.sound);
    return dc_dataset_check_boxes(ctx, set);
}
