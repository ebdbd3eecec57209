#include "engine/weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "engine/class_map.h"
#include "engine/stored_names.h"

enum { NAME_SIZE = 256 };

static const char backbone[] = "backbone.";

static dc_ctx *context_of(const dc_model *model) {
    return model->parameters.device->ctx;
}

/* A file being loaded into a model. */
typedef struct {
    const dc_model *model;
    dc_weight_file *file;
    const char *path;
    const dc_class_map *classes; /* NULL if they are the model's */
} source;

static bool has_shape(source s, const dc_parameter *p, const dc_weight *w, dc_spec spec) {
    char stored[NAME_SIZE] = "", wanted[NAME_SIZE] = "";
    for (int i = 0; i < w->rank; i++)
        dc_append(stored, sizeof stored, "%s%lld", i ? "x" : "", (long long)w->shape[i]);
    for (int i = 0; i < spec.rank; i++)
        dc_append(wanted, sizeof wanted, "%s%d", i ? "x" : "", spec.dim[i]);
    if (strcmp(stored, wanted) == 0) return true;
    dc_fail(context_of(s.model), DC_ERR_DATA, "%s: %s is %s, but the config's model needs %s%s",
            s.path, w->name, stored, wanted,
            p->class_rows && w->rank && w->shape[0] != spec.dim[0]
                ? "; the two have different numbers of classes"
                : "");
    return false;
}

/* libtorch-faster-rcnn's anchors go by scale and then by ratio, and ours the other way round. */
static void reorder_anchors(const dc_model_facts *facts, float *to, const float *from,
                            int64_t count) {
    int scales = facts->anchor_scales, ratios = facts->anchor_ratios;
    int64_t each = count / scales / ratios;
    for (int r = 0; r < ratios; r++)
        for (int s = 0; s < scales; s++)
            memcpy(to + (r * scales + s) * each, from + (s * ratios + r) * each,
                   sizeof(float) * each);
}

static void check_values(source s, const dc_parameter *p, const float *values, int64_t count) {
    bool sound = true;
    for (int64_t i = 0; i < count; i++)
        sound &= isfinite(values[i]) && (p->part != DC_VARIANCE || values[i] >= 0);
    if (!sound)
        dc_fail(context_of(s.model), DC_ERR_DATA, "%s: %s holds a value that is %snot finite",
                s.path, p->name, p->part == DC_VARIANCE ? "negative or " : "");
}

/* Writes the stored rows that the model has a use for, and leaves its others as they are. */
static void write_class_rows(source s, const dc_parameter *p, const float *stored,
                             int stored_rows) {
    int classes = s.model->facts.class_count, block_rows = p->rows / p->class_blocks;
    int64_t row_size = dc_spec_count(dc_parameter_spec(p)) / p->rows;
    for (int block = 0; block < p->class_blocks; block++) {
        for (int i = 0; i <= classes; i++) {
            int from = i < classes ? s.classes->stored_as[i] : s.classes->stored_count;
            int stored_row = block * (stored_rows / p->class_blocks) + from * p->class_rows;
            dc_parameter part = *p;
            part.first_row += block * block_rows + i * p->class_rows;
            part.rows = i < classes ? p->class_rows : block_rows - classes * p->class_rows;
            if (from >= 0 && part.rows)
                dc_parameter_write(&part, DC_VALUES, stored + row_size * stored_row);
        }
    }
}

/* Shows a name with the same end, if the file has one under a prefix that we could not place. */
static void fail_missing(source s, const char *name, const char *needed_by) {
    const char *end = strchr(name, '.'), *like = NULL;
    if (!dc_ok(context_of(s.model))) return;
    for (int i = 0; end && !like && i < dc_weight_file_count(s.file, DC_WEIGHTS_MODEL); i++) {
        const char *stored = dc_weight_file_at(s.file, DC_WEIGHTS_MODEL, i)->name,
                   *at = strstr(stored, end);
        if (at && strcmp(at, end) == 0 && !strstr(stored, "backbone.layer")) like = stored;
    }
    dc_fail(context_of(s.model), DC_ERR_DATA, "%s has no %s, which the config's %s needs%s%s",
            s.path, name, needed_by, like ? "; it has " : "", like ? like : "");
}

/* A name with a suffix is among the optimiser's. */
static void load_parameter(source s, const dc_parameter *p, dc_slot slot, const char *suffix) {
    dc_ctx *ctx = context_of(s.model);
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", p->name, suffix);
    const dc_weight *w =
        dc_weight_file_find(s.file, *suffix ? DC_WEIGHTS_OPTIMIZER : DC_WEIGHTS_MODEL, name);
    if (!w) fail_missing(s, name, *suffix ? "optimizer" : "model");
    dc_spec spec = dc_parameter_spec(p);
    bool by_class = s.classes && p->class_rows;
    if (by_class)
        spec.dim[0] += (s.classes->stored_count - s.model->facts.class_count) * p->class_rows *
                       p->class_blocks;
    if (!w || !dc_ok(ctx) || !has_shape(s, p, w, spec)) return;

    bool reorders =
        dc_weight_file_origin(s.file) == DC_ORIGIN_LIBTORCH &&
        (dc_starts_with(name, "rpn_head.rpn_cls") || dc_starts_with(name, "rpn_head.rpn_reg"));
    float *values = dc_alloc(ctx, w->count * (1 + reorders), sizeof *values);
    if (values && dc_weight_file_read(s.file, w, values) == DC_OK) {
        check_values(s, p, values, w->count);
        if (reorders) reorder_anchors(&s.model->facts, values + w->count, values, w->count);
        if (by_class)
            write_class_rows(s, p, values, spec.dim[0]);
        else
            dc_parameter_write(p, slot, values + w->count * reorders);
    }
    free(values);
}

