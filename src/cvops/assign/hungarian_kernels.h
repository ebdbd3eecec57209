/* The assignment is found by shortest augmenting paths, as Jonker and Volgenant do: rows join one
 * at a time, each by Dijkstra's search for a free column, over costs that prices keep from being
 * negative. The rows are the smaller side, so a free column is always there.
 *
 * A problem is solved by some lanes in step: one on the CPU, and a warp on a GPU. Lane l keeps the
 * columns l, l + lanes and so on. No result depends on how many lanes there are. */
#ifndef DC_CVOPS_ASSIGN_HUNGARIAN_KERNELS_H
#define DC_CVOPS_ASSIGN_HUNGARIAN_KERNELS_H

#include <float.h>
#include <limits.h>

#include "autograd/core/each.h"
#include "cvops/assign/hungarian.h"
#include "cvops/boxes/box.h"

/* What the solver keeps of row i and of column i. */
typedef struct {
    double row_price, column_price;
    double distance; /* of the column from the joining row */
    int from;        /* the row before the column on that path */
    int settled;     /* whether the distance is final */
} dc_solver_slot;

typedef struct {
    int problems, groups, capacity, queries; /* N G, G, T and Q */
    const float *cost;
    const int *count;
    int *query, *truth;
    dc_solver_slot *slots; /* [N,G,max(T,Q)], in scratch memory */
} dc_assignment_job;

static inline dc_assignment_job dc_assignment_job_of(const dc_launch *k) {
    const int *dim = k->in_spec[0].dim;
    dc_assignment_job job = {dim[0] * dim[1],
                             dim[1],
                             dim[2],
                             dim[3],
                             (const float *)k->in[0],
                             (const int *)k->in[1],
                             (int *)k->out[0],
                             (int *)k->out[1],
                             (dc_solver_slot *)k->scratch};
    return job;
}

typedef struct {
    int rows, columns, row_step, column_step;
    const float *cost;
    int *column_of, *row_of;
    dc_solver_slot *slot;
    int lane, lanes;
} dc_assignment;

/* A column's index, plus the number of columns if it is taken: a free one wins a tie. */
typedef struct {
    double distance;
    int place;
} dc_nearest;

DC_HOST_DEVICE dc_nearest dc_nearer(dc_nearest a, dc_nearest b) {
    return b.distance < a.distance || (b.distance == a.distance && b.place < a.place) ? b : a;
}

DC_HOST_DEVICE dc_nearest dc_nearest_of_lanes(dc_nearest own) {
#ifdef __CUDA_ARCH__
    for (int step = DC_WARP / 2; step; step /= 2) {
        dc_nearest other = {__shfl_xor_sync(DC_ALL_LANES, own.distance, step),
                            __shfl_xor_sync(DC_ALL_LANES, own.place, step)};
        own = dc_nearer(own, other);
    }
#endif
    return own;
}

/* Afterwards, each lane sees what the others have written. */
DC_HOST_DEVICE void dc_join_lanes(void) {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
}

/* Tries the paths through `row`, which is `reached` away, and gives the nearest unsettled column.
 */
DC_HOST_DEVICE dc_nearest dc_search_from(const dc_assignment *p, int row, double reached) {
    const double start = reached - p->slot[row].row_price;
    dc_nearest best = {DBL_MAX, INT_MAX};
    for (int j = p->lane; j < p->columns; j += p->lanes) {
        dc_solver_slot *s = &p->slot[j];
        if (s->settled) continue;
        const float cost = p->cost[row * p->row_step + j * p->column_step];
        const double distance = start + (fabsf(cost) <= FLT_MAX ? cost : FLT_MAX) - s->column_price;
        if (distance < s->distance) {
            s->distance = distance;
            s->from = row;
        }
        dc_nearest own = {s->distance, p->row_of[j] < 0 ? j : j + p->columns};
        best = dc_nearer(best, own);
    }
    return dc_nearest_of_lanes(best);
}

/* Gives each row on the path that ends at a free column the column after it. */
DC_HOST_DEVICE void dc_augment(const dc_assignment *p, int column) {
    while (column >= 0) {
        const int row = p->slot[column].from, before = p->column_of[row];
        p->column_of[row] = column;
        p->row_of[column] = row;
        column = before;
    }
}

