#include "cvops/assign/hungarian_kernels.h"

DC_DEFINE_EACH(dc_pairing_cost, dc_cost_attrs);

/* A block is one warp. */
static __global__ void solve(const __grid_constant__ dc_assignment_job job) {
    dc_solve_assignment(&job, (int)blockIdx.x, (int)threadIdx.x, DC_WARP);
}

void dc_linear_assignment_cuda(const dc_launch *k) {
    const dc_assignment_job job = dc_assignment_job_of(k);
    solve<<<job.problems, DC_WARP, 0, dc_stream(k)>>>(job);
}
