#include "autograd/onnx/exporter.h"

#include <stdlib.h>

static int count_tensors(const dc_tape *t) {
    int count = 0;
    while (dc_tape_tensor(t, count)) count++;
    return count;
}

dc_exporter dc_exporter_new(dc_onnx_graph *graph, const dc_tape *t, dc_exported_image image) {
    const int count = count_tensors(t);
    dc_exporter e = {.graph = graph,
                     .tape = t,
                     .image = image,
                     .producers = dc_pool_alloc(graph->ctx, &graph->pool, count, sizeof(dc_node *)),
                     .values = dc_pool_alloc(graph->ctx, &graph->pool, count, sizeof(dc_exported))};
    const dc_node *node;
    for (int i = 0; e.producers && (node = dc_tape_node(t, i)); i++)
        for (int j = 0; j < node->out_count; j++)
            if (node->out[j]) e.producers[node->out[j]->id] = node;
    return e;
}

/* In the order of their recording, nodes meet every input after its producer. */
dc_plan *dc_export_work_out(dc_exporter *e, dc_tape *twin, const dc_tensor *input) {
    dc_onnx_graph *g = e->graph;
    bool *varies = dc_pool_alloc(g->ctx, &g->pool, count_tensors(e->tape), sizeof(bool));
    e->is_worked_out = dc_pool_alloc(g->ctx, &g->pool, count_tensors(e->tape), sizeof(bool));
    e->twin = twin;
    const dc_node *node;
    for (int i = 0; dc_ok(g->ctx) && (node = dc_tape_node(e->tape, i)); i++) {
        bool any = node->out_count && node->out[0] == input;
        for (int j = 0; j < node->in_count; j++) any |= node->in[j] && varies[node->in[j]->id];
        for (int j = 0; j < node->out_count; j++)
            if (node->out[j]) varies[node->out[j]->id] = any;
        for (int j = 0; any && j < node->in_count; j++) {
            const dc_tensor *x = node->in[j];
            if (!x || varies[x->id] || !e->producers[x->id]) continue;
            e->is_worked_out[x->id] = true;
            dc_keep(dc_tape_tensor(twin, x->id));
        }
    }
    dc_plan *plan;
    if (dc_plan_new(&plan, twin) == DC_OK) dc_plan_run(plan);
    return plan;
}

void dc_export_set(dc_exporter *e, const dc_tensor *y, dc_exported value) {
    e->values[y->id] = value;
}

void dc_export_set_plain(dc_exporter *e, const dc_tensor *y, const char *name) {
    dc_export_set(e, y, (dc_exported){.name = name, .plain = true});
}

/* Of a leaf, or of a tensor that has been worked out. */
static dc_status read_values(dc_exporter *e, const dc_tensor *x, void *values) {
    return e->producers[x->id] ? dc_read(e->twin, dc_tape_tensor(e->twin, x->id), values)
                               : dc_buffer_read(x->buffer, values);
}

static dc_exported add_integers(dc_exporter *e, const dc_tensor *x) {
    dc_onnx_graph *g = e->graph;
    int64_t count = dc_spec_count(x->spec), *wide = dc_alloc(g->ctx, count, sizeof *wide);
    int32_t *values = dc_alloc(g->ctx, count, sizeof *values);
    if (wide && values && read_values(e, x, values) == DC_OK)
        for (int64_t i = 0; i < count; i++) wide[i] = values[i];
    const char *name = dc_onnx_constant(g, DC_ONNX_I64, x->spec.rank, x->spec.dim, wide);
    free(wide);
    free(values);
    return (dc_exported){.name = name, .plain = true};
}

/* From [N,cells,all] to [N,channels,cells]. */
static void put_channels_first(float *to, const float *from, dc_spec spec, int channels) {
    int64_t cells = spec.dim[1] * spec.dim[2], all = spec.dim[3];
    for (int n = 0; n < spec.dim[0]; n++)
        for (int c = 0; c < channels; c++)
            for (int cell = 0; cell < cells; cell++) *to++ = from[(n * cells + cell) * all + c];
}

