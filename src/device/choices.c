#include "device/choices.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/os/system.h"
#include "base/random.h"

static FILE *open_cache(bool writing) {
    char cache[DC_PATH_SIZE], folder[DC_PATH_SIZE], path[DC_PATH_SIZE];
    bool has_cache = dc_path_variable("XDG_CACHE_HOME", cache) || dc_home_folder(cache);
    dc_ctx *quiet = has_cache ? dc_ctx_new() : NULL;
    bool ready = quiet && dc_cache_home(quiet, cache) && dc_path(quiet, folder, "%s/detc", cache) &&
                 dc_path(quiet, path, "%s/algorithms.txt", folder) &&
                 (!writing || dc_make_folder(quiet, folder) == DC_OK);
    dc_ctx_free(quiet);
    return ready ? dc_os_fopen(path, writing ? "a" : "r") : NULL;
}

static uint64_t checksum(uint64_t key, const dc_choice *choice) {
    return dc_random_key(key, dc_hash(choice, sizeof *choice));
}

/* A line is a key, a checksum, a library and its words, in hexadecimal. */
static void load(dc_ctx *ctx, dc_memo *stored) {
    FILE *file = open_cache(false);
    if (!file) return;
    for (char line[512]; fgets(line, sizeof line, file);) {
        char *next;
        uint64_t key = strtoull(line, &next, 16), sum = strtoull(next, &next, 16);
        dc_choice choice = {.library = (uint32_t)strtoul(next, &next, 16)};
        for (int i = 0; i < DC_COUNT(choice.words); i++)
            choice.words[i] = (uint32_t)strtoul(next, &next, 16);
        if (sum == checksum(key, &choice) && !dc_memo_find(stored, &key, sizeof key))
            dc_memo_add(ctx, stored, &key, sizeof key, &choice, sizeof choice, NULL);
    }
    fclose(file);
}

const dc_choice *dc_choices_find(dc_ctx *ctx, dc_choices *choices, uint64_t key) {
    if (!choices->loaded) load(ctx, &choices->stored);
    choices->loaded = true;
    return dc_memo_find(&choices->stored, &key, sizeof key);
}

void dc_choices_add(uint64_t key, const dc_choice *choice) {
    FILE *file = open_cache(true);
    if (!file) return;
    /* The newline comes first, to end whatever a writer that was killed left behind. */
    fprintf(file, "\n%llx %llx %x", (unsigned long long)key,
            (unsigned long long)checksum(key, choice), choice->library);
    for (int i = 0; i < DC_COUNT(choice->words); i++) fprintf(file, " %x", choice->words[i]);
    fclose(file);
}

void dc_choices_release(dc_choices *choices) {
    dc_memo_release(&choices->stored);
    choices->loaded = false;
}
