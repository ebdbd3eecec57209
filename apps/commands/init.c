/* detc init: a config for a data set. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/os/output.h"
#include "base/text/text.h"
#include "base/utf8.h"
#include "cli.h"
#include "data/dataset/tiling.h"
#include "data/splits/splits.h"
#include "device/inventory.h"
#include "engine/recipe/masks.h"
#include "engine/recipe/recipe.h"
#include "engine/setup/backbone_file.h"
#include "io/zoo/zoo.h"

typedef struct {
    dc_ctx *ctx;
    const char *out;
    bool force, needs_masks, has_model, suits_cpu, lacks_weights;
    dc_splits splits;
    dc_start start;
    dc_recipe recipe;
    bool *held; /* of the training split's images, if it has to give the validation split */
    int counts[DC_SPLITS];
} job;

/* Resolves the folder alone: the file may not exist yet, or may be a link whose name matters. */
static const char *absolute(job *j, const char *path) {
    const char *name = dc_is_folder(path) ? "" : dc_base_name(path);
    char folder[DC_PATH_SIZE], real[DC_PATH_SIZE];
    dc_path(j->ctx, folder, "%.*s/.", (int)(strlen(path) - strlen(name)), path);
    if (!dc_os_realpath(name == path ? "." : folder, real))
        return dc_pool_format(j->ctx, &j->splits.pool, "%s", path);
    return dc_pool_format(j->ctx, &j->splits.pool, "%s%s%s", real, *name ? "/" : "", name);
}

static void choose_start(job *j, const char *model, const char *pretrained) {
    char found[DC_PATH_SIZE];
    j->has_model = model;
    j->suits_cpu = model && strcmp(model, "small") == 0;
    if (!model && !pretrained) {
        j->lacks_weights = !dc_backbone_find(j->ctx, found);
        j->start = dc_start_plain(j->ctx, absolute(j, found), !j->lacks_weights);
        return;
    }
    if (pretrained && strcmp(pretrained, "None") != 0 && !dc_zoo_meant_by(pretrained))
        pretrained = absolute(j, pretrained);
    j->start = dc_start_from(j->ctx, model, pretrained);
}

/* As my.val.json beside my.json. */
static const char *beside_config(job *j, dc_split_role role) {
    const char *path = absolute(j, j->out), *dot = strrchr(dc_base_name(path), '.');
    int length = (int)(dot ? (size_t)(dot - path) : strlen(path));
    return dc_pool_format(j->ctx, &j->splits.pool, "%.*s.%s.json", length, path,
                          dc_split_names[role]);
}

static void draw_validation_split(job *j) {
    dc_recipe *r = &j->recipe;
    j->held = dc_hold_out(j->ctx, j->splits.split[DC_TRAIN_SPLIT].set, r->seed);
    if (!j->held) return;
    r->labels[DC_TRAIN_SPLIT] = beside_config(j, DC_TRAIN_SPLIT);
    r->labels[DC_VAL_SPLIT] = beside_config(j, DC_VAL_SPLIT);
    r->images[DC_VAL_SPLIT] = r->images[DC_TRAIN_SPLIT];
    for (int i = 0; i < j->counts[DC_TRAIN_SPLIT]; i++) j->counts[DC_VAL_SPLIT] += j->held[i];
    j->counts[DC_TRAIN_SPLIT] -= j->counts[DC_VAL_SPLIT];
}

static void name_splits(job *j) {
    dc_recipe *r = &j->recipe;
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_dataset *set = j->splits.split[role].set;
        if (!set) continue;
        r->labels[role] = absolute(j, set->source);
        r->images[role] = absolute(j, set->images_folder);
        j->counts[role] = set->image_count;
    }
    if (!r->labels[DC_VAL_SPLIT]) draw_validation_split(j);
    if (r->labels[DC_TEST_SPLIT]) return;
    r->labels[DC_TEST_SPLIT] = r->labels[DC_VAL_SPLIT];
    r->images[DC_TEST_SPLIT] = r->images[DC_VAL_SPLIT];
    j->counts[DC_TEST_SPLIT] = j->counts[DC_VAL_SPLIT];
}