DC_HOST_DEVICE void dc_add_row(const dc_assignment *p, int row) {
    for (int j = p->lane; j < p->columns; j += p->lanes) {
        p->slot[j].distance = DBL_MAX;
        p->slot[j].settled = 0;
    }
    dc_nearest end = dc_search_from(p, row, 0);
    while (end.place >= p->columns) {
        const int taken = end.place - p->columns;
        if (taken % p->lanes == p->lane) p->slot[taken].settled = 1;
        end = dc_search_from(p, p->row_of[taken], end.distance);
    }
    dc_join_lanes();
    for (int j = p->lane; j < p->columns; j += p->lanes) {
        if (!p->slot[j].settled) continue;
        const double slack = end.distance - p->slot[j].distance;
        p->slot[p->row_of[j]].row_price += slack;
        p->slot[j].column_price -= slack;
    }
    dc_join_lanes();
    if (p->lane == 0) {
        p->slot[row].row_price += end.distance;
        dc_augment(p, end.place);
    }
    dc_join_lanes();
}

DC_HOST_DEVICE void dc_solve_assignment(const dc_assignment_job *job, int problem, int lane,
                                        int lanes) {
    const int queries = job->queries, slots = DC_MAX(job->capacity, queries);
    const int count = DC_MIN(job->count[problem / job->groups], job->capacity);
    int *query = job->query + problem * job->capacity, *truth = job->truth + problem * queries;
    const bool turned = count > queries;
    const dc_assignment p = {turned ? queries : count,
                             turned ? count : queries,
                             turned ? 1 : queries,
                             turned ? queries : 1,
                             job->cost + problem * job->capacity * queries,
                             turned ? truth : query,
                             turned ? query : truth,
                             job->slots + problem * slots,
                             lane,
                             lanes};
    for (int i = lane; i < slots; i += lanes) {
        if (i < job->capacity) query[i] = -1;
        if (i < queries) truth[i] = -1;
        p.slot[i].row_price = p.slot[i].column_price = 0;
    }
    dc_join_lanes();
    for (int row = 0; row < p.rows; row++) dc_add_row(&p, row);
}

/* in: cost, count. out: query, truth. */
DC_DECLARE_KERNELS(dc_linear_assignment);

typedef struct {
    dc_cost_weights weights;
    int groups, capacity, queries, classes;
} dc_cost_attrs;

/* in: label_cost, boxes, and the truth's xyxy, label and count. Unused rows hold zeros. */
DC_HOST_DEVICE void dc_pairing_cost_at(const dc_operands *o, const dc_cost_attrs *a, int i) {
    const int row = i / a->queries % a->capacity, problem = i / a->queries / a->capacity;
    const int image = problem / a->groups, query = problem * a->queries + i % a->queries;
    dc_floats_out(o, 0)[i] = 0;
    if (row >= ((const int *)o->in[4])[image]) return;
    const int label = ((const int *)o->in[3])[image * a->capacity + row];
    const dc_box to = ((const dc_box *)o->in[2])[image * a->capacity + row];
    const float *q = dc_floats_in(o, 1) + 4 * query;
    const dc_box from = dc_box_around(q);
    const dc_box hull = {fminf(from.x1, to.x1), fminf(from.y1, to.y1), fmaxf(from.x2, to.x2),
                         fmaxf(from.y2, to.y2)};
    const float shared = dc_box_intersection(from, to);
    const float either = dc_box_area(from) + dc_box_area(to) - shared;
    const float giou = shared / either + either / dc_box_area(hull) - 1;
    const float l1 = fabsf(q[0] - (to.x1 + to.x2) / 2) + fabsf(q[1] - (to.y1 + to.y2) / 2) +
                     fabsf(q[2] - (to.x2 - to.x1)) + fabsf(q[3] - (to.y2 - to.y1));
    dc_floats_out(o, 0)[i] = a->weights.label * dc_floats_in(o, 0)[query * a->classes + label] +
                             a->weights.l1 * l1 - a->weights.giou * giou;
}

DC_DECLARE_KERNELS(dc_pairing_cost);

#endif
