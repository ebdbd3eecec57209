#include "io/weights/weight_table.h"

#include <stdio.h>
#include <string.h>

#include "base/text/text.h"

enum { MOST_MODELS = 16 };

/* The prefixes under which a file has a model. */
typedef struct {
    char prefix[MOST_MODELS][DC_WEIGHT_NAME_SIZE];
    int count;
} models;

bool dc_names_extra_copy(const char *name) {
    /* Averages; MoCo's key encoder; BYOL's target network. */
    static const char *const words[] = {"ema",      "swa", "avg", "averaged",
                                        "momentum", "k",   "key", "target"};
    for (size_t length; *name; name += length + (name[length] != '\0')) {
        length = strcspn(name, "._");
        for (int i = 0; i < DC_COUNT(words); i++)
            if (strlen(words[i]) == length && dc_strncasecmp(name, words[i], length) == 0)
                return true;
    }
    return false;
}

/* Where `part` starts in the name, at its start or after a dot; or NULL. */
static const char *find_part(const char *name, const char *part) {
    const char *at = strstr(name, part);
    while (at && at != name && at[-1] != '.') at = strstr(at + 1, part);
    return at;
}

/* Removes the levels that torch.compile, FSDP and activation checkpointing put in anywhere, and
 * those that DataParallel and Hugging Face's classifiers put first. */
static const char *without_wrappers(dc_weight_source *source, const char *name) {
    static const char *const anywhere[] = {"_orig_mod.", "_fsdp_wrapped_module.",
                                           "_checkpoint_wrapped_module."};
    char *plain = dc_source_text(source, name, strlen(name)), *end = plain;
    if (!plain) return name;
    for (size_t length; *name; name += length) {
        length = strcspn(name, ".");
        length += name[length] == '.';
        bool wraps =
            end == plain && (dc_starts_with(name, "module.") || dc_starts_with(name, "resnet.") ||
                             dc_starts_with(name, "dinov2."));
        for (int i = 0; i < DC_COUNT(anywhere); i++) wraps |= dc_starts_with(name, anywhere[i]);
        if (!wraps) end = (char *)memcpy(end, name, length) + length;
    }
    *end = '\0';
    return plain;
}

static void add(dc_weight_source *source, models *m, const char *name, const char *end) {
    char prefix[DC_WEIGHT_NAME_SIZE];
    snprintf(prefix, sizeof prefix, "%.*s", (int)(end - name), name);
    for (int i = 0; i < m->count; i++)
        if (strcmp(m->prefix[i], prefix) == 0) return;
    if (m->count == MOST_MODELS)
        dc_source_fail(source, "the file passes the limit of %d models", MOST_MODELS);
    else
        memcpy(m->prefix[m->count++], prefix, sizeof prefix);
}

/* Where a ResNet's own names start in that of its first block's weight; NULL for any other tensor.
 * The last mark is of a ResNet whose children were put in a Sequential. */
static const char *resnet_start(const char *name) {
    static const char *const marks[] = {"layer1.0.conv1.weight",
                                        "embedder.embedder.convolution.weight", "4.0.conv1.weight"};
    for (int i = 0; i < DC_COUNT(marks); i++) {
        const char *at = find_part(name, marks[i]);
        if (at) return at;
    }
    return NULL;
}

static bool is_in_detector(const models *m, int detectors, const char *name) {
    for (int i = 0; i < detectors; i++)
        if (dc_starts_with(name, m->prefix[i]) &&
            dc_starts_with(name + strlen(m->prefix[i]), "backbone."))
            return true;
    return false;
}

/* A ResNet that is called the backbone stands for the model whose backbone it is. */
static const char *owner_end(const char *name, const char *start) {
    const char *backbone = find_part(name, "backbone.layer1.0.");
    if (!backbone) backbone = find_part(name, "backbone.body.layer1.0.");
    return backbone ? backbone : start;
}

static void find_models(dc_weight_source *source, const dc_weight_list *list, models *m) {
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->items[i].weight.name, *neck = find_part(name, "neck.fpn_convs.");
        if (neck) add(source, m, name, neck);
    }
    int detectors = m->count;
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->items[i].weight.name, *start = resnet_start(name);
        if (start && !is_in_detector(m, detectors, name))
            add(source, m, name, owner_end(name, start));
    }
}

/* The one without a prefix, or else the only one that is no extra copy; or -1. */
static int choose(const models *m) {
    int chosen = -1, originals = 0;
    for (int i = 0; i < m->count; i++) {
        if (!*m->prefix[i] || m->count == 1) return i;
        if (dc_names_extra_copy(m->prefix[i])) continue;
        chosen = i;
        originals++;
    }
    return originals == 1 ? chosen : -1;
}

/* The model with the longest prefix that the name has, or -1. */
static int model_of(const models *m, const char *name) {
    int found = -1;
    for (int i = 0; i < m->count; i++)
        if (dc_starts_with(name, m->prefix[i]) &&
            (found < 0 || strlen(m->prefix[i]) > strlen(m->prefix[found])))
            found = i;
    return found;
}

/* mmcv's EMAHook keeps its copy among the model's own tensors, under flattened names. */
static bool is_flattened_copy(const char *name) {
    return dc_starts_with(name, "ema_") && !strchr(name, '.');
}

static void keep(dc_weight_source *source, dc_weight_list *list, const models *m, int chosen,
                 const char *others) {
    const char *prefix = m->prefix[chosen];
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        dc_stored_tensor tensor = list->items[i];
        if (model_of(m, tensor.weight.name) != chosen) continue;
        tensor.weight.name += strlen(prefix);
        if (!is_flattened_copy(tensor.weight.name))
            list->items[kept++] = tensor;
        else if (!*others)
            others = "\"ema_\"";
    }
    if (*prefix || kept < list->count)
        dc_note(source->ctx, "%s: taking the %zu tensors %s%s%s, of %zu%s%s", source->name, kept,
                *prefix ? "under \"" : "without a prefix", prefix, *prefix ? "\"" : "", list->count,
                *others ? "; passing over " : "", others);
    list->count = kept;
}

/* Such names may be those of a backbone that a program has registered, with a ResNet inside. */
static bool is_one_backbone(const dc_weight_list *list, const models *m) {
    for (size_t i = 0; i < list->count; i++)
        if (!dc_starts_with(list->items[i].weight.name, "backbone.")) return false;
    return m->count == 1 && strcmp(m->prefix[0], "backbone.") != 0 &&
           strcmp(m->prefix[0], "backbone.module.") != 0;
}

void dc_unwrap_model(dc_weight_source *source, dc_weight_list *list) {
    for (size_t i = 0; i < list->count; i++)
        list->items[i].weight.name = without_wrappers(source, list->items[i].weight.name);
    models m = {.count = 0};
    find_models(source, list, &m);
    if (!m.count || !dc_ok(source->ctx) || is_one_backbone(list, &m)) return;
    int chosen = choose(&m);
    char others[1024] = "";
    for (int i = 0; i < m.count; i++)
        if (i != chosen)
            dc_append(others, sizeof others, "%s\"%s\"", *others ? ", " : "", m.prefix[i]);
    if (chosen >= 0)
        keep(source, list, &m, chosen, others);
    else
        dc_source_fail(source,
                       "it holds %d models, under the prefixes %s; save the one to use in a file "
                       "of its own",
                       m.count, others);
}
