/* The planner lets an op replace nodes. Here, a chain of increments becomes one addition. */
#include "support/tensors.h"

#include "autograd/ops/ops.h"
#include "autograd/plan/lowering.h"
#include "autograd/plan/plan.h"

static int launches, lowerings;

static void add_amount(const dc_launch *k) {
    launches++;
    *(float *)k->out[0] = *(const float *)k->in[0] + DC_ATTRS_AS(float, k);
}

static bool join_chains(dc_lowering *l) {
    lowerings++;
    for (int at = 0; at < l->count; at++) {
        dc_node *node = l->nodes[at];
        const int from = node->op->cpu == add_amount ? dc_producer(l, node->in[0]) : -1;
        if (from < 0 || l->nodes[from]->op != node->op || dc_only_reader(l, node->in[0]) != at ||
            !dc_can_move_read(l, l->nodes[from]->in[0], from, at))
            continue;
        const float both = DC_ATTRS_AS(float, node) + DC_ATTRS_AS(float, l->nodes[from]);
        node->attrs = dc_lowering_attrs(l, DC_ATTRS(both));
        node->in[0] = l->nodes[from]->in[0];
        dc_drop_node(l, from);
    }
    return true;
}

static dc_tensor *plus(dc_tape *t, dc_tensor *x, float amount) {
    static const dc_op op = {.name = "plus", .cpu = add_amount, .lower = join_chains};
    return dc_record(t, &op, x->spec, DC_INPUTS(x), DC_ATTRS(amount));
}

static void close_device(void *device) {
    dc_device_close(device);
}

/* On the CPU, since the op has no other kernel. */
static dc_tensor *leaf_of_100(dc_tape **t) {
    dc_device *device = test_defer(close_device, dc_device_new(test_ctx(), DC_CPU));
    *t = dc_tape_new(device);
    return dc_input(*t, test_buffer(device, DC_SPEC(DC_F32, 1), (float[]){100}));
}

static void expect_run(dc_tape *t, dc_tensor *y, float value, int launch_count) {
    dc_plan *plan;
    launches = lowerings = 0;
    dc_keep(y);
    ck_assert(dc_plan_new(&plan, t) == DC_OK);
    dc_plan_run(plan);
    ck_assert_float_eq(*(float *)test_read(t, y), value);
    ck_assert_int_eq(launches, launch_count);
    ck_assert_int_eq(lowerings, 1);
    dc_plan_free(plan);
}

START_TEST(a_chain_becomes_one_node_though_a_needless_node_reads_its_middle) {
    dc_tape *t;
    dc_tensor *x = leaf_of_100(&t), *middle = plus(t, plus(t, x, 1), 2);
    plus(t, middle, 50);
    expect_run(t, plus(t, middle, 4), 107, 1);
}
END_TEST

START_TEST(a_kept_tensor_is_still_made) {
    dc_tape *t;
    dc_tensor *x = leaf_of_100(&t);
    expect_run(t, plus(t, dc_keep(plus(t, x, 1)), 2), 103, 2);
}
END_TEST

START_TEST(a_tensor_that_is_also_read_through_a_view_is_still_made) {
    dc_tape *t;
    dc_tensor *x = leaf_of_100(&t), *middle = plus(t, x, 1), *end = plus(t, middle, 2);
    expect_run(t, dc_add(t, end, dc_reshape_to(t, middle, DC_SPEC(DC_F32, 1, 1))), 204, 2);
}
END_TEST

START_TEST(a_read_does_not_move_past_a_write) {
    dc_tape *t;
    dc_tensor *x = leaf_of_100(&t), *before = plus(t, x, 1);
    dc_assign(t, x, dc_full(t, x->spec, 0));
    expect_run(t, plus(t, before, 2), 103, 2);
}
END_TEST

/* Makes each node read its input through one that adds 1000. */
static bool convert_inputs(dc_lowering *l) {
    static const dc_op op = {.name = "conversion", .cpu = add_amount};
    const float amount = 1000;
    for (int at = 0; at < l->count; at++)
        at = dc_convert_input(l, at, 0, &op, l->nodes[at]->in[0]->spec, DC_ATTRS(amount));
    return true;
}

START_TEST(a_converted_input_is_a_step_unless_it_is_a_weight) {
    static const dc_op op = {.name = "plus", .cpu = add_amount, .lower = convert_inputs};
    for (int is_weight = 0; is_weight < 2; is_weight++) {
        dc_tape *t;
        const float one = 1;
        dc_tensor *x = leaf_of_100(&t);
        dc_buffer *buffer = (dc_buffer *)x->buffer;
        buffer->is_weight = is_weight;
        dc_tensor *y = dc_keep(dc_record(t, &op, x->spec, DC_INPUTS(x), DC_ATTRS(one)));
        dc_plan *plan = test_plan_of(t);
        ck_assert_str_eq(test_steps_of(t, plan), is_weight ? "plus " : "conversion plus ");
        ck_assert_float_eq(*(float *)test_read(t, y), 1101);
        dc_buffer_write(buffer, (float[]){200});
        dc_plan_run(plan);
        ck_assert_float_eq(*(float *)test_read(t, y), 1201);
    }
}
END_TEST

TEST_SUITE(lowering, a_chain_becomes_one_node_though_a_needless_node_reads_its_middle,
           a_kept_tensor_is_still_made, a_tensor_that_is_also_read_through_a_view_is_still_made,
           a_read_does_not_move_past_a_write, a_converted_input_is_a_step_unless_it_is_a_weight)
