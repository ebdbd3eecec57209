/* Turning a job into a loop, and running that on the CPU. */
#include "autograd/core/each.h"
#include "autograd/ops/pointwise_kernels.h"

dc_strided dc_strided_of(const void *data, dc_spec spec, int rank) {
    dc_strided x = {(void *)data, spec.dtype, {0}};
    for (int axis = spec.rank - 1, stride = 1; axis >= 0; stride *= spec.dim[axis--])
        x.stride[axis + rank - spec.rank] = spec.dim[axis] == 1 ? 0 : stride;
    return x;
}

void dc_strided_advance(dc_strided *x, int axis, int steps) {
    x->data = (char *)x->data + (size_t)steps * x->stride[axis] * dc_dtype_size(x->dtype);
}

dc_pointwise_job dc_pointwise_job_over(dc_formula formula, dc_spec over) {
    dc_pointwise_job job = {.formula = formula, .rank = over.rank};
    memcpy(job.dim, over.dim, sizeof job.dim);
    return job;
}

static int32_t integer_of(double value) {
    return isnan(value) ? 0 : (int32_t)fmin(fmax(value, INT32_MIN), INT32_MAX);
}

static dc_pointwise_loop loop_of(const dc_pointwise_job *job) {
    dc_pointwise_loop loop = {.formula = job->formula,
                              .is_integer = true,
                              .p = (float)job->parameter[0],
                              .q = (float)job->parameter[1],
                              .integer_p = integer_of(job->parameter[0]),
                              .integer_q = integer_of(job->parameter[1]),
                              .dim = {1},
                              .count = 1,
                              .in_count = job->in_count};
    const dc_strided *from[] = {&job->out, &job->in[0], &job->in[1], &job->in[2]};
    dc_strided *to[] = {&loop.out, &loop.in[0], &loop.in[1], &loop.in[2]};
    for (int i = 0; i < DC_COUNT(to); i++) {
        *to[i] = (dc_strided){from[i]->data, from[i]->dtype, {0}};
        loop.is_integer &= i > job->in_count || from[i]->dtype == DC_I32;
    }
    for (int axis = job->rank - 1; axis >= 0; axis--) {
        int dim = job->dim[axis], last = loop.rank - 1;
        if (dim == 1) continue;
        loop.count *= dim;
        bool merges = last >= 0;
        for (int i = 0; i < DC_COUNT(to) && merges; i++)
            merges = from[i]->stride[axis] == (int64_t)to[i]->stride[last] * loop.dim[last];
        if (merges) {
            loop.dim[last] *= dim;
            continue;
        }
        for (int i = 0; i < DC_COUNT(to); i++) to[i]->stride[loop.rank] = from[i]->stride[axis];
        loop.dim[loop.rank++] = dim;
    }
    loop.rank = DC_MAX(loop.rank, 1);
    return loop;
}

/* A row is taken in pieces, which threads share. Each is converted to floats, and back. */
enum { PIECE = 1024 };

typedef struct {
    int count;
    int64_t out, in[DC_POINTWISE_INPUTS]; /* where it starts in each operand */
} piece;

static piece locate(const dc_pointwise_loop *loop, int row, int begin) {
    piece at = {.count = DC_MIN(PIECE, loop->dim[0] - begin)};
    for (int axis = 0; axis < loop->rank; axis++) {
        int64_t index = axis ? row % loop->dim[axis] : begin;
        if (axis) row /= loop->dim[axis];
        at.out += index * loop->out.stride[axis];
        for (int i = 0; i < DC_POINTWISE_INPUTS; i++) at.in[i] += index * loop->in[i].stride[axis];
    }
    return at;
}

static void run_integers(const dc_pointwise_loop *loop, piece at) {
    for (int64_t j = 0; j < at.count; j++) {
        int32_t x[DC_POINTWISE_INPUTS] = {0};
        for (int i = 0; i < DC_MIN(loop->in_count, DC_POINTWISE_INPUTS); i++)
            x[i] = ((const int32_t *)loop->in[i].data)[at.in[i] + j * loop->in[i].stride[0]];
        ((int32_t *)loop->out.data)[at.out + j * loop->out.stride[0]] =
            dc_integer_formula(loop->formula, x[0], x[1], x[2], loop->integer_p, loop->integer_q);
    }
}

static bool is_dense_f32(const dc_strided *x) {
    return x->dtype == DC_F32 && x->stride[0] == 1;
}

static const float *as_floats(const dc_strided *x, int64_t at, int count, float *room) {
    if (is_dense_f32(x)) return (const float *)x->data + at;
    const int64_t stride = x->stride[0];
    if (x->dtype == DC_F32)
        for (int j = 0; j < count; j++) room[j] = ((const float *)x->data)[at + j * stride];
    else
        for (int j = 0; j < count; j++) room[j] = dc_load_value(x->data, x->dtype, at + j * stride);
    return room;
}

static void apply(const dc_pointwise_loop *loop, const float *const *x, float *y, int count) {
    const float *first = x[0], *second = x[1], *third = x[2], p = loop->p, q = loop->q;
#define CASE(name, expression)                                                                     \
    case name:                                                                                     \
        for (int j = 0; j < count; j++) {                                                          \
            const float a = first[j], b = second[j], c = third[j];                                 \
            (void)a, (void)b, (void)c;                                                             \
            y[j] = (float)(expression);                                                            \
        }                                                                                          \
        break;
    switch (loop->formula) {
        DC_LIGHT_FORMULAS(CASE)
        DC_HEAVY_FORMULAS(CASE)
    default: memset(y, 0, count * sizeof *y);
    }
}

static void run_floats(const dc_pointwise_loop *loop, piece at) {
    static const float absent[PIECE];
    float room[DC_POINTWISE_INPUTS][PIECE], results[PIECE];
    const float *x[DC_POINTWISE_INPUTS];
    for (int i = 0; i < DC_POINTWISE_INPUTS; i++)
        x[i] = i < loop->in_count ? as_floats(&loop->in[i], at.in[i], at.count, room[i]) : absent;
    const dc_strided *y = &loop->out;
    if (is_dense_f32(y)) {
        apply(loop, x, (float *)y->data + at.out, at.count);
        return;
    }
    apply(loop, x, results, at.count);
    for (int64_t j = 0; j < at.count; j++)
        dc_store_value(y->data, y->dtype, at.out + j * y->stride[0], results[j]);
}

void dc_pointwise_run(const dc_launch *k, const dc_pointwise_job *job) {
    const dc_pointwise_loop loop = loop_of(job);
#ifdef DC_WITH_CUDA
    if (dc_is_gpu(k->device)) {
        dc_pointwise_loop_cuda(k, &loop);
        return;
    }
#else
    (void)k;
#endif
    const int rows = loop.count / loop.dim[0], pieces = (loop.dim[0] - 1) / PIECE + 1;
#pragma omp parallel for collapse(2) if (loop.count > DC_PARALLEL_FROM)
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < pieces; i++)
            (loop.is_integer ? run_integers : run_floats)(&loop, locate(&loop, row, i * PIECE));
}
