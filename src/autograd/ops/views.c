/* Ops that launch nothing: their results share the memory of another tensor. */
#include "autograd/onnx/exporter.h"

static void reshape_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_tensor *x = node->in[0];
    dc_add_grad(t, x, dc_reshape_to(t, dy, dc_spec_as(x->spec, dy->spec.dtype)));
}

static dc_tensor *view(dc_tape *t, const dc_op *op, dc_tensor *x, dc_spec spec) {
    dc_tensor *y = dc_record(t, op, spec, DC_INPUTS(x), DC_NO_ATTRS);
    if (dc_tape_ok(t)) y->storage = x->storage;
    return y;
}

static bool is_rows(dc_spec spec) {
    return spec.rank == 2 || (spec.rank == 4 && spec.dim[1] * spec.dim[2] == 1);
}

/* A dense layer's reshapes, between [R,C] and [R,1,1,C], keep the rows as they are: those may be
 * boxes, whose number only the graph knows. */
static void reshape_onnx(dc_exporter *e, const dc_node *node) {
    const dc_tensor *x = node->in[0], *y = node->out[0];
    if (dc_spec_equal(x->spec, y->spec)) {
        dc_export_set(e, y, dc_export_value(e, x));
    } else if (e->image.pixels && is_rows(x->spec) && is_rows(y->spec) &&
               x->spec.dim[0] == y->spec.dim[0]) {
        dc_export_set(e, y, (dc_exported){.name = dc_export_rows(e, x), .flat = y->spec.rank == 4});
    } else {
        const char *name = dc_export_plain(e, x);
        dc_export_set_plain(e, y,
                            dc_onnx(e->graph, "Reshape(%s, %s)", name, dc_export_shape(e, y)));
    }
}

dc_tensor *dc_reshape_to(dc_tape *t, dc_tensor *x, dc_spec spec) {
    static const dc_op op = {.name = "reshape", .backward = reshape_backward, .onnx = reshape_onnx};
    if (spec.dtype != x->spec.dtype || dc_spec_count(spec) != dc_spec_count(x->spec))
        dc_expect_spec(t, &op, x, spec);
    return view(t, &op, x, spec);
}

static void copy_backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    dc_add_grad(t, node->in[0], dy);
}

static void copy_onnx(dc_exporter *e, const dc_node *node) {
    dc_export_set(e, node->out[0], dc_export_value(e, node->in[0]));
}

dc_tensor *dc_compute_copy(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "compute_copy", .backward = copy_backward, .onnx = copy_onnx};
    dc_tensor *copy = dc_input(t, x->compute), *y = view(t, &op, x, copy->spec);
    if (dc_tape_ok(t)) y->storage = copy;
    return y;
}

dc_tensor *dc_detach(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "detach", .onnx = copy_onnx};
    if (!dc_expect_tensor(t, &op, x)) return dc_placeholder(t);
    return dc_keep_sites(t, &op, view(t, &op, x, x->spec), x);
}
