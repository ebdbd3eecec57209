/* Voxelises a KITTI scan, and runs SECOND's sparse backbone on it to make a bird's-eye map.
 * usage: second SCAN.bin MAP.bin [WEIGHTS|- [GPU]]
 *
 * A scan is rows of four floats: x, y, z and reflectance. The map is floats [256,200,176]. The
 * weights have the names of OpenPCDet's VoxelBackBone8x, such as "conv_input.0.weight". */
#include <detc/sparse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 1 << 18, MOST_VOXELS = 1 << 17, CHANNELS = 4 };

static const int three[] = {3, 3, 3};

static void add_norm(dc_module *block, int width) {
    dc_nn_batch_norm_general(block, NULL, width, 1e-3, 0.01);
    dc_nn_function(block, NULL, dc_relu);
}

static void add_block(dc_module *parent, const char *name, int in, int out) {
    dc_module *block = dc_nn_sequential(parent, name);
    dc_nn_submanifold_conv(block, NULL, in, out, 3, three, NULL, false);
    add_norm(block, out);
}

/* A stride of 2 can add sites, where the points are far apart. */
static void add_stage(dc_module *net, const char *name, int in, int out, int pad_z) {
    dc_module *stage = dc_nn_sequential(net, name), *down = dc_nn_sequential(stage, NULL);
    dc_nn_sparse_conv(down, NULL, in, out, 3, three, (int[]){2, 2, 2}, (int[]){pad_z, 1, 1}, NULL,
                      false, 2 * MOST_VOXELS);
    add_norm(down, out);
    add_block(stage, NULL, out, out);
    add_block(stage, NULL, out, out);
}

static dc_module *backbone_new(dc_device *device) {
    dc_module *net = dc_module_new(device, 0);
    add_block(net, "conv_input", CHANNELS, 16);
    add_block(dc_nn_sequential(net, "conv1"), NULL, 16, 16);
    add_stage(net, "conv2", 16, 32, 1);
    add_stage(net, "conv3", 32, 64, 1);
    add_stage(net, "conv4", 64, 64, 0);
    dc_module *out = dc_nn_sequential(net, "conv_out");
    dc_nn_sparse_conv(out, NULL, 64, 128, 3, (int[]){3, 1, 1}, (int[]){2, 1, 1}, NULL, NULL, false,
                      2 * 200 * 176);
    add_norm(out, 128);
    dc_module_train(net, false);
    return net;
}

/* SECOND's grid is one cell taller than the voxels', so that its strides leave a height of 2. */
static dc_tensor *voxelize(dc_tape *t, dc_tensor *points, dc_tensor *count) {
    const float range[] = {0, -40, -3, 70.4f, 40, 1}, size[] = {0.05f, 0.05f, 0.1f};
    dc_tensor *x = dc_voxelize(t, points, count, NULL, 1, range, size, 5, MOST_VOXELS, NULL, NULL);
    return dc_sparse_tensor(t, x, dc_sparse_coordinates(t, x), dc_sparse_count(t, x),
                            DC_SHAPE(1, 41, 1600, 1408));
}

/* The number of points, or -1. */
static int32_t read_scan(const char *path, float *points) {
    FILE *file = fopen(path, "rb");
    if (!file) return perror(path), -1;
    const size_t row = CHANNELS * sizeof *points, size = fread(points, 1, MOST_POINTS * row, file);
    const bool whole = size % row == 0 && fgetc(file) == EOF && !ferror(file);
    fclose(file);
    if (whole) return (int32_t)(size / row);
    fprintf(stderr, "%s: a scan has up to %d points, of %zu bytes each\n", path, MOST_POINTS, row);
    return -1;
}

static bool write_map(const char *path, const float *map, size_t size) {
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(map, 1, size, file) == size;
    if (file && fclose(file) != 0) written = false;
    if (!written) perror(path);
    return written;
}

int main(int argc, char **argv) {
    static float scan[MOST_POINTS * CHANNELS], values[256 * 200 * 176];
    if (argc < 3) return fprintf(stderr, "usage: second SCAN.bin MAP.bin [WEIGHTS|- [GPU]]\n"), 2;
    const int32_t point_count = read_scan(argv[1], scan);
    if (point_count < 0) return 1;
    dc_ctx *ctx = dc_ctx_new();
    dc_device *device = dc_device_new(ctx, argc > 4 ? (int)strtol(argv[4], NULL, 10) : DC_CPU);
    dc_module *net = backbone_new(device);
    dc_tape *t = dc_tape_new(device);
    if (argc > 3 && strcmp(argv[3], "-") != 0) dc_load(t, net, NULL, argv[3]);

    dc_enable_grad(t, false);
    dc_tensor *points = dc_tensor_new(t, DC_SHAPE(MOST_POINTS, CHANNELS), NULL);
    dc_tensor *count = dc_tensor_new_as(t, DC_I32, DC_SHAPE(1), NULL);
    dc_tensor *voxels = voxelize(t, points, count), *y = dc_forward(t, net, voxels);
    dc_tensor *map = dc_keep(dc_permute(t, dc_sparse_to_dense(t, y), DC_SHAPE(0, 4, 1, 2, 3)));
    dc_tensor *voxel_count = dc_keep(dc_sparse_count(t, voxels));
    dc_tensor *site_count = dc_keep(dc_sparse_count(t, y));

    /* The plan would serve any number of scans. */
    dc_plan *plan;
    if (dc_plan_new(&plan, t) == DC_OK) {
        dc_write(t, points, scan);
        dc_write(t, count, &point_count);
        dc_plan_run(plan);
        if (dc_read(t, map, values) == DC_OK)
            printf("%d points, %.0f voxels, %.0f sites in the map\n", point_count,
                   dc_item(t, voxel_count), dc_item(t, site_count));
    }
    const bool computed = dc_ctx_status(ctx) == DC_OK;
    if (!computed) fprintf(stderr, "%s\n", dc_error(ctx));
    dc_plan_free(plan);
    dc_module_free(net);
    dc_device_close(device);
    dc_ctx_free(ctx);
    return !(computed && write_map(argv[2], values, sizeof values));
}
