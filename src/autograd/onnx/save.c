/* Exporting what a program has recorded. */
#include <stdio.h>

#include "autograd/onnx/exporter.h"
#include "base/text/text.h"

static const dc_op op = {.name = "save_onnx"};

static dc_onnx_type type_of(const dc_tensor *x) {
    return dc_is_float(x->spec.dtype) ? DC_ONNX_F32 : DC_ONNX_I64;
}

/* As "input", "input1", "input2", and its shape as the graph takes it. */
typedef struct {
    const char *name;
    char shape[DC_MAX_RANK * 12];
} port;

static port port_of(dc_onnx_graph *g, const char *kind, int index, const dc_tensor *x) {
    port p = {.name = dc_pool_format(g->ctx, &g->pool, "%s%.0d", kind, index)};
    for (int i = 0; i < x->spec.rank; i++)
        dc_append(p.shape, sizeof p.shape, "%s%d", i ? "," : "", x->spec.dim[i]);
    return p;
}

static bool expect_tensors(dc_tape *t, const char *what, int count, dc_tensor *const *x) {
    dc_expect(t, &op, count > 0 && x, "it needs at least one %s", what);
    for (int i = 0; i < count && dc_tape_ok(t); i++) dc_expect_tensor(t, &op, x[i]);
    return dc_tape_ok(t);
}

dc_status dc_save_onnx(dc_tape *t, int input_count, dc_tensor *const *inputs, int output_count,
                       dc_tensor *const *outputs, const char *path) {
    if (!expect_tensors(t, "input", input_count, inputs) ||
        !expect_tensors(t, "output", output_count, outputs) ||
        !dc_expect(t, &op, path, "the path is NULL") || dc_tape_run(t) != DC_OK)
        return dc_tape_status(t);
    dc_onnx_graph g = dc_onnx_graph_new(dc_tape_device(t)->ctx);
    dc_exporter e = dc_exporter_new(&g, t, (dc_exported_image){0});
    for (int i = 0; i < input_count && dc_tape_ok(t); i++) {
        port p = port_of(&g, "input", i, inputs[i]);
        if (!dc_expect(t, &op, !e.values[inputs[i]->id].name, "input %d is given twice", i)) break;
        dc_onnx_input(&g, p.name, type_of(inputs[i]), p.shape);
        dc_export_set_plain(&e, inputs[i], p.name);
    }
    for (int i = 0; i < output_count && dc_tape_ok(t); i++) {
        const char *value = dc_export_plain(&e, outputs[i]);
        port p = port_of(&g, "output", i, outputs[i]);
        if (p.name) dc_onnx_output(&g, p.name, p.shape, value);
    }
    dc_onnx_write(&g, path);
    dc_onnx_graph_release(&g);
    return dc_tape_status(t);
}