static void count_training_images(job *j) {
    dc_selection selection;
    const dc_dataset *train = j->splits.split[DC_TRAIN_SPLIT].set;
    if (!dc_ok(j->ctx) || dc_dataset_select_training(j->ctx, train, false, &selection) != DC_OK)
        return;
    for (int i = 0; i < selection.count; i++)
        j->recipe.train_images += !j->held || !j->held[selection.indices[i]];
    free(selection.indices);
}

static bool validation_has_masks(const job *j) {
    const dc_dataset *set = j->splits.split[j->held ? DC_TRAIN_SPLIT : DC_VAL_SPLIT].set;
    for (int i = 0; set && i < set->image_count; i++) {
        const dc_object *objects = set->objects + set->images[i].first_object;
        for (int k = 0; k < set->images[i].object_count && (!j->held || j->held[i]); k++)
            if (objects[k].mask && !objects[k].crowd && !objects[k].difficult) return true;
    }
    return false;
}

/* A look at what an earlier init wrote does not make it an input. */
static bool starts_with(job *j, const char *path, const char *start) {
    dc_guard *guard = dc_ctx_set_guard(j->ctx, NULL);
    char *text = dc_file_read(j->ctx, path, SIZE_MAX, NULL);
    dc_ctx_set_guard(j->ctx, guard);
    bool starts = text && dc_starts_with(text, start);
    free(text);
    return starts;
}

/* Labels are never replaced, even by force, unless they are our own copies. */
static void protect_files(job *j, const char *config) {
    const char *outputs[] = {j->out, j->recipe.labels[DC_TRAIN_SPLIT],
                             j->recipe.labels[DC_VAL_SPLIT]};
    bool repeats = dc_is_file(j->out) && starts_with(j, j->out, config);
    for (int i = 0; i < (j->held ? DC_COUNT(outputs) : 1); i++) {
        if (!dc_is_file(outputs[i])) continue;
        if (dc_protected_as(j->ctx, outputs[i]) ||
            (i > 0 && !starts_with(j, outputs[i], DC_COCO_START)))
            dc_fail(j->ctx, DC_ERR_USAGE, "that would overwrite %s; choose another --out",
                    outputs[i]);
        if (!j->force && !repeats)
            dc_fail(j->ctx, DC_ERR_IO,
                    "%s exists; add --force to replace it, or choose another --out", outputs[i]);
    }
}

static void write_part(job *j, dc_split_role role) {
    dc_dataset part = *j->splits.split[DC_TRAIN_SPLIT].set;
    const dc_dataset_image *all = part.images;
    part.images = dc_alloc(j->ctx, j->counts[role], sizeof *part.images);
    if (!part.images) return;
    for (int i = 0, taken = 0; i < part.image_count; i++)
        if (j->held[i] == (role == DC_VAL_SPLIT)) part.images[taken++] = all[i];
    part.image_count = j->counts[role];
    dc_dataset_write_coco(j->ctx, &part, j->recipe.labels[role]);
    free(part.images);
}

/* Prints a path between two pieces of our own text. */
static void print_path(const char *before, const char *path, const char *after) {
    fputs(before, stdout);
    dc_utf8_print(stdout, path);
    fputs(after, stdout);
}

/* As one word of a command, in single quotes. */
static void print_quoted(const char *path) {
    putchar('\'');
    for (char part[DC_PATH_SIZE]; *path;) {
        int length = (int)strcspn(path, "'");
        snprintf(part, sizeof part, "%.*s", length, path);
        path += length;
        print_path("", part, *path ? "'\\''" : "");
        path += *path != '\0';
    }
    putchar('\'');
}

