/* Making sparse tensors, from coordinates, dense tensors and points, and taking them apart. */
#include "autograd/ops/ops.h"
#include "nn/operands.h"
#include "nn/sparse/pool.h"

enum { MOST_POINTS = 1 << 10, MOST_VOXELS_ACROSS = 1 << 24 /* which floats count exactly */ };

DC_DEFINE_EACH(dc_filled_cells, dc_dense_grid);
DC_DEFINE_EACH(dc_point_cells, dc_voxel_grid);
DC_DEFINE_EACH(dc_rows_of_cells, dc_dense_grid);
DC_DEFINE_EACH(dc_cells_of_rows, dc_dense_grid);

static bool expect_grid(dc_tape *t, const dc_op *op, int rank, const int *dims, dc_unique *grid) {
    if (!dc_expect(t, op, dims && (rank == 3 || rank == 4),
                   "a grid's shape is [N,H,W] or [N,D,H,W], and does not have %d axes",
                   dims ? rank : 0))
        return false;
    for (int i = 0; i < rank; i++)
        dc_expect(t, op, dims[i] > 0 && dims[i] <= DC_LARGEST_SIDE,
                  "a grid's side has 1 to %d cells, not %d", DC_LARGEST_SIDE, dims[i]);
    *grid = (dc_unique){{dims[0], {dims[1], dims[2], rank == 4 ? dims[3] : 1}}, .axes = rank - 1};
    return dc_tape_ok(t);
}

dc_tensor *dc_sparse_tensor(dc_tape *t, dc_tensor *features, dc_tensor *coordinates,
                            dc_tensor *count, int rank, const int *dims) {
    static const dc_op op = {.name = "sparse_tensor"};
    dc_unique grid;
    if (!dc_expect_operand(t, &op, features, 2, "features [capacity,C] of floats") ||
        !expect_grid(t, &op, rank, dims, &grid) || !dc_expect_tensor(t, &op, coordinates) ||
        !dc_expect_spec(t, &op, coordinates, DC_SPEC(DC_I32, features->spec.dim[0], rank)))
        return dc_placeholder(t);
    const int capacity = features->spec.dim[0];
    grid.given = true;
    dc_tensor *candidates = dc_rearrange(t, coordinates, NULL, DC_SPEC(DC_I32, capacity, 4));
    dc_sites *sites = dc_sites_new(t, &op, grid, candidates, count, capacity);
    return dc_on_sites(t, dc_rows_in_use(t, features, sites), sites);
}

dc_tensor *dc_sparse_like(dc_tape *t, dc_tensor *x, dc_tensor *features) {
    static const dc_op op = {.name = "sparse_like"};
    if (!dc_expect_sparse(t, &op, x) ||
        !dc_expect_operand(t, &op, features, 2, "features [capacity,C] of floats") ||
        !dc_expect_fit(t, &op, features->spec.dim[0] == x->spec.dim[0], x, features,
                       "they need as many rows"))
        return dc_placeholder(t);
    return dc_on_sites(t, dc_rows_in_use(t, features, x->sparse.sites), x->sparse.sites);
}

dc_tensor *dc_sparse_features(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "sparse_features"};
    return dc_expect_sparse(t, &op, x) ? dc_rows_in_use(t, x, x->sparse.sites) : dc_placeholder(t);
}

dc_tensor *dc_sparse_coordinates(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "sparse_coordinates"};
    if (!dc_expect_sparse(t, &op, x)) return dc_placeholder(t);
    const dc_sites *s = x->sparse.sites;
    return dc_rearrange(t, s->coordinates, NULL, DC_SPEC(DC_I32, s->capacity, s->axes + 1));
}

dc_tensor *dc_sparse_count(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "sparse_count"};
    return dc_expect_sparse(t, &op, x) ? x->sparse.count : dc_placeholder(t);
}

int dc_sparse_dim(const dc_tensor *x, int axis) {
    const dc_sites *s = x ? x->sparse.sites : NULL;
    if (s && axis < 0) axis += s->axes + 1;
    if (!s || axis < 0 || axis > s->axes) return 0;
    return axis ? s->shape.at[axis - 1] : s->shape.sample;
}

