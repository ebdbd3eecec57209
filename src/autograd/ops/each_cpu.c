#include "autograd/ops/pointwise_kernels.h"
#include "autograd/ops/rearrange_kernels.h"
#include "autograd/ops/reduce_kernels.h"

DC_DEFINE_EACH(dc_reduce, dc_reduce_attrs);

/* The two below would spend most of their time dividing to find each value. So they find the start
 * of a row, and walk along it. */

static inline void walk(dc_formula f, bool is_grad, const dc_pointwise_attrs *a,
                        dc_pointwise_inputs in, float *y, int count) {
    const int x_stride = a->stride[0][0], other_stride = a->stride[1][0];
    const float parameter = a->parameter;
    for (int i = 0; i < count; i++)
        y[i] = dc_formula_result(f, is_grad, parameter, in.x[i * x_stride],
                                 in.other[i * other_stride]);
}

/* The cheap formulas get loops of their own, with no choice inside. */
static void pointwise_row(const dc_pointwise_attrs *a, dc_pointwise_inputs in, float *y,
                          int count) {
    switch (a->formula) {
    case DC_ADD: walk(DC_ADD, false, a, in, y, count); break;
    case DC_SUB: walk(DC_SUB, false, a, in, y, count); break;
    case DC_MUL: walk(DC_MUL, false, a, in, y, count); break;
    case DC_TIMES: walk(DC_TIMES, a->is_grad, a, in, y, count); break;
    case DC_RELU: walk(DC_RELU, a->is_grad, a, in, y, count); break;
    default: walk(a->formula, a->is_grad, a, in, y, count);
    }
}

void dc_pointwise_cpu(const dc_launch *k) {
    enum { PIECE = 4096 }; /* of a long row, so that threads can share it */
    const dc_operands o = dc_operands_of(k);
    const dc_pointwise_attrs a = DC_ATTRS_AS(dc_pointwise_attrs, k);
    const int count = (int)k->count, width = a.rank ? a.dim[0] : 1,
              pieces = (width - 1) / PIECE + 1;
    const int rows = count / width;
#pragma omp parallel for collapse(2) if (count > DC_PARALLEL_FROM)
    for (int row = 0; row < rows; row++) {
        for (int piece = 0; piece < pieces; piece++) {
            int begin = piece * PIECE, i = row * width + begin;
            pointwise_row(&a, dc_pointwise_locate(&o, &a, i), dc_floats_out(&o, 0) + i,
                          DC_MIN(PIECE, width - begin));
        }
    }
}

void dc_rearrange_cpu(const dc_launch *k) {
    const dc_operands o = dc_operands_of(k);
    const dc_rearrange_attrs a = DC_ATTRS_AS(dc_rearrange_attrs, k);
    const int count = (int)k->count, last = a.out.rank - 1, width = a.out.dim[last];
#pragma omp parallel for firstprivate(o, a) if (count > DC_PARALLEL_FROM)
    for (int i = 0; i < count; i += width) {
        int from = dc_rearrange_source(&a, i), inside = from < 0 ? 0 : a.size[last];
        for (int j = 0; j < width; j++)
            dc_rearrange_move(&o, &a, j < inside ? from + j * a.stride[last] : -1, i + j);
    }
}
