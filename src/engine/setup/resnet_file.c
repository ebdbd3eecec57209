/* Telling which ResNet a weight file holds. */
#include "engine/setup/backbone_file.h"

#include <stdio.h>
#include <string.h>

#include "base/text/text.h"
#include "io/weight_file.h"

enum {
    STAGES = 4,
    EXPANSION = 4,
    USUAL_BASE = 64,
    MOST_BASE = 256,
    USUAL_GROUPS = 32,
    MOST_GROUPS = 64,
    MOST_GROUP_WIDTH = 64
};

/* Those of models/backbones/resnet.c. */
static const struct {
    const char *type;
    bool bottleneck;
    int base_width; /* 0 without groups */
    int blocks[STAGES];
} types[] = {
    {"resnet18", false, 0, {2, 2, 2, 2}},   {"resnet34", false, 0, {3, 4, 6, 3}},
    {"resnet50", true, 0, {3, 4, 6, 3}},    {"resnet101", true, 0, {3, 4, 23, 3}},
    {"resnet152", true, 0, {3, 8, 36, 3}},  {"resnext50", true, 4, {3, 4, 6, 3}},
    {"resnext101", true, 8, {3, 4, 23, 3}},
};

/* As its first block and its counts of blocks show it. */
typedef struct {
    dc_ctx *ctx;
    const char *path;
    const dc_weight_file *file;
    bool bottleneck;
    int64_t base, width, group_width;
    int blocks[STAGES];
} resnet;

#define refuse(r, format, ...)                                                                     \
    dc_fail((r)->ctx, DC_ERR_DATA,                                                                 \
            "%s holds no ResNet-18, 34, 50, 101 or 152, or ResNeXt-50 or 101: " format, (r)->path, \
            __VA_ARGS__)

/* Stages and convolutions count from 1, as in their names. */
static const dc_weight *find_conv(const resnet *r, int stage, int block, int conv) {
    char name[64];
    snprintf(name, sizeof name, "backbone.layer%d.%d.conv%d.weight", stage, block, conv);
    return dc_weight_file_find(r->file, DC_WEIGHTS_MODEL, name);
}

/* Variants such as ResNet-D and SE-ResNet have further layers. */
static void check_names(const resnet *r) {
    static const char *const known[] = {"conv1.weight",
                                        "bn1.*",
                                        "layer[1-4].*[0-9].conv[1-3].weight",
                                        "layer[1-4].*[0-9].bn[1-3].*",
                                        "layer[1-4].0.downsample.0.weight",
                                        "layer[1-4].0.downsample.1.*"};
    for (int i = 0; i < dc_weight_file_count(r->file, DC_WEIGHTS_MODEL); i++) {
        const dc_weight *w = dc_weight_file_at(r->file, DC_WEIGHTS_MODEL, i);
        if (!dc_starts_with(w->name, "backbone.")) continue;
        const char *name = w->name + strlen("backbone.");
        bool fits = false;
        for (int j = 0; j < DC_COUNT(known); j++) fits |= dc_wildcard_matches(known[j], name);
        if (!fits || (strstr(name, "downsample.1.") && w->rank > 1))
            refuse(r, "none of those has its %s", name);
    }
}

static void expect_conv(const resnet *r, const dc_weight *w, int64_t out, int64_t in, int kernel) {
    if (!w)
        refuse(r, "%s", "a block lacks one of its convolutions");
    else if (w->rank != 4 || w->shape[0] != out || w->shape[1] != in || w->shape[2] != kernel ||
             w->shape[3] != kernel)
        refuse(r, "its %s is not %lldx%lldx%dx%d", w->name, (long long)out, (long long)in, kernel,
               kernel);
}

