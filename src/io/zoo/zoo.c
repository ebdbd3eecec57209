#include "io/zoo/zoo.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/disk.h"
#include "base/text/text.h"

enum { SHA256_DIGITS = 64 };

const dc_zoo_model *dc_zoo_find(const char *name) {
    for (const dc_zoo_model *m = dc_zoo_models(); m->name; m++)
        if (strcmp(m->name, name) == 0) return m;
    return NULL;
}

const dc_zoo_model *dc_zoo_meant_by(const char *word) {
    return dc_is_file(word) ? NULL : dc_zoo_find(word);
}

const char *dc_zoo_near_name(const char *word) {
    const char *best = NULL;
    for (const dc_zoo_model *m = dc_zoo_models(); m->name; m++)
        if (dc_is_near(word, m->name) &&
            (!best || dc_edit_distance(word, m->name) < dc_edit_distance(word, best)))
            best = m->name;
    return best;
}

bool dc_zoo_size_is_exact(const dc_zoo_model *model) {
    return model->sha256 && strlen(model->sha256) == SHA256_DIGITS;
}

bool dc_zoo_url(dc_ctx *ctx, char url[DC_PATH_SIZE], const dc_zoo_model *model) {
    const char *host = model->address[0] == '/' ? getenv("HF_ENDPOINT") : "";
    if (model->address[0] == '/' && !(host && *host)) host = "https://huggingface.co";
    int length = (int)strlen(host);
    while (length && host[length - 1] == '/') length--;
    return dc_path(ctx, url, "%.*s%s", length, host, model->address);
}

bool dc_zoo_path(dc_ctx *ctx, char path[DC_PATH_SIZE], const dc_zoo_model *model) {
    char caches[DC_PATH_SIZE];
    const char *extension = strrchr(dc_base_name(model->address), '.');
    return dc_cache_home(ctx, caches) &&
           dc_path(ctx, path, "%s/detc/%s%s", caches, model->name, extension ? extension : "");
}

bool dc_zoo_is_at(const dc_zoo_model *model, const char *path) {
    dc_file_info info;
    return dc_os_stat(path, &info) && info.kind == DC_IS_FILE &&
           (!dc_zoo_size_is_exact(model) || info.size == model->size);
}

static void catch_slip(dc_ctx *ctx, const char *word) {
    dc_file_info info;
    const char *near =
        dc_base_name(word) != word || dc_os_lstat(word, &info) ? NULL : dc_zoo_near_name(word);
    if (near)
        dc_fail(ctx, DC_ERR_IO, "%s: there is no such file or model; did you mean %s?", word, near);
}

/* A config may name a model by its place in the cache, before it is there. */
static const dc_zoo_model *missing_from_cache(const char *word) {
    char path[DC_PATH_SIZE];
    dc_ctx *quiet = dc_is_file(word) ? NULL : dc_ctx_new(); /* there may be no cache */
    const dc_zoo_model *found = NULL;
    for (const dc_zoo_model *m = dc_zoo_models(); quiet && m->name && !found; m++)
        if (dc_zoo_path(quiet, path, m) && strcmp(path, word) == 0) found = m;
    dc_ctx_free(quiet);
    return found;
}

dc_status dc_zoo_locate(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *word) {
    char url[DC_PATH_SIZE];
    const dc_zoo_model *model = dc_zoo_meant_by(word);
    if (!model) model = missing_from_cache(word);
    if (!model) {
        catch_slip(ctx, word);
        dc_path(ctx, path, "%s", word);
    } else if (dc_zoo_path(ctx, path, model) && dc_ok(ctx) && !dc_zoo_is_at(model, path)) {
        dc_fetch_fn *fetch = dc_ctx_fetcher(ctx);
        bool is_fetched = fetch && fetch(ctx, model->name) == DC_OK;
        if (!is_fetched && dc_zoo_url(ctx, url, model))
            dc_fail(ctx, DC_ERR_IO, "%s %s; run `detc pull %s`, or save %s as %s", model->name,
                    dc_is_file(path) ? "has the wrong size in the cache" : "is not in the cache",
                    model->name, url, path);
    }
    return dc_ctx_status(ctx);
}
