#include "cvops/assign/hungarian.h"

#include "autograd/core/op.h"
#include "cvops/assign/hungarian_kernels.h"

DC_DEFINE_EACH(dc_pairing_cost, dc_cost_attrs);

void dc_linear_assignment_cpu(const dc_launch *k) {
    const dc_assignment_job job = dc_assignment_job_of(k);
    for (int problem = 0; problem < job.problems; problem++)
        dc_solve_assignment(&job, problem, 0, 1);
}

static size_t prepare(dc_launch *k) {
    const int *dim = k->in_spec[0].dim;
    return sizeof(dc_solver_slot) * dim[0] * dim[1] * DC_MAX(dim[2], dim[3]);
}

dc_pairs dc_linear_assignment(dc_tape *t, dc_tensor *cost, dc_tensor *count) {
    static const dc_op op = {
        .name = "linear_assignment", DC_KERNELS(dc_linear_assignment), .prepare = prepare};
    const int *dim = cost->spec.dim;
    dc_expect_spec(t, &op, cost, DC_SPEC(DC_F32, dim[0], dim[1], dim[2], dim[3]));
    dc_expect_spec(t, &op, count, DC_SPEC(DC_I32, dim[0]));
    dc_specs out = DC_OUTPUTS(DC_SPEC(DC_I32, dim[0], dim[1], dim[2]),
                              DC_SPEC(DC_I32, dim[0], dim[1], dim[3]));
    const dc_node *node = dc_record_many(t, &op, out, DC_INPUTS(cost, count), DC_NO_ATTRS);
    return (dc_pairs){node->out[0], node->out[1]};
}

dc_tensor *dc_pairing_cost(dc_tape *t, dc_tensor *label_cost, dc_tensor *boxes, dc_boxes truth,
                           dc_cost_weights weights) {
    static const dc_op op = {.name = "pairing_cost", DC_KERNELS(dc_pairing_cost)};
    const int *dim = label_cost->spec.dim, images = dim[0];
    const dc_cost_attrs a = {weights, dim[1], truth.xyxy->spec.dim[1], dim[2], dim[3]};
    dc_expect_spec(t, &op, label_cost, DC_SPEC(DC_F32, images, a.groups, a.queries, a.classes));
    dc_expect_spec(t, &op, boxes, DC_SPEC(DC_F32, images, a.groups, a.queries, 4));
    dc_expect_spec(t, &op, truth.xyxy, DC_SPEC(DC_F32, images, a.capacity, 4));
    dc_expect_spec(t, &op, truth.label, DC_SPEC(DC_I32, images, a.capacity));
    dc_expect_spec(t, &op, truth.count, DC_SPEC(DC_I32, images));
    return dc_record(t, &op, DC_SPEC(DC_F32, images, a.groups, a.capacity, a.queries),
                     DC_INPUTS(label_cost, boxes, truth.xyxy, truth.label, truth.count),
                     DC_ATTRS(a));
}
