/* Trains a small sparse U-Net to say which shape each voxel of a generated scene lies on: a sphere,
 * a cube or a cylinder. Every voxel has the same feature, so only the shapes can tell.
 * usage: sparse_unet [GPU] */
#include <detc/sparse.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPHERE, CUBE, CYLINDER, CLASSES };
enum { BATCH = 2, SIDE = 16, SHAPES = 3, CAPACITY = 6144, STEPS = 150, TESTS = 10 };

/* Scenes */

static int draw(int limit) {
    static uint32_t state;
    return (int)((state = state * 1664525 + 1013904223) >> 16) % limit;
}

/* From the centre, in the measure by which the shape is round. */
static double distance(int shape, int z, int y, int x) {
    if (shape == SPHERE) return sqrt(z * z + y * y + x * x);
    return fmax(abs(z), shape == CUBE ? fmax(abs(y), abs(x)) : sqrt(y * y + x * x));
}

typedef struct {
    int32_t count, coordinates[CAPACITY][4], labels[CAPACITY];
} batch;

/* A scene is a row of hollow shapes, with a tenth of their voxels missing. */
static void generate(batch *b) {
    b->count = 0;
    for (int i = 0; i < BATCH * SHAPES; i++) {
        const int shape = draw(CLASSES), radius = 4 + draw(3), centre = 7 + draw(2);
        for (int cell = 0; cell < SIDE * SIDE * SIDE; cell++) {
            const int z = cell / SIDE / SIDE, y = cell / SIDE % SIDE, x = cell % SIDE;
            if (fabs(distance(shape, z - centre, y - centre, x - centre) - radius) > 0.5 ||
                draw(10) == 0)
                continue;
            const int32_t site[] = {i / SHAPES, z, y, i % SHAPES * SIDE + x};
            for (int j = 0; j < 4; j++) b->coordinates[b->count][j] = site[j];
            b->labels[b->count++] = shape;
        }
    }
    for (int i = b->count; i < CAPACITY; i++) b->labels[i] = -1;
}

/* The network */

static const int two[] = {2, 2, 2}, three[] = {3, 3, 3};

static void add_norm(dc_module *m, int width) {
    dc_nn_batch_norm(m, NULL, width);
    dc_nn_function(m, NULL, dc_relu);
}

static void add_block(dc_module *m, int in, int out) {
    dc_nn_submanifold_conv(m, NULL, in, out, 3, three, NULL, false);
    add_norm(m, out);
}

/* The inverse convolution comes back to x's own sites, so the two can be joined. */
static dc_tensor *with_skip(dc_tape *t, dc_module *m, dc_tensor *x, void *user) {
    (void)user;
    return dc_concat(t, DC_TENSORS(x, dc_forward(t, dc_module_child(m, "below"), x)), 1);
}

static void add_level(dc_module *m, int width, int levels_below) {
    if (levels_below == 0) return;
    dc_module *below = dc_nn_sequential(dc_nn_custom(m, NULL, with_skip, NULL), "below");
    dc_nn_sparse_conv(below, NULL, width, 2 * width, 3, two, two, NULL, NULL, false, 0);
    add_norm(below, 2 * width);
    add_block(below, 2 * width, 2 * width);
    add_level(below, 2 * width, levels_below - 1);
    dc_nn_sparse_inverse_conv(below, NULL, 2 * width, width, 3, two, false);
    add_norm(below, width);
    add_block(m, 2 * width, width);
}

/* Running */

typedef struct {
    dc_tape *t;
    dc_tensor *coordinates, *count, *labels, *result;
    dc_plan *plan;
} step;

/* With an optimiser the result is the loss, and without one the number of right answers. */
static step record(dc_device *device, dc_module *net, dc_optimizer *adam) {
    dc_tape *t = dc_tape_new(device);
    step s = {t,
              dc_tensor_new_as(t, DC_I32, DC_SHAPE(CAPACITY, 4), NULL),
              dc_tensor_new_as(t, DC_I32, DC_SHAPE(1), NULL),
              dc_tensor_new_as(t, DC_I32, DC_SHAPE(CAPACITY), NULL),
              NULL,
              NULL};
    dc_tensor *ones = dc_expand(t, dc_constant(t, 1), DC_SHAPE(CAPACITY, 1));
    dc_tensor *x = dc_sparse_tensor(t, ones, s.coordinates, s.count,
                                    DC_SHAPE(BATCH, SIDE, SIDE, SHAPES * SIDE));
    dc_module_train(net, adam != NULL);
    dc_tensor *logits = dc_forward(t, net, x);
    dc_tensor *right = dc_eq(t, dc_argmax(t, logits, 1, false), s.labels);
    s.result = dc_keep(adam ? dc_cross_entropy(t, logits, s.labels)
                            : dc_sum(t, right, DC_ALL_AXES, false));
    if (adam) dc_minimize(t, adam, s.result);
    if (dc_plan_new(&s.plan, t) != DC_OK) s.t = NULL;
    return s;
}

static float run(const step *s, batch *b) {
    generate(b);
    dc_write(s->t, s->coordinates, b->coordinates);
    dc_write(s->t, s->count, &b->count);
    dc_write(s->t, s->labels, b->labels);
    dc_plan_run(s->plan);
    return dc_item(s->t, s->result);
}

int main(int argc, char **argv) {
    static batch b;
    dc_ctx *ctx = dc_ctx_new();
    dc_device *device = dc_device_new(ctx, argc > 1 ? (int)strtol(argv[1], NULL, 10) : DC_CPU);
    dc_module *net = dc_module_new(device, 0);
    add_block(net, 1, 8);
    add_level(net, 8, 2);
    dc_nn_linear(net, NULL, 8, CLASSES, true);
    dc_optimizer *adam = dc_adam_new(net, 0, 0.9, 0.99, 1e-8, 0);

    step train = record(device, net, adam), test = record(device, net, NULL);
    for (int i = 0; i <= STEPS && dc_ctx_status(ctx) == DC_OK; i++) {
        dc_optimizer_set_rate(train.t, adam, 0.02 * (STEPS - i) / STEPS);
        const float loss = run(&train, &b);
        if (i % 50 == 0) printf("step %d: loss %.4f\n", i, loss);
    }
    double right = 0, all = 0;
    for (int i = 0; i < TESTS; i++) {
        right += run(&test, &b);
        all += b.count;
    }
    const dc_status status = dc_ctx_status(ctx);
    if (status == DC_OK)
        printf("voxels of new scenes that are right: %.3f\n", right / all);
    else
        fprintf(stderr, "%s\n", dc_error(ctx));
    dc_plan_free(train.plan);
    dc_plan_free(test.plan);
    dc_optimizer_free(adam);
    dc_module_free(net);
    dc_device_close(device);
    dc_ctx_free(ctx);
    return status != DC_OK;
}