/* A deeper ResNet has every tensor of a shallower one, so what is left over matters too. */
static void refuse_leftovers(source s, const char *prefix) {
    const dc_parameters *all = &s.model->parameters;
    for (int i = 0; i < dc_weight_file_count(s.file, DC_WEIGHTS_MODEL); i++) {
        const char *name = dc_weight_file_at(s.file, DC_WEIGHTS_MODEL, i)->name;
        bool used = !dc_starts_with(name, prefix) || strstr(name, DC_BATCH_COUNTER);
        for (int j = 0; j < all->count && !used; j++) used = strcmp(all->items[j].name, name) == 0;
        if (!used)
            dc_fail(context_of(s.model), DC_ERR_DATA,
                    "%s holds %s, which the config's model does not have", s.path, name);
    }
}

static void load_values(source s, const char *prefix) {
    const dc_parameters *all = &s.model->parameters;
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++)
        if (dc_starts_with(p->name, prefix)) load_parameter(s, p, DC_VALUES, "");
    refuse_leftovers(s, prefix);
}

static void load_backbone(const dc_model *model) {
    dc_ctx *ctx = context_of(model);
    const dc_model_facts *facts = &model->facts;
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, facts->pretrained) != DC_OK) return;
    load_values((source){model, file, facts->pretrained, NULL}, backbone);
    int total = dc_weight_file_count(file, DC_WEIGHTS_MODEL), used = 0;
    for (int i = 0; i < total; i++)
        used += dc_starts_with(dc_weight_file_at(file, DC_WEIGHTS_MODEL, i)->name, backbone);
    if (used < total && dc_ok(ctx))
        dc_note(
            ctx,
            "%s holds more than a backbone: its backbone's %d tensors were loaded, and none of its "
            "%d others; to start from a whole detector, name it in load_from",
            facts->pretrained, used, total - used);
    dc_weight_file_free(file);
    if (facts->adapt_pretrained && dc_ok(ctx)) facts->adapt_pretrained(facts->backbone);
}

dc_status dc_weights_initialise(dc_model *model, uint64_t seed) {
    const char *pretrained = model->facts.pretrained;
    if (pretrained) load_backbone(model);
    const dc_parameters *all = &model->parameters;
    for (const dc_parameter *p = all->items;
         p < all->items + all->count && dc_ok(context_of(model)); p++)
        if (!pretrained || !dc_starts_with(p->name, backbone)) dc_parameter_initialise(p, seed);
    return dc_parameters_fold(all);
}

dc_status dc_weights_fine_tune(dc_model *model, uint64_t seed, const char *path,
                               const dc_class *classes) {
    dc_ctx *ctx = context_of(model);
    const dc_parameters *all = &model->parameters;
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++)
        if (p->class_rows) dc_parameter_initialise(p, seed);
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, path) != DC_OK) return dc_ctx_status(ctx);
    if (dc_weight_file_expect_detector(file) == DC_OK) {
        dc_class_map map = dc_class_map_new(model, classes, file);
        if (map.stored_as) load_values((source){model, file, path, &map}, "");
        if (dc_ok(ctx)) dc_class_map_note(ctx, &map, classes, path);
        free(map.stored_as);
    }
    dc_weight_file_free(file);
    return dc_parameters_fold(all);
}

dc_status dc_weights_load(dc_model *model, dc_weight_file *file, const char *path) {
    if (dc_weight_file_expect_detector(file) == DC_OK)
        load_values((source){model, file, path, NULL}, "");
    return dc_parameters_fold(&model->parameters);
}

dc_status dc_weights_load_moments(dc_model *model, dc_weight_file *file, const char *path) {
    const dc_parameters *all = &model->parameters;
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++)
        for (dc_slot slot = DC_FIRST_MOMENT; slot <= DC_SECOND_MOMENT; slot++)
            if (dc_parameter_has(p, slot))
                load_parameter((source){model, file, path, NULL}, p, slot, dc_slot_suffix(slot));
    return dc_ctx_status(context_of(model));
}

dc_status dc_weights_load_trained(dc_model *model, dc_weight_file *file, const char *path) {
    const dc_parameters *all = &model->parameters;
    for (const dc_parameter *p = all->items; p < all->items + all->count; p++)
        if (dc_parameter_trains(p))
            load_parameter((source){model, file, path, NULL}, p, DC_VALUES, DC_TRAINED_SUFFIX);
    return dc_parameters_fold(all);
}
