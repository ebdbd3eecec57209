#include "engine/setup/backbone_file.h"

#include "io/zoo/zoo.h"
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const models[] = {DC_USUAL_BACKBONE, "resnet50.a1_in1k"};

/* The variable's value, or else folder/name. */
static void folder_from(dc_ctx *ctx, char path[DC_PATH_SIZE], const char *variable,
                        const char *folder, const char *name) {
    const char *value = getenv(variable);
    if (value && *value)
        dc_path(ctx, path, "%s", value);
    else
        dc_path(ctx, path, "%s/%s", folder, name);
}

static bool first_match(dc_ctx *ctx, char pattern[DC_PATH_SIZE]) {
    glob_t matches = {0};
    bool found = glob(pattern, 0, NULL, &matches) == 0 && dc_is_file(matches.gl_pathv[0]) &&
                 dc_path(ctx, pattern, "%s", matches.gl_pathv[0]);
    globfree(&matches);
    return found;
}

/* tools/get_voc.sh fills data/ in the source root, one folder above the program. */
static void source_data_folder(dc_ctx *ctx, char path[DC_PATH_SIZE]) {
    char program[DC_PATH_SIZE] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = '\0';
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
        if (dc_path(ctx, path, "%s/hub/models--timm--%s/snapshots/*/model.safetensors", hub,
                    models[m]) &&
            first_match(ctx, path))
            return true;
    }
    if (dc_path(ctx, path, "%s/hub/checkpoints/resnet50-*.pth", torch) && first_match(ctx, path))
        return true;
    dc_zoo_path(ctx, path, dc_zoo_find(DC_USUAL_BACKBONE));
    return false;
}
