/* A convolution as a matrix product of its windows, which are first copied out as rows. It is for
 * strict fp32, where few of cuDNN's engines are allowed and those are slow. A band of the result's
 * rows is done at a time, so that the copies fit the workspace. */
#include <stdlib.h>

#include "nn/algorithm.h"
#include "nn/conv/conv_kernels.h"

typedef struct {
    dc_algorithm product; /* for one band */
    int rows, band_rows, window;
    size_t window_bytes; /* of a band */
} unfolded;

static void release(void *state) {
    unfolded *u = state;
    u->product.release(u->product.state);
    free(u);
}

static bool run(const void *state, const dc_launch *k, bool report) {
    const unfolded *u = state;
    const dc_conv_problem *p = k->attrs;
    const bool of_weight = p->pass == DC_CONV_WEIGHT_GRAD;
    const int64_t columns = p->pass == DC_CONV_INPUT_GRAD ? p->in : p->out;
    const float *addend = k->in[DC_PRODUCT_ADDEND];
    dc_launch band = *k;
    band.scratch = (char *)k->scratch + u->window_bytes;
    band.in[of_weight ? DC_PRODUCT_SECOND : DC_PRODUCT_FIRST] = k->scratch;
    if (of_weight && !addend) dc_device_fill(k->device, k->out[0], 0, dc_spec_size(k->out_spec[0]));
    for (int first = 0; first < u->rows; first += u->band_rows) {
        dc_unfold_cuda(k, k->scratch, k->in[of_weight ? DC_PRODUCT_SECOND : DC_PRODUCT_FIRST],
                       first, u->band_rows, u->window);
        if (of_weight) {
            band.in[DC_PRODUCT_FIRST] = (const float *)k->in[DC_PRODUCT_FIRST] + first * columns;
            band.in[DC_PRODUCT_ADDEND] = k->out[0];
        } else {
            band.out[0] = (float *)k->out[0] + first * columns;
            band.in[DC_PRODUCT_ADDEND] = addend ? addend + first * columns : NULL;
        }
        if (!u->product.run(u->product.state, &band, report)) return false;
    }
    return true;
}

/* Bands are alike, and hold whole rows of pixels. There is none if one row does not fit. */
static unfolded bands_of(const dc_gpu *gpu, const dc_conv_problem *p) {
    const bool of_input = p->pass == DC_CONV_INPUT_GRAD;
    const int lines = p->images * (of_input ? p->height : p->out_height);
    const int width = of_input ? p->width : p->out_width;
    const int window = p->kernel_height * p->kernel_width * (of_input ? p->out : p->in);
    const size_t line_bytes = sizeof(float) * width * window;
    int band = (int)DC_MIN(gpu->device.options.workspace_limit / 4 * 3 / line_bytes, (size_t)lines);
    while (band && lines % band) band--;
    return (unfolded){
        .rows = lines * width, band * width, window, DC_ROUND_UP(band * line_bytes, DC_ALIGNMENT)};
}

static dc_matmul_problem product_of(const dc_conv_problem *p, const unfolded *u) {
    const int sizes[][3] = {{u->band_rows, p->out, u->window},
                            {u->band_rows, p->in, u->window},
                            {p->out, u->window, u->band_rows}};
    dc_matmul_problem product = dc_conv_as_product(p, sizes[p->pass]);
    product.has_addend |= p->pass == DC_CONV_WEIGHT_GRAD;
    return product;
}

static bool wrap(dc_gpu *gpu, unfolded u, dc_algorithm *algorithm) {
    u.product = *algorithm;
    const size_t workspace = u.window_bytes + u.product.workspace;
    unfolded *state = workspace <= gpu->device.options.workspace_limit
                          ? dc_alloc(gpu->device.ctx, 1, sizeof u)
                          : NULL;
    if (!state) {
        u.product.release(u.product.state);
        return false;
    }
    *state = u;
    *algorithm = (dc_algorithm){run, release, state, workspace, u.product.choice};
    return true;
}

static int offer(dc_gpu *gpu, const void *problem, int most, dc_algorithm *out) {
    const dc_conv_problem *p = problem;
    if (p->dtype != DC_F32 || gpu->device.options.precision == DC_PRECISION_TF32 || p->groups > 1)
        return 0;
    const unfolded u = bands_of(gpu, p);
    const dc_matmul_problem product = product_of(p, &u);
    const int listed = u.band_rows ? dc_cublas_algorithms.offer(gpu, &product, most, out) : 0;
    int count = 0;
    for (int i = 0; i < listed; i++)
        if (wrap(gpu, u, &out[i])) out[count++] = out[i];
    return count;
}

static bool rebuild(dc_gpu *gpu, const void *problem, const dc_choice *choice, dc_algorithm *out) {
    const unfolded u = bands_of(gpu, problem);
    const dc_matmul_problem product = product_of(problem, &u);
    return dc_cublas_algorithms.rebuild(gpu, &product, choice, out) && wrap(gpu, u, out);
}

const dc_algorithm_source dc_unfolded_algorithms = {offer, rebuild};