static void print_next_command(const job *j) {
    const char *config = j->out;
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";
    printf("\nNext: detc train %s", *config == '-' ? "./" : "");
    if (config[strspn(config, plain)])
        print_quoted(config);
    else
        fputs(config, stdout);
    dc_inventory inventory;
    dc_inventory_take(&inventory);
    int gpu = 0;
    while (gpu < inventory.card_count && inventory.cards[gpu].fault) gpu++;
    if (gpu < inventory.card_count)
        printf(" --work-dir w --gpu %d\n", gpu);
    else if (j->suits_cpu)
        printf(" --work-dir w\n");
    else
        printf(" --work-dir w\nNo GPU was found that this build can use, and training on a CPU is "
               "slow.\nFor a model that suits a CPU, run init with --model small.\n");
}

static bool has_unused_category(const dc_dataset *set) {
    bool *used = calloc(set->class_count, sizeof *used);
    int count = 0;
    for (int i = 0; used && i < set->object_count; i++) {
        count += !used[set->objects[i].label];
        used[set->objects[i].label] = true;
    }
    free(used);
    return count < set->class_count;
}

static void print_omissions(const job *j) {
    const dc_dataset *train = j->splits.split[DC_TRAIN_SPLIT].set;
    if (train->class_count > j->splits.class_count && has_unused_category(train))
        printf("Categories that have no object in any split are not among the classes.\n");
    if (!j->held) return;
    printf("There was no validation split, so the labels were copied and divided. Run init "
           "again when they change.\n");
    int difficult = 0;
    for (int i = 0; i < train->object_count; i++) difficult += train->objects[i].difficult;
    if (difficult) printf("Difficult objects left out of the copies: %d\n", difficult);
    if (train->source_masks > train->mask_count)
        printf("Masks left out of the copies: %d\n", train->source_masks - train->mask_count);
}

static void print_how_to_fetch(const job *j) {
    char url[DC_PATH_SIZE];
    if (!dc_zoo_url(j->ctx, url, dc_zoo_find(DC_USUAL_BACKBONE))) return;
    printf("\nTraining starts from ImageNet weights, and none were found. Fetch them (98 MiB) with "
           "either of:\n  detc pull " DC_USUAL_BACKBONE
           "\n  curl --fail --location --create-dirs --output ");
    print_quoted(dc_start_weights(&j->start));
    print_path(" ", url, "\nor run init again with --pretrained FILE.\n");
    puts("Otherwise train fetches them.");
}

static void print_weights(const job *j) {
    char path[DC_PATH_SIZE];
    const char *weights = dc_start_weights(&j->start);
    const dc_zoo_model *named = weights ? dc_zoo_meant_by(weights) : NULL;
    print_path("Training starts from ",
               weights ? weights : "random weights, which takes far more data",
               dc_start_keeps_heads(&j->start) ? ", with its heads\n" : "\n");
    if (named && dc_zoo_path(j->ctx, path, named) && !dc_zoo_is_at(named, path))
        printf("It fetches that first (%.0f MB), unless you run: detc pull %s\n",
               (double)named->size / 1e6, named->name);
}

static void print_tiles(const dc_draft *d) {
    const cJSON *size = dc_draft_get(d, "data.tile_size");
    if (cJSON_GetArraySize(size) == 2)
        printf("Images are cut into tiles of %d x %d, so that small objects stay visible.\n",
               size->child->valueint, size->child->next->valueint);
}

static void print_summary(const job *j) {
    const dc_draft *d = &j->start.draft;
    print_path("Wrote ", j->out, ": ");
    printf("%d class%s, ", j->splits.class_count, j->splits.class_count == 1 ? "" : "es");
    print_path("", dc_draft_string(d, "model.backbone.type"),
               dc_start_has_masks(&j->start) ? " with a mask head, " : ", ");
    printf("%d epochs at batch %d\n", dc_draft_int(d, "total_epochs"),
           dc_draft_int(d, "data.batch_size"));
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        printf("  %-5s %7d images", dc_split_names[role], j->counts[role]);
        print_path("  ", j->recipe.labels[role], "\n");
    }
    print_omissions(j);
    if (j->splits.split[DC_TRAIN_SPLIT].set->source_masks && !dc_start_has_masks(&j->start))
        printf("The labels have masks. To learn them as well as boxes, run init with --masks.\n");
    print_tiles(d);
    (j->lacks_weights ? print_how_to_fetch : print_weights)(j);
    if (!j->has_model && !dc_start_keeps_heads(&j->start))
        printf("For the most accurate model, run init with --model best.\n");
    print_next_command(j);
}

