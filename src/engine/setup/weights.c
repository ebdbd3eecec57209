#include "engine/setup/weights.h"

#include <detc/functional.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "engine/setup/class_map.h"
#include "nn/pool/interpolate_kernels.h"
#include "nn/state/state.h"

static const char backbone[] = "backbone.", mask_head[] = "roi_head.mask_head.";

/* What a file's tensors may need on their way into a model. */
typedef struct {
    const dc_model_facts *facts;
    const dc_class_map *classes; /* NULL if they are the model's */
    bool is_pretrained;
} adaptation;

/* libtorch-faster-rcnn's anchors go by scale and then by ratio, and ours the other way round. */
static void load_anchor_rows(const dc_state_source *s, const dc_parameter *p, const dc_weight *w) {
    const dc_model_facts *facts = ((const adaptation *)s->user)->facts;
    const int scales = facts->anchor_scales, ratios = facts->anchor_ratios;
    const int64_t each = w->count / scales / ratios;
    float *from = dc_load_values(s, p, w, p->spec);
    float *to = from ? dc_alloc(dc_module_ctx(s->module), w->count, sizeof *to) : NULL;
    for (int i = 0; to && i < ratios * scales; i++)
        memcpy(to + i * each, from + (i % scales * ratios + i / scales) * each, each * sizeof *to);
    if (to) dc_parameter_write(p, &p->entry->values, to);
    free(to);
    free(from);
}

/* Writes the stored rows that the model has a use for, and leaves its others as they are. */
static void load_class_rows(const dc_state_source *s, const dc_parameter *p, const dc_weight *w) {
    const dc_class_map *map = ((const adaptation *)s->user)->classes;
    const int classes = map->count, block_rows = p->spec.dim[0] / p->class_blocks;
    const int64_t row_size = dc_spec_count(p->spec) / p->spec.dim[0];
    dc_spec spec = p->spec;
    spec.dim[0] += (map->stored_count - classes) * p->class_rows * p->class_blocks;
    float *stored = dc_load_values(s, p, w, spec);
    for (int block = 0; stored && block < p->class_blocks; block++) {
        for (int i = 0; i <= classes; i++) {
            int from = i < classes ? map->stored_as[i] : map->stored_count;
            int stored_row = block * (spec.dim[0] / p->class_blocks) + from * p->class_rows;
            dc_parameter part = *p;
            part.first_row += block * block_rows + i * p->class_rows;
            part.spec.dim[0] = i < classes ? p->class_rows : block_rows - classes * p->class_rows;
            if (from >= 0 && part.spec.dim[0])
                dc_parameter_write(&part, &p->entry->values, stored + row_size * stored_row);
        }
    }
    free(stored);
}

/* Rewrites a weight for patches of another size. It then gives what the stored one would give, had
 * each patch been resized to the stored size with a bicubic filter. */
static void load_resized_patches(const dc_state_source *s, const dc_parameter *p,
                                 const dc_weight *w) {
    const int side = p->spec.dim[3], stored_side = (int)w->shape[3];
    const dc_resize_axis axis = {.filter = DC_FILTER_CUBIC, .in = side, .out = stored_side};
    dc_spec spec = p->spec;
    spec.dim[2] = spec.dim[3] = stored_side;
    float *from = dc_load_values(s, p, w, spec);
    float *to =
        from ? dc_alloc(dc_module_ctx(s->module), dc_spec_count(p->spec), sizeof *to) : NULL;
    const int64_t cells = (int64_t)stored_side * stored_side;
    for (int64_t cell = 0; to && cell < cells; cell++) {
        const int row = (int)(cell / stored_side), column = (int)(cell % stored_side);
        const dc_span rows = dc_resize_inputs(&axis, row),
                      columns = dc_resize_inputs(&axis, column);
        for (int y = rows.begin; y < rows.end; y++) {
            for (int x = columns.begin; x < columns.end; x++) {
                float share = dc_resize_weight(&axis, row, y) * dc_resize_weight(&axis, column, x);
                for (int64_t plane = 0; plane < w->count / cells; plane++)
                    to[(plane * side + y) * side + x] += share * from[plane * cells + cell];
            }
        }
    }
    if (to) dc_parameter_write(p, &p->entry->values, to);
    free(to);
    free(from);
}

static bool has_other_patches(const adaptation *how, const dc_parameter *p, const dc_weight *w) {
    return how->is_pretrained && p->entry == how->facts->patch_weight && w->rank == 4 &&
           w->shape[3] > 0 && w->shape[3] <= DC_MAX_WIDTH && w->shape[3] != p->spec.dim[3];
}

/* The side of the square grid whose positions follow the class token's, or 0. */
static int grid_side(int64_t tokens) {
    const int side = tokens > 1 && tokens < INT32_MAX ? (int)sqrt((double)tokens - 1) : 0;
    return (int64_t)side * side == tokens - 1 ? side : 0;
}

static bool has_other_grid(const adaptation *how, const dc_parameter *p, const dc_weight *w) {
    return (how->is_pretrained || how->classes) && p->entry == how->facts->positions &&
           w->rank == 3 && w->shape[1] != p->spec.dim[1] && grid_side(w->shape[1]);
}

