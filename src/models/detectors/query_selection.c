#include "models/detectors/query_selection.h"

#include <detc/functional.h>
#include <math.h>
#include <stdlib.h>

#include "autograd/ops/ops.h"
#include "cvops/boxes/centred.h"
#include "nn/matmul/matmul.h"

static const double norm_eps = 1e-5;
/* A cell's box has these sides. One whose centre is within the margin of an edge is left empty. */
static const float cell_side = 0.05f, margin = 0.01f;

/* Building */

static dc_by_group by_group(const dc_entry *all, int rows) {
    return (dc_by_group){all, all ? dc_entry_first_rows(all, rows) : (dc_entry){0}};
}

/* One entry, which files hold as LIST.0.NAME, LIST.1.NAME and so on, each of them like `p`.
 * A group's rows are padded with zeros, as tensor cores need. */
static dc_by_group stack(dc_builder list, int groups, const char *path, const char *name,
                         dc_parameter p, bool of_products) {
    dc_parameters *store = list.module->store;
    const dc_dtype compute = dc_compute_dtype(store->device);
    const int rows = DC_ROUND_UP(p.spec.dim[0], store->device->channel_multiple);
    dc_spec spec = p.spec;
    spec.dim[0] = groups * rows;
    dc_entry *all = dc_parameters_add_entry(store, DC_TRAINED, spec);
    if (of_products && compute != DC_F32) dc_entry_add_copy(all, compute);
    p.entry = all;
    for (int g = 0; g < groups; g++, p.first_row += rows)
        dc_module_add_parameter(dc_scope(list, "%d%s", g, path).module, name, p);
    return by_group(all, rows);
}

static dc_grouped_layer build_linear(dc_builder list, const dc_selection_options *o,
                                     const char *path, dc_outputs out, bool f32_result) {
    dc_parameter p = {.spec = DC_SPEC(DC_F32, out.count, o->width),
                      .initialiser = out.initialiser,
                      .class_rows = out.class_rows,
                      .class_blocks = 1};
    dc_grouped_layer layer = {.weight = stack(list, o->groups, path, "weight", p, true),
                              .out = out.count,
                              .f32_result = f32_result};
    p.spec = DC_SPEC(DC_F32, out.count);
    p.initialiser = out.bias;
    layer.bias = stack(list, o->groups, path, "bias", p, !f32_result);
    return layer;
}

static dc_grouped_layer build_norm(dc_builder list, const dc_selection_options *o) {
    dc_parameter p = {.spec = DC_SPEC(DC_F32, o->width), .initialiser = dc_filled(1)};
    dc_grouped_layer norm = {.weight = stack(list, o->groups, "", "weight", p, false)};
    p.initialiser = dc_filled(0);
    norm.bias = stack(list, o->groups, "", "bias", p, false);
    dc_entry **entries = list.module->store->entries;
    if (norm.bias.all)
        entries[norm.weight.all->index]->of_norm = entries[norm.bias.all->index]->of_norm = true;
    return norm;
}

static dc_by_group build_table(dc_builder b, const dc_selection_options *o, int width,
                               dc_initialiser initialiser) {
    return by_group(dc_module_add_entry(b.module, "weight", DC_TRAINED,
                                        DC_SHAPE(o->groups * o->queries, width), initialiser,
                                        false),
                    o->queries);
}

void dc_build_query_selection(dc_query_selection *m, dc_builder b, dc_selection_options options) {
    static const char *const box_paths[DC_BOX_LAYERS] = {".layers.0", ".layers.1", ".layers.2"};
    const dc_selection_options *o = &options;
    const dc_initialiser usual = dc_fan_in_uniform(o->width);
    const dc_outputs projected = {
        .count = o->width, dc_xavier(dc_square_layer(o->width, o->width, 1)), usual};
    const dc_outputs hidden = {.count = o->width, usual, usual};
    m->options = options;
    m->projection = build_linear(dc_scope(b, "transformer.enc_output"), o, "", projected, false);
    m->norm = build_norm(dc_scope(b, "transformer.enc_output_norm"), o);
    m->logits =
        build_linear(dc_scope(b, "transformer.enc_out_class_embed"), o, "", o->logits, true);
    for (int i = 0; i < DC_BOX_LAYERS; i++) {
        const bool last = i == DC_BOX_LAYERS - 1;
        m->box[i] = build_linear(dc_scope(b, "transformer.enc_out_bbox_embed"), o, box_paths[i],
                                 last ? (dc_outputs){.count = 4} : hidden, last);
    }
    m->features = build_table(dc_scope(b, "query_feat"), o, o->width, dc_normal(1));
    m->deltas = build_table(dc_scope(b, "refpoint_embed"), o, 4, dc_filled(0));
}

/* Running. Until the end, rows are [G,R,...]. */

static dc_tensor *values_of(dc_tape *t, const dc_by_group *v, int groups) {
    const bool all = groups * v->first.values.spec.dim[0] == v->all->values.spec.dim[0];
    return dc_entry_tensor(t, all ? v->all : &v->first);
}

static dc_tensor *linear(dc_tape *t, const dc_grouped_layer *layer, dc_tensor *x) {
    dc_tensor *weight = values_of(t, &layer->weight, x->spec.dim[0]);
    dc_tensor *bias = values_of(t, &layer->bias, x->spec.dim[0]);
    return dc_slice(t, dc_grouped_linear(t, x, weight, bias, layer->f32_result), 2, 0, layer->out,
                    1);
}