static void write_files(job *j) {
    if (j->needs_masks &&
        dc_dataset_expect_masks(j->ctx, j->splits.split[DC_TRAIN_SPLIT].set, "--masks") != DC_OK)
        return;
    name_splits(j);
    count_training_images(j);
    j->recipe.validates_masks = validation_has_masks(j);
    if (dc_ok(j->ctx)) dc_recipe_apply(&j->recipe, &j->start);
    char *config = dc_draft_text(&j->start.draft);
    if (!config) return;
    protect_files(j, config);
    for (dc_split_role role = 0; role <= DC_VAL_SPLIT && j->held; role++) write_part(j, role);
    if (dc_file_write(j->ctx, j->out, config, strlen(config)) == DC_OK) print_summary(j);
    free(config);
}

static void run(dc_ctx *ctx, char **words) {
    job j = {.ctx = ctx, .recipe.splits = &j.splits};
    dc_dataset_options options = {0};
    const char *source = NULL, *images = NULL, *model = NULL, *pretrained = NULL, *seed = "0";
    const char *tile = NULL;
    const cli_argument arguments[] = {{"SRC", .value = &source},
                                      {"--out", .value = &j.out, .required = true},
                                      {"--images", .value = &images},
                                      {"--pretrained", .value = &pretrained},
                                      {"--seed", .value = &seed},
                                      {"--skip-bad-images", .flag = &options.skip_bad_images},
                                      {"--force", .flag = &j.force},
                                      {"--model", .value = &model},
                                      {"--tile", .value = &tile},
                                      {"--masks", .flag = &j.needs_masks},
                                      {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    j.recipe.seed = cli_integer(ctx, "--seed", seed, 0, INT_MAX);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) j.splits.split[role].images = images;
    if (dc_ok(ctx)) choose_start(&j, model, pretrained);
    if (dc_ok(ctx) && j.needs_masks) dc_start_add_masks(&j.start);
    options.with_masks = options.exact_masks = dc_start_has_masks(&j.start);
    if (tile)
        cli_size(ctx, "--tile", tile, DC_LEAST_TILE_SIDE, DC_MOST_TILE_SIDE, j.start.tile_size);
    if (dc_splits_find(ctx, &j.splits, source) == DC_OK &&
        dc_splits_open(ctx, &j.splits, options, false) == DC_OK)
        dc_output_check(ctx, j.out, "--out");
    if (dc_ok(ctx)) write_files(&j);
    free(j.held);
    dc_draft_release(&j.start.draft);
    dc_splits_release(&j.splits);
}

const cli_command cli_init = {
    .name = "init",
    .summary = "Write a config that suits a data set",
    .usage = "SRC --out CFG [--model NAME|best|small] [--masks] [--pretrained FILE] [--images DIR] "
             "[--seed N] [--tile WxH] [--skip-bad-images] [--force]",
    .help =
        "  SRC                a data set's folder, a COCO JSON file or a VOC split list\n"
        "  --out CFG          the config to write; a split that init draws goes beside it\n"
        "  --model NAME       best: the most accurate, for a GPU; small: quick on a CPU; or any\n"
        "                     name in `detc models`. By default, Faster R-CNN on a ResNet-50\n"
        "  --masks            learn each object's pixels too, from the labels' polygons or masks\n"
        "  --pretrained FILE  a ResNet, a DINOv2 or a traced backbone; a whole detector, whose\n"
        "                     heads are kept; a name in `detc models`; or None. By default, the\n"
        "                     model's own\n"
        "  --images DIR       the folder of the images, if it is not found\n"
        "  --seed N           decides the validation split, if there is none, and the training\n"
        "  --tile WxH         cut images into tiles of this size. By default, init does if the\n"
        "                     objects are small for their images\n"
        "  --skip-bad-images  leave out images that are missing or damaged\n"
        "  --force            replace CFG\n",
    .run = run,
};
