/* detc data check: all that is wrong with a data set, in one pass. */
#include <string.h>

#include "base/config/config_tree.h"
#include "base/os/file.h"
#include "base/text/json.h"
#include "cli.h"
#include "cvops/boxes/anchors.h"
#include "data/audit/audit.h"
#include "data/dataset/listing.h"
#include "data/dataset/tiles.h"
#include "engine/recipe/view.h"
#include "engine/setup/settings.h"
#include "preview.h"

typedef struct {
    dc_ctx *ctx;
    dc_config *config; /* NULL unless the source is one */
    dc_settings settings;
    dc_splits splits;
    dc_audit audit;
} job;

static bool is_config(dc_ctx *ctx, const char *path) {
    enum { LARGEST = 1 << 20 };
    if (dc_is_shipped(path)) return true;
    cJSON *root = dc_is_file(path) ? dc_json_read(ctx, path, LARGEST) : NULL;
    bool found = !cJSON_HasObjectItem(root, "images") &&
                 (cJSON_HasObjectItem(root, "base") || cJSON_HasObjectItem(root, "optimizer"));
    cJSON_Delete(root);
    dc_clear_error(ctx); /* the reader of labels will say what is wrong with it */
    return found;
}

static void read_view(dc_view *view, dc_config *config) {
    dc_config *model = dc_config_section(config, "model");
    dc_config *head =
        dc_config_section(model, dc_config_has(model, "bbox_head") ? "bbox_head" : "rpn_head");
    view->least_iou = 0; /* which suits every box, for a model without anchors */
    if (!dc_config_has(head, "anchor_opts")) return;
    dc_config *c = dc_config_section(head, "anchor_opts");
    view->stride_count =
        dc_config_ints(c, "anchor_strides", view->strides, 1, DC_MAX_LEVELS, 1, 1 << 12);
    view->scale_count =
        dc_config_floats(c, "anchor_scales", view->scales, 1, DC_MAX_ANCHOR_SHAPES, 1e-3, 1e3);
    view->ratio_count =
        dc_config_floats(c, "anchor_ratios", view->ratios, 1, DC_MAX_ANCHOR_SHAPES, 1e-3, 1e3);
    c = dc_config_section(dc_config_section(head, "train_opts"), "bbox_assigner_opts");
    bool lenient = dc_config_bool_or(c, "match_low_quality", true);
    view->least_iou = dc_config_number(c, lenient ? "min_pos_iou" : "pos_iou_thr", 0, 1);
}

static bool has_mask_head(dc_config *config) {
    dc_config *model = dc_config_section(config, "model");
    return dc_config_has(model, "rcnn_head") &&
           dc_config_has(dc_config_section(model, "rcnn_head"), "mask_head");
}

/* Validation and testing often share a split, which is then checked once. */
static void read_config(job *j, const char *path) {
    const dc_settings *s = &j->settings;
    if (dc_config_open(j->ctx, &j->config, path, NULL, 0) != DC_OK ||
        dc_settings_read(j->ctx, &j->settings, j->config, 1) != DC_OK)
        return;
    const dc_split_settings *named[DC_SPLITS] = {&s->train, &s->val, &s->test};
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (role != DC_VAL_SPLIT || strcmp(s->val.labels, s->test.labels) != 0)
            j->splits.split[role] = (dc_split){.labels = named[role]->labels,
                                               .images = named[role]->images,
                                               .more = named[role]->more};
    const dc_split_role val = j->splits.split[DC_VAL_SPLIT].labels ? DC_VAL_SPLIT : DC_TEST_SPLIT;
    j->audit.scores_masks[val] = s->val_period && s->best_by_masks && has_mask_head(j->config);
    j->audit.keep_empty = s->keep_empty;
    j->audit.view.transform = dc_transform_fixed(&s->train.transform);
    j->audit.view.tiling = s->tiling;
    read_view(&j->audit.view, j->config);
}

/* A picture there could replace an image, or be taken for one. */
static void refuse_images_folder(job *j, const char *folder) {
    dc_pool pool = {0};
    for (const dc_split *s = j->splits.split; s < j->splits.split + DC_SPLITS; s++) {
        for (int i = 0; s->set && i < s->set->image_count && dc_ok(j->ctx); i++) {
            const char *own = dc_parent_folder(j->ctx, &pool, s->set->images[i].path);
            if (own &&
                (dc_is_same_file(folder, own) || dc_is_same_file(folder, s->set->images_folder)))
                dc_fail(j->ctx, DC_ERR_USAGE,
                        "--draw would write into %s, which holds the images; choose another folder",
                        folder);
        }
    }
    dc_pool_release(&pool);
}