dc_tensor *dc_sparse_add(dc_tape *t, dc_tensor *a, dc_tensor *b, int capacity) {
    static const dc_op op = {.name = "sparse_add"};
    if (!dc_expect_sparse(t, &op, a) || !dc_expect_sparse(t, &op, b) ||
        !dc_expect_fit(t, &op, a->spec.dim[1] == b->spec.dim[1], a, b,
                       "they need as many channels"))
        return dc_placeholder(t);
    dc_sites *first = a->sparse.sites, *second = b->sparse.sites;
    if (first == second) return dc_add(t, a, b);
    dc_expect(t, &op, first->axes == second->axes && dc_same_site(first->shape, second->shape),
              "the two lie on different grids");
    dc_sites *sites =
        dc_sites_new(t, &op, (dc_unique){first->shape, .axes = first->axes},
                     dc_concat(t, DC_TENSORS(first->coordinates, second->coordinates), 0), NULL,
                     capacity ? capacity : first->capacity + second->capacity);
    a = dc_pool_along(t, a, DC_POOL_SUM, dc_link_equal_sites(sites, first));
    b = dc_pool_along(t, b, DC_POOL_SUM, dc_link_equal_sites(sites, second));
    return dc_on_sites(t, dc_add(t, a, b), sites);
}

/* Dense tensors */

/* Moves rows between a sparse tensor and a dense one [cells,C], either way. */
static dc_tensor *move_rows(dc_tape *t, dc_tensor *x, const dc_sites *s, int cells, bool to_dense) {
    static const dc_op rows_op = {.name = "rows_of_cells", DC_KERNELS(dc_rows_of_cells)};
    static const dc_op cells_op = {.name = "cells_of_rows", DC_KERNELS(dc_cells_of_rows)};
    const dc_dense_grid grid = {s->shape, .mask = s->hash->spec.dim[0] - 1};
    dc_tensor *rows_of_cells = dc_record(t, &rows_op, DC_SPEC(DC_I32, 1, cells),
                                         DC_INPUTS(s->coordinates, s->hash), DC_ATTRS(grid));
    dc_tensor *cells_of_rows = dc_record(t, &cells_op, DC_SPEC(DC_I32, 1, s->capacity),
                                         DC_INPUTS(s->coordinates), DC_ATTRS(grid));
    return to_dense ? dc_pool_rows(t, x, DC_POOL_SUM, rows_of_cells, cells_of_rows)
                    : dc_pool_rows(t, x, DC_POOL_SUM, cells_of_rows, rows_of_cells);
}

dc_tensor *dc_sparse_to_dense(dc_tape *t, dc_tensor *x) {
    static const dc_op op = {.name = "sparse_to_dense"};
    if (!dc_expect_sparse(t, &op, x)) return dc_placeholder(t);
    const dc_sites *s = x->sparse.sites;
    int dims[] = {s->shape.sample, s->shape.at[0], s->shape.at[1], s->shape.at[2], 0};
    dims[s->axes + 1] = x->spec.dim[1];
    dc_spec spec;
    if (!dc_expect_shape(t, &op, s->axes + 2, dims, &spec)) return dc_placeholder(t);
    return dc_reshape(t, move_rows(t, x, s, (int)dc_spec_rows(spec), true), spec.rank, dims);
}

dc_tensor *dc_sparse_from_dense(dc_tape *t, dc_tensor *dense, int capacity) {
    static const dc_op op = {
        .name = "sparse_from_dense", DC_KERNELS(dc_filled_cells), .prepare = dc_prepare_candidates};
    dc_unique grid;
    if (!dc_expect_floats(t, &op, dense) ||
        !expect_grid(t, &op, dense->spec.rank - 1, dense->spec.dim, &grid))
        return dc_placeholder(t);
    const int cells = (int)dc_spec_rows(dense->spec), channels = dc_spec_columns(dense->spec);
    const dc_dense_grid a = {grid.shape, channels, .dtype = dense->spec.dtype};
    dc_tensor *candidates = dc_record_candidates(t, &op, cells, DC_INPUTS(dense), DC_ATTRS(a));
    dc_sites *sites = dc_sites_new(t, &op, grid, candidates, NULL, capacity ? capacity : cells);
    if (!sites) return dc_placeholder(t);
    dc_tensor *rows = dc_reshape(t, dense, DC_SHAPE(cells, channels));
    return dc_on_sites(t, move_rows(t, rows, sites, cells, false), sites);
}

