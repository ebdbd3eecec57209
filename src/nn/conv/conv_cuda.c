/* A convolution on a GPU goes to cuBLASLt if it is a plain product or in strict fp32, to our own
 * kernels if it is depthwise, and otherwise to cuDNN. */
#include "nn/algorithm.h"
#include "nn/conv/conv_kernels.h"

/* y = x weight^T, dx = dy weight, or dweight = dy^T x. */
static dc_matmul_problem as_product(const dc_conv_problem *p) {
    const int sizes[][3] = {
        {p->images, p->out, p->in}, {p->images, p->in, p->out}, {p->out, p->in, p->images}};
    return dc_conv_as_product(p, sizes[p->pass]);
}

static int offer(dc_gpu *gpu, const void *problem, int most, dc_algorithm *out) {
    dc_matmul_problem product = as_product(problem);
    return dc_conv_is_product(problem) ? dc_cublas_algorithms.offer(gpu, &product, most, out) : 0;
}

static bool rebuild(dc_gpu *gpu, const void *problem, const dc_choice *choice, dc_algorithm *out) {
    dc_matmul_problem product = as_product(problem);
    return dc_cublas_algorithms.rebuild(gpu, &product, choice, out);
}

static bool has_own_kernels(const dc_conv_problem *p) {
    return dc_conv_is_depthwise(p) && p->result_dtype == p->dtype;
}

size_t dc_conv_prepare_cuda(dc_launch *k) {
    static const dc_algorithm_source products = {offer, rebuild};
    static const dc_algorithm_source *const sources[] = {&products, &dc_unfolded_algorithms,
                                                         &dc_cudnn_algorithms,
                                                         &dc_cudnn_unfused_algorithms, NULL};
    const dc_conv_problem *p = k->attrs;
    if (has_own_kernels(p)) return dc_depthwise_prepare_cuda(k);
    const dc_algorithm *algorithm = k->prepared =
        dc_algorithm_for(k, "convolution", sizeof *p, sources);
    if (algorithm) return algorithm->workspace;
    dc_fail(k->device->ctx, DC_ERR_DEVICE,
            "%s: cuDNN and cuBLASLt have no %s kernel for a %dx%d convolution from %d to %d "
            "channels within gpu.workspace_limit_mib%s",
            k->device->name, dc_precision_names[k->device->options.precision], p->kernel_height,
            p->kernel_width, p->in, p->out,
            dc_gpu_of(k->device)->excluded.count ? ", but for excluded engines (" DC_EXCLUDE_ENGINES
                                                   ")"
                                                 : "");
    return 0;
}

void dc_conv_cuda(const dc_launch *k) {
    (has_own_kernels(k->attrs) ? dc_depthwise_cuda : dc_algorithm_run)(k);
}
