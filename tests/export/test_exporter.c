/* What the exporter refuses and leaves out. ONNX Runtime checks its graphs, in cli/test_onnx.sh. */
#include "support/tensors.h"

#include "autograd/onnx/exporter.h"
#include "autograd/ops/ops.h"
#include "nn/pool/resample.h"

static void release(void *graph) {
    dc_onnx_graph_release(graph);
}

static dc_onnx_graph *new_graph(void) {
    dc_onnx_graph *g = test_alloc(1, sizeof *g);
    *g = dc_onnx_graph_new(test_ctx());
    return test_defer(release, g);
}

static dc_tensor *new_map(dc_tape *t) {
    return test_input(t, DC_SPEC(DC_F32, 1, 2, 2, 4), test_random(16, 1));
}

static dc_tensor *record_novelty(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "novelty"};
    return dc_record(t, &op, x->spec, DC_INPUTS(x), DC_NO_ATTRS);
}

static const char *export(dc_tape *t, const dc_tensor *y) {
    dc_exporter e = dc_exporter_new(new_graph(), t, (dc_exported_image){0});
    return dc_export_value(&e, y).name;
}

START_TEST(an_op_without_an_emitter_is_named) {
    dc_tape *t = test_tape(DC_F32);
    ck_assert_str_eq(export(t, dc_subsample(t, record_novelty(t, new_map(t)), 2)), "");
    test_expect_error("the op \"novelty\", which has no ONNX form");
}
END_TEST

START_TEST(an_op_that_the_result_does_not_need_is_left_out) {
    dc_tape *t = test_tape(DC_F32);
    dc_tensor *x = new_map(t);
    record_novelty(t, x);
    const char *y = export(t, dc_subsample(t, x, 2));
    test_expect_ok();
    test_expect_text(y, "subsample.MaxPool");
}
END_TEST

/* Each of these needs a number that is no sum, product or share of earlier sizes. */
static dc_tensor *record_by_size(dc_tape *t, int kind, int side) {
    dc_tensor *x = dc_full(t, DC_SPEC(DC_F32, 2), 1);
    if (kind == 0) return dc_mul(t, x, dc_constant(t, 1.0 / side));
    if (kind == 1) return dc_pad(t, x, 0, 0, 7 - side % 7, 0);
    if (kind == 2) return dc_exp(t, dc_tensor_new(t, DC_SHAPE(side), NULL));
    return dc_expand(t, x, DC_SHAPE(side, 2));
}

START_TEST(what_follows_the_images_size_in_no_known_way_is_refused) {
    for (int kind = 0; kind < 4; kind++) {
        dc_tape *t = test_tape(DC_F32), *probe = test_tape(DC_F32);
        const dc_tensor *y = record_by_size(t, kind, 3);
        record_by_size(probe, kind, 5);
        ck_assert_str_ne(export(t, y), "");
        dc_exporter e = dc_exporter_new(new_graph(), t, (dc_exported_image){0});
        e.probes[0] = probe;
        dc_export_value(&e, y);
        test_expect_error("follows the image's size in a way that has no ONNX form");
    }
}
END_TEST

START_TEST(a_faulty_formula_is_an_error) {
    static const char *const formulas[] = {
        "", "x +", "Relu(x", "x y", "[1, ", "x * -", "Elu<alpha=[0.5]>(x)", "Elu<alpha>(x)"};
    for (int i = 0; i < DC_COUNT(formulas); i++) {
        ck_assert_str_eq(dc_onnx(new_graph(), "%s", formulas[i]), "");
        test_expect_error("cannot read the ONNX formula");
    }
    dc_onnx(new_graph(), "x%2000s", "+ y");
    test_expect_error("is too long");
}
END_TEST

TEST_SUITE(exporter, an_op_without_an_emitter_is_named,
           an_op_that_the_result_does_not_need_is_left_out,
           what_follows_the_images_size_in_no_known_way_is_refused, a_faulty_formula_is_an_error)