/* Points */

static bool expect_voxel_grid(dc_tape *t, const dc_op *op, int batch, const float *range,
                              const float *size, dc_voxel_grid *grid) {
    dc_expect(t, op, range && size, "the range or the voxel size is NULL");
    if (!range || !size || !dc_expect(t, op, batch > 0, "a batch cannot have %d samples", batch))
        return false;
    grid->shape.sample = batch;
    for (int i = 0; i < DC_GRID_AXES; i++) {
        const float side = roundf((range[DC_GRID_AXES + i] - range[i]) / size[i]);
        if (!dc_expect(t, op, size[i] > 0 && side >= 1 && side <= MOST_VOXELS_ACROSS,
                       "along %c, voxels of %g from %g to %g do not make 1 to %d cells", "xyz"[i],
                       size[i], range[i], range[DC_GRID_AXES + i], MOST_VOXELS_ACROSS))
            return false;
        grid->low[i] = range[i];
        grid->size[i] = size[i];
        grid->shape.at[DC_GRID_AXES - 1 - i] = (int32_t)side;
    }
    return true;
}

dc_tensor *dc_voxelize(dc_tape *t, dc_tensor *points, dc_tensor *count, dc_tensor *samples,
                       int batch, const float *range, const float *voxel_size, int max_points,
                       int capacity, dc_tensor **voxel_of_point, dc_tensor **points_of_voxel) {
    static const dc_op op = {
        .name = "voxelize", DC_KERNELS(dc_point_cells), .prepare = dc_prepare_candidates};
    static const dc_op lists_op = {.name = "first_points", DC_KERNELS(dc_first_points)};
    if (voxel_of_point) *voxel_of_point = dc_placeholder(t);
    if (points_of_voxel) *points_of_voxel = dc_placeholder(t);
    dc_voxel_grid grid;
    if (!dc_expect_operand(t, &op, points, 2, "points [P,C] of floats") ||
        !dc_expect(t, &op, points->spec.dtype == DC_F32 && points->spec.dim[1] >= 3,
                   "points are fp32, and start with x, y and z; these are %s",
                   dc_spec_format(points->spec).text) ||
        !expect_voxel_grid(t, &op, batch, range, voxel_size, &grid) ||
        !dc_expect(t, &op, max_points > 0 && max_points <= MOST_POINTS,
                   "a voxel takes 1 to %d points, not %d", MOST_POINTS, max_points))
        return dc_placeholder(t);
    const int rows = points->spec.dim[0];
    if (count && dc_expect_tensor(t, &op, count)) dc_expect_spec(t, &op, count, DC_SPEC(DC_I32, 1));
    if (samples && dc_expect_tensor(t, &op, samples))
        dc_expect_spec(t, &op, samples, DC_SPEC(DC_I32, rows));
    grid.channels = points->spec.dim[1];
    dc_tensor *candidates =
        dc_record_candidates(t, &op, rows, DC_INPUTS(points, count, samples), DC_ATTRS(grid));
    dc_sites *sites = dc_sites_new(t, &op, (dc_unique){grid.shape, .axes = DC_GRID_AXES},
                                   candidates, count, capacity ? capacity : rows);
    if (!sites) return dc_placeholder(t);
    dc_tensor *voxels = dc_reshape(t, dc_rows_of_candidates(t, sites, candidates), DC_SHAPE(rows));
    dc_tensor *lists = dc_record(t, &lists_op, DC_SPEC(DC_I32, sites->capacity, max_points),
                                 DC_INPUTS(voxels), DC_NO_ATTRS);
    if (voxel_of_point) *voxel_of_point = voxels;
    if (points_of_voxel) *points_of_voxel = lists;
    dc_tensor *held = dc_sum(t, dc_ge(t, lists, dc_int_constant(t, 0)), 1, true);
    dc_tensor *sums = dc_sum(t, dc_index_select(t, points, 0, lists), 1, false);
    return dc_on_sites(t, dc_div(t, sums, dc_clip(t, held, 1, max_points)), sites);
}
