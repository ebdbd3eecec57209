#include "engine/setup/backbone_file.h"

#include "base/os/system.h"
#include "base/text/text.h"
#include "io/zoo/zoo.h"

static const char *const models[] = {DC_USUAL_BACKBONE, "resnet50.a1_in1k"};

/* The variable's value, or else folder/name. */
static void folder_from(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *variable,
                        const char *folder, const char *name) {
    if (!dc_path_variable(variable, path)) dc_path(ctx, path, "%s/%s", folder, name);
}

/* Adds to the folder in `path` the first name that fits the pattern and, with `rest`, is a file. */
static bool first_match(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *pattern,
                        const char *rest) {
    dc_pool pool = {0};
    dc_folder_entry *entries;
    int count;
    dc_folder_list(ctx, &pool, path, &entries, &count);
    const char *folder = dc_pool_format(ctx, &pool, "%s", path);
    bool found = false;
    for (int i = 0; folder && i < count && !found; i++)
        found = dc_wildcard_matches(pattern, entries[i].name) &&
                dc_path(ctx, path, "%s/%s%s", folder, entries[i].name, rest) && dc_is_file(path);
    dc_pool_release(&pool);
    return found;
}

/* tools/get_voc.sh fills data/ in the source root, one folder above the program. */
static void source_data_folder(dc_ctx *ctx, char path[DC_PATH_SIZE]) {
    char program[DC_PATH_SIZE];
    dc_program_path(program);
    dc_path(ctx, path, "%.*s../data", (int)(dc_base_name(program) - program), program);
}

bool dc_backbone_find(dc_ctx *ctx, char path[DC_PATH_SIZE]) {
    char cache[DC_PATH_SIZE], source[DC_PATH_SIZE], hub[DC_PATH_SIZE], torch[DC_PATH_SIZE];
    dc_cache_home(ctx, cache);
    folder_from(ctx, hub, "HF_HOME", cache, "huggingface");
    folder_from(ctx, torch, "TORCH_HOME", cache, "torch");
    source_data_folder(ctx, source);
    const char *folders[] = {".", "data", source};
    for (int m = 0; m < DC_COUNT(models); m++) {
        for (int i = 0; i < DC_COUNT(folders); i++)
            if (dc_path(ctx, path, "%s/%s.safetensors", folders[i], models[m]) && dc_is_file(path))
                return true;
        if (dc_zoo_path(ctx, path, dc_zoo_find(models[m])) && dc_is_file(path)) return true;
        if (dc_path(ctx, path, "%s/hub/models--timm--%s/snapshots", hub, models[m]) &&
            first_match(ctx, path, "[!.]*", "/model.safetensors"))
            return true;
    }
    if (dc_path(ctx, path, "%s/hub/checkpoints", torch) &&
        first_match(ctx, path, "resnet50-*.pth", ""))
        return true;
    dc_zoo_path(ctx, path, dc_zoo_find(DC_USUAL_BACKBONE));
    return false;
}