/* With the filter that RF-DETR uses for this. */
static void load_resized_positions(const dc_state_source *s, const dc_parameter *p,
                                   const dc_weight *w) {
    const int side = grid_side(p->spec.dim[1]), stored_side = grid_side(w->shape[1]);
    const int width = p->spec.dim[2];
    float *stored = dc_load_values(s, p, w, DC_SPEC(DC_F32, 1, (int)w->shape[1], width));
    dc_ctx *ctx = dc_module_ctx(s->module);
    float *values = stored ? dc_alloc(ctx, dc_spec_count(p->spec), sizeof *values) : NULL;
    dc_tape *t = values ? dc_tape_new(p->entry->values.device) : NULL;
    if (t) {
        dc_tensor *x =
            dc_tensor_new(t, DC_SHAPE(1, stored_side, stored_side, width), stored + width);
        memcpy(values, stored, width * sizeof *values);
        x = dc_interpolate(t, x, side, side, DC_BICUBIC, false, true);
        if (dc_read(t, x, values + width) == DC_OK)
            dc_parameter_write(p, &p->entry->values, values);
    }
    dc_tape_free(t);
    free(values);
    free(stored);
}

static bool adapt(const dc_state_source *s, const dc_parameter *p, const dc_weight *w) {
    if (has_other_patches(s->user, p, w)) {
        load_resized_patches(s, p, w);
        return true;
    }
    if (has_other_grid(s->user, p, w)) {
        load_resized_positions(s, p, w);
        return true;
    }
    bool by_class = ((const adaptation *)s->user)->classes && p->class_rows;
    bool by_anchor = dc_weight_file_origin(s->file) == DC_ORIGIN_LIBTORCH &&
                     (dc_starts_with(p->name, "rpn_head.rpn_cls") ||
                      dc_starts_with(p->name, "rpn_head.rpn_reg"));
    if (by_class || by_anchor) (by_class ? load_class_rows : load_anchor_rows)(s, p, w);
    return by_class || by_anchor;
}

/* Whether the model has a mask head, and the file has none to give it. */
static bool lacks_mask_head(const dc_model *model, const dc_weight_file *file) {
    for (int i = 0; i < dc_weight_file_count(file, DC_WEIGHTS_MODEL); i++)
        if (dc_starts_with(dc_weight_file_at(file, DC_WEIGHTS_MODEL, i)->name, mask_head))
            return false;
    return model->facts.masks;
}

static void load(const dc_model *model, dc_weight_file *file, const char *path,
                 const dc_class_map *classes, const char *prefix) {
    const adaptation how = {&model->facts, classes, .is_pretrained = *prefix != '\0'};
    const char *spare = classes && !model->facts.masks ? mask_head : NULL;
    const char *fresh = classes && lacks_mask_head(model, file) ? mask_head : NULL;
    dc_load_model(&(dc_state_source){model->root, file, path, .adapt = adapt, .user = &how,
                                     .spare = spare, .fresh = fresh},
                  prefix);
}

static void load_backbone(const dc_model *model) {
    dc_ctx *ctx = dc_module_ctx(model->root);
    const dc_model_facts *facts = &model->facts;
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, facts->pretrained) != DC_OK) return;
    load(model, file, facts->pretrained, NULL, backbone);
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
    DC_EACH_PARAMETER(p, model->root)
    if (dc_module_ok(model->root) && (!pretrained || !dc_starts_with(p->name, backbone)))
        dc_parameter_initialise(p, seed);
    return dc_parameters_refresh(&model->parameters);
}

static void start_mask_head(const dc_model *model, uint64_t seed, const char *path) {
    DC_EACH_PARAMETER(p, model->root)
    if (dc_starts_with(p->name, mask_head)) dc_parameter_initialise(p, seed);
    dc_note(dc_module_ctx(model->root), "%s has no mask head, so that starts from random weights",
            path);
}

dc_status dc_weights_fine_tune(dc_model *model, uint64_t seed, const char *path,
                               const dc_class *classes) {
    dc_ctx *ctx = dc_module_ctx(model->root);
    DC_EACH_PARAMETER(p, model->root)
    if (p->class_rows) dc_parameter_initialise(p, seed);
    dc_weight_file *file;
    if (dc_weight_file_open(ctx, &file, path) != DC_OK) return dc_ctx_status(ctx);
    if (dc_weight_file_expect_detector(file) == DC_OK) {
        dc_class_map map = dc_class_map_new(model, classes, file);
        if (map.stored_as) load(model, file, path, &map, "");
        if (dc_ok(ctx)) dc_class_map_note(ctx, &map, classes, path);
        if (dc_ok(ctx) && lacks_mask_head(model, file)) start_mask_head(model, seed, path);
        free(map.stored_as);
    }
    dc_weight_file_free(file);
    return dc_parameters_refresh(&model->parameters);
}

dc_status dc_weights_load(dc_model *model, dc_weight_file *file, const char *path) {
    if (dc_weight_file_expect_detector(file) == DC_OK) load(model, file, path, NULL, "");
    return dc_parameters_refresh(&model->parameters);
}