static dc_exported add_floats(dc_exporter *e, const dc_tensor *x, dc_exported form) {
    dc_onnx_graph *g = e->graph;
    dc_spec spec = x->spec;
    int64_t count = dc_spec_count(spec);
    float *lying = dc_alloc(g->ctx, count, 2 * sizeof(float)), *values = lying;
    if (lying && read_values(e, x, lying) == DC_OK && spec.rank == 4 && !form.plain) {
        int channels = form.channels ? form.channels : spec.dim[3];
        values = lying + count;
        put_channels_first(values, lying, spec, channels);
        spec = form.flat ? DC_SPEC(DC_F32, spec.dim[0], channels * spec.dim[1] * spec.dim[2])
                         : DC_SPEC(DC_F32, spec.dim[0], channels, spec.dim[1], spec.dim[2]);
    }
    form.name = dc_onnx_constant(g, DC_ONNX_F32, spec.rank, spec.dim, values);
    free(lying);
    return form;
}

static void emit(dc_exporter *e, const dc_node *node) {
    if (!node->op->onnx) {
        dc_fail(e->graph->ctx, DC_ERR_CONFIG,
                "the model uses the op \"%s\", which has no ONNX form; export its weights instead, "
                "or give the op an emitter",
                node->op->name);
        return;
    }
    const char *outer = e->graph->scope;
    const void *outer_origin = e->graph->origin;
    e->graph->scope = node->op->name;
    e->graph->origin = node;
    node->op->onnx(e, node);
    e->graph->scope = outer;
    e->graph->origin = outer_origin;
}

dc_exported dc_export_in_form(dc_exporter *e, const dc_tensor *x, dc_exported form) {
    dc_ctx *ctx = e->graph->ctx;
    dc_exported *value = &e->values[x->id];
    const dc_node *producer = e->producers[x->id];
    if (!value->name && dc_ok(ctx)) {
        if (!producer) dc_export_expect_fixed_leaf(e, x);
        if (producer && !(e->is_worked_out && e->is_worked_out[x->id]))
            emit(e, producer);
        else if (dc_is_float(x->spec.dtype))
            *value = add_floats(e, x, form);
        else if (x->spec.dtype == DC_I32)
            *value = add_integers(e, x);
    }
    if (!value->name)
        dc_fail(ctx, DC_ERR_CONFIG, "the model's tensor %s, from \"%s\", has no ONNX form",
                dc_spec_format(x->spec).text, producer ? producer->op->name : "input");
    return dc_ok(ctx) ? *value : (dc_exported){.name = ""};
}

dc_exported dc_export_value(dc_exporter *e, const dc_tensor *x) {
    return dc_export_in_form(e, x, (dc_exported){0});
}

static const char *with_shape(dc_exporter *e, const char *name, dc_spec spec) {
    return dc_export_is_static(e) ? dc_onnx_shaped(e->graph, name, spec.rank, spec.dim) : name;
}

/* Only a map whose size is fixed is ever flat. */
const char *dc_export_map(dc_exporter *e, const dc_tensor *x) {
    dc_exported value = dc_export_value(e, x);
    const int *dim = x->spec.dim, channels = value.channels ? value.channels : dim[3];
    const char *y = value.name;
    if (value.plain) y = dc_onnx(e->graph, "Transpose<perm=[0, 3, 1, 2]>(%s)", y);
    if (value.flat)
        y = dc_onnx(e->graph, "Reshape(%s, [-1, %d, %d, %d])", y, channels, dim[1], dim[2]);
    return with_shape(e, y, DC_SPEC(DC_F32, dim[0], channels, dim[1], dim[2]));
}

const char *dc_export_rows(dc_exporter *e, const dc_tensor *x) {
    dc_exported value = dc_export_value(e, x);
    if (value.flat || x->spec.rank == 2) return value.name;
    return dc_onnx(e->graph, "Flatten(%s)", dc_export_map(e, x));
}

const char *dc_export_plain(dc_exporter *e, const dc_tensor *x) {
    dc_exported value = dc_export_in_form(e, x, (dc_exported){.plain = true});
    if (value.plain || x->spec.rank != 4) return with_shape(e, value.name, x->spec);
    const char *y = dc_onnx(e->graph, "Transpose<perm=[0, 2, 3, 1]>(%s)", dc_export_map(e, x));
    int padding = value.channels ? x->spec.dim[3] - value.channels : 0;
    return with_shape(e, dc_onnx(e->graph, "Pad(%s, [0, 0, 0, 0, 0, 0, 0, %d])", y, padding),
                      x->spec);
}