static void draw_split(job *j, const dc_dataset *set, const char *folder) {
    const dc_view *view = &j->audit.view;
    dc_dataset *tiles = NULL;
    if (j->config && dc_has_tiles(&view->tiling))
        set = tiles = dc_tiles_new(j->ctx, set, NULL, &view->tiling, j->audit.keep_empty);
    if (set && dc_preview_write(j->ctx, set, view->transform, folder) == DC_OK)
        dc_note(j->ctx, "drew %d %s in %s", set->image_count, tiles ? "tiles" : "images", folder);
    dc_tiles_free(tiles);
}

static void draw(job *j, const char *root) {
    const dc_split *split = j->splits.split;
    bool several = split[DC_VAL_SPLIT].labels || split[DC_TEST_SPLIT].labels;
    char folders[DC_SPLITS][DC_PATH_SIZE];
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (dc_path(j->ctx, folders[role], "%s/%s", root, several ? dc_split_names[role] : "") &&
            split[role].set)
            refuse_images_folder(j, folders[role]);
    for (dc_split_role role = 0; role < DC_SPLITS && dc_ok(j->ctx); role++)
        if (split[role].set) draw_split(j, split[role].set, folders[role]);
}

/* Before the images are decoded, which is the long part. */
static void expect_writable(dc_ctx *ctx, const char *folder) {
    if (dc_ok(ctx) && dc_make_folder(ctx, folder) == DC_OK && !dc_os_is_writable(folder))
        dc_fail_io(ctx, folder, "write");
}

static dc_status check(job *j, const char *source, const char *images, const char *pictures) {
    dc_ctx *ctx = j->ctx;
    if (is_config(ctx, source))
        read_config(j, source);
    else if (dc_splits_find(ctx, &j->splits, source) != DC_OK)
        return dc_ctx_status(ctx);
    for (dc_split_role role = 0; role < DC_SPLITS && images; role++) {
        j->splits.split[role].images = images;
        j->splits.split[role].more.images = NULL;
    }
    dc_dataset_options options = dc_settings_data_options(&j->settings);
    options.masks_optional = !j->config;
    options.with_masks = !j->config || (dc_ok(ctx) && has_mask_head(j->config));
    if (pictures) expect_writable(ctx, pictures);
    if (!dc_ok(ctx) || dc_splits_open(ctx, &j->splits, options, true) != DC_OK)
        return dc_ctx_status(ctx);
    if (!j->config) j->audit.view = dc_plain_view(ctx, j->splits.split[DC_TRAIN_SPLIT].set);
    return dc_audit_run(ctx, &j->audit);
}

static void fail_on_first_error(job *j) {
    for (const dc_split *s = j->splits.split; s < j->splits.split + DC_SPLITS; s++)
        for (size_t i = 0; i < s->log.count; i++)
            if (s->log.items[i].kind < DC_FOUND_ERRORS)
                dc_fail(j->ctx, DC_ERR_DATA, "problems that would stop training: %zu (first: %s)",
                        j->audit.errors, s->log.items[i].text);
}

static void run(dc_ctx *ctx, char **words) {
    job j = {.ctx = ctx, .audit.splits = &j.splits};
    const char *source = NULL, *images = NULL, *pictures = NULL;
    bool json = false;
    const cli_argument arguments[] = {{"SRC", .value = &source},
                                      {"--images", .value = &images},
                                      {"--json", .flag = &json},
                                      {"--draw", .value = &pictures},
                                      {0}};
    if (cli_parse(ctx, words, arguments) == DC_OK && check(&j, source, images, pictures) == DC_OK) {
        (json ? dc_audit_print_json : dc_audit_print)(stdout, &j.audit);
        if (pictures) draw(&j, pictures);
        fail_on_first_error(&j);
    }
    dc_splits_release(&j.splits);
    dc_config_free(j.config);
}

const cli_command cli_data_check = {
    .name = "data check",
    .summary = "List every problem in a data set, and count its boxes and masks",
    .usage = "SRC [--images DIR] [--json] [--draw DIR]",
    .help = "  SRC           a data set's folder, a file of labels such as COCO JSON, or a config\n"
            "  --images DIR  the folder of the images, if it is not found\n"
            "  --json        print one JSON object, with every case of each problem\n"
            "  --draw DIR    draw the boxes and masks on the pixels that the network will get\n\n"
            "The status is 1 if a problem would stop training.\n",
    .run = run,
};