static void check_shapes(const resnet *r) {
    int64_t in = r->base;
    for (int s = 0; s < STAGES; s++) {
        int64_t width = r->width << s, out = (r->bottleneck ? EXPANSION : 1) * r->base << s;
        for (int b = 0; b < r->blocks[s]; b++, in = out) {
            expect_conv(r, find_conv(r, s + 1, b, 1), width, in, r->bottleneck ? 1 : 3);
            expect_conv(r, find_conv(r, s + 1, b, 2), width, r->group_width << s, 3);
            if (r->bottleneck) expect_conv(r, find_conv(r, s + 1, b, 3), out, width, 1);
        }
    }
}

static bool measure(resnet *r) {
    const dc_weight *stem = dc_weight_file_find(r->file, DC_WEIGHTS_MODEL, "backbone.conv1.weight");
    const dc_weight *spatial = find_conv(r, 1, 0, 2);
    check_names(r);
    if (!stem || !spatial || spatial->rank != 4 || !spatial->count) {
        refuse(r, "its tensors have other names, such as %s",
               dc_weight_file_count(r->file, DC_WEIGHTS_MODEL)
                   ? dc_weight_file_at(r->file, DC_WEIGHTS_MODEL, 0)->name
                   : "a head's");
        return false;
    }
    if (!dc_weight_file_find(r->file, DC_WEIGHTS_MODEL, "backbone.bn1.running_var"))
        refuse(r, "%s", "it has no BatchNorm statistics");
    r->base = DC_MIN(stem->shape[0], MOST_BASE);
    expect_conv(r, stem, r->base, 3, 7);
    r->bottleneck = find_conv(r, 1, 0, 3);
    r->width = spatial->shape[0];
    r->group_width = spatial->shape[1];
    for (int s = 0; s < STAGES; s++)
        while (find_conv(r, s + 1, r->blocks[s], 1)) r->blocks[s]++;
    check_shapes(r);
    return dc_ok(r->ctx);
}

static int unless_usual(int64_t value, int usual) {
    return value == usual ? 0 : (int)value;
}

static dc_resnet_keys keys_of(const resnet *r) {
    int64_t groups = r->width / r->group_width;
    if (groups == 1 && r->width != r->base)
        refuse(r, "it is a wide ResNet, whose first blocks have %lld channels for the stem's %lld",
               (long long)r->width, (long long)r->base);
    if (r->width % r->group_width ||
        (groups > 1 && (groups > MOST_GROUPS || r->group_width > MOST_GROUP_WIDTH)))
        refuse(r, "it has %lld channels in groups of %lld", (long long)r->width,
               (long long)r->group_width);
    for (int i = 0; i < DC_COUNT(types) && dc_ok(r->ctx); i++) {
        if (types[i].bottleneck != r->bottleneck || (types[i].base_width > 0) != (groups > 1) ||
            memcmp(types[i].blocks, r->blocks, sizeof r->blocks) != 0)
            continue;
        dc_resnet_keys keys = {.type = types[i].type,
                               .base_channels = unless_usual(r->base, USUAL_BASE)};
        if (groups == 1) return keys;
        keys.groups = unless_usual(groups, USUAL_GROUPS);
        keys.base_width = unless_usual(r->group_width, types[i].base_width);
        return keys;
    }
    refuse(r, "its stages have %d, %d, %d and %d %s blocks", r->blocks[0], r->blocks[1],
           r->blocks[2], r->blocks[3],
           groups > 1      ? "grouped"
           : r->bottleneck ? "bottleneck"
                           : "basic");
    return (dc_resnet_keys){0};
}

dc_resnet_keys dc_resnet_of(dc_ctx *ctx, const dc_weight_file *file, const char *path) {
    resnet r = {.ctx = ctx, .path = path, .file = file};
    return measure(&r) ? keys_of(&r) : (dc_resnet_keys){0};
}

dc_resnet_keys dc_resnet_in_file(dc_ctx *ctx, const char *path) {
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, path) != DC_OK) return (dc_resnet_keys){0};
    dc_resnet_keys keys = dc_resnet_of(ctx, file, path);
    dc_weight_file_free(file);
    return keys;
}