static dc_tensor *project(dc_tape *t, const dc_query_selection *m, dc_tensor *x) {
    const int groups = x->spec.dim[0];
    dc_tensor *scale = values_of(t, &m->norm.weight, groups);
    dc_tensor *shift = values_of(t, &m->norm.bias, groups);
    x = linear(t, &m->projection, x);
    if (groups == 1) return dc_layer_norm(t, x, scale, shift, norm_eps);
    scale = dc_reshape(t, dc_cast(t, scale, x->spec.dtype), DC_SHAPE(groups, 1, -1));
    shift = dc_reshape(t, dc_cast(t, shift, x->spec.dtype), DC_SHAPE(groups, 1, -1));
    return dc_add_product(t, shift, dc_layer_norm(t, x, NULL, NULL, norm_eps), scale);
}

/* f32 [rows*columns,4] */
static dc_tensor *cell_boxes(dc_tape *t, int rows, int columns, bool *any_empty) {
    float(*boxes)[4] = dc_alloc(dc_tape_device(t)->ctx, (size_t)rows * columns, sizeof *boxes);
    for (int i = 0; boxes && i < rows * columns; i++) {
        const int row = i / columns, column = i % columns;
        const float x = ((float)column + 0.5f) / (float)columns;
        const float y = ((float)row + 0.5f) / (float)rows;
        if (fminf(x, y) > margin && fmaxf(x, y) < 1 - margin)
            memcpy(boxes[i], (const float[]){x, y, cell_side, cell_side}, sizeof *boxes);
        else
            *any_empty = true;
    }
    dc_tensor *all = dc_tensor_new(t, DC_SHAPE(rows * columns, 4), (const float *)boxes);
    free(boxes);
    return all;
}

/* i32 [G,N,Q]. No gradient is recorded, as the few cells that have one are computed again. */
static dc_tensor *best_cells(dc_tape *t, const dc_query_selection *m, dc_tensor *cells,
                             int groups) {
    const int images = cells->spec.dim[0], count = cells->spec.dim[1];
    const bool was_enabled = dc_enable_grad(t, false);
    dc_tensor *x = dc_reshape(t, cells, DC_SHAPE(1, images * count, -1)), *best;
    x = linear(t, &m->logits, project(t, m, dc_expand(t, x, DC_SHAPE(groups, -1, -1))));
    x = dc_reshape(t, dc_amax(t, x, 2, false), DC_SHAPE(groups, images, count));
    dc_topk(t, x, DC_MIN(m->options.queries, count), 2, true, &best);
    dc_enable_grad(t, was_enabled);
    return best;
}

/* From cells [N,S,width] and indices [G,N,Q] to [G,N*Q,width]. */
static dc_tensor *take_cells(dc_tape *t, dc_tensor *cells, dc_tensor *indices) {
    const int images = cells->spec.dim[0], count = cells->spec.dim[1];
    int32_t *starts = dc_alloc(dc_tape_device(t)->ctx, images, sizeof *starts);
    for (int i = 0; starts && i < images; i++) starts[i] = i * count;
    if (images > 1)
        indices = dc_add(t, indices, dc_tensor_new_as(t, DC_I32, DC_SHAPE(images, 1), starts));
    free(starts);
    indices = dc_reshape(t, indices, DC_SHAPE(indices->spec.dim[0], -1));
    return dc_embedding(t, indices, dc_reshape(t, cells, DC_SHAPE(images * count, -1)));
}

/* From [G,N*Q,C] to [N,G,Q,C]. */
static dc_tensor *by_image(dc_tape *t, dc_tensor *x, int images) {
    const int groups = x->spec.dim[0], width = x->spec.dim[2];
    if (groups > 1) x = dc_transpose(t, dc_reshape(t, x, DC_SHAPE(groups, images, -1)), 0, 1);
    return dc_reshape(t, x, DC_SHAPE(images, groups, -1, width));
}

/* A table's rows for the queries whose boxes these are, in their shape but for the last axis. */
static dc_tensor *look_up(dc_tape *t, const dc_by_group *table, const dc_tensor *boxes,
                          dc_dtype dtype) {
    const int *dim = boxes->spec.dim, width = table->all->values.spec.dim[1];
    dc_tensor *x = dc_reshape(t, values_of(t, table, dim[1]), DC_SHAPE(1, dim[1], -1, width));
    x = dc_slice(t, x, 2, 0, dim[2], 1);
    return dc_broadcast_to(t, x, DC_SPEC(dtype, dim[0], dim[1], dim[2], width), 1);
}

dc_queries dc_select_queries(dc_tape *t, const dc_query_selection *m, dc_tensor *map, int groups) {
    const int *dim = map->spec.dim, images = dim[0];
    bool any_empty = false;
    dc_tensor *boxes = cell_boxes(t, dim[1], dim[2], &any_empty);
    dc_tensor *cells = dc_reshape(t, map, DC_SHAPE(images, -1, dim[3]));
    if (any_empty)
        cells = dc_mul(t, cells, dc_gt(t, dc_slice(t, boxes, 1, 3, 4, 1), dc_constant(t, 0)));
    dc_tensor *best = best_cells(t, m, cells, groups);
    boxes = dc_embedding(t, dc_reshape(t, best, DC_SHAPE(groups, -1)), boxes);

    dc_tensor *x = project(t, m, take_cells(t, cells, best));
    dc_queries q = {.logits = by_image(t, linear(t, &m->logits, x), images)};
    for (int i = 0; i < DC_BOX_LAYERS - 1; i++) x = dc_relu(t, linear(t, &m->box[i], x));
    x = linear(t, &m->box[DC_BOX_LAYERS - 1], x);
    q.boxes = by_image(t, dc_move_boxes(t, boxes, x), images);
    q.features = look_up(t, &m->features, q.boxes, dc_compute_dtype(dc_tape_device(t)));
    x = look_up(t, &m->deltas, q.boxes, DC_F32);
    q.references = dc_move_boxes(t, dc_detach(t, q.boxes), x);
    return q;
}
