/* Matrix products through cuBLASLt. It is column-major, so it sees each matrix transposed, and
 * computes result' = second' first'. Its A is therefore the second operand, and its B the first. */
#include <stdlib.h>

#include "nn/algorithm.h"
#include "nn/matmul/matmul_kernels.h"

enum { MOST_RESULTS = 16 };

typedef struct {
    cublasLtMatmulAlgo_t algorithm;
    size_t workspace;
} recipe;
_Static_assert(sizeof(recipe) <= sizeof((dc_choice){0}.words), "a choice's words hold a recipe");

typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, d;
    recipe recipe;
} product;

static void release(void *state) {
    product *m = state;
    if (m->operation) cublasLtMatmulDescDestroy(m->operation);
    if (m->a) cublasLtMatrixLayoutDestroy(m->a);
    if (m->b) cublasLtMatrixLayoutDestroy(m->b);
    if (m->d) cublasLtMatrixLayoutDestroy(m->d);
    free(m);
}

static cublasStatus_t set_bias(const product *m, const void *bias) {
    return cublasLtMatmulDescSetAttribute(m->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
                                          sizeof bias);
}

static bool run(const void *state, const dc_launch *k, bool report) {
    const product *m = state;
    const void *addend = k->in[DC_PRODUCT_ADDEND];
    const float one = 1, beta = addend ? 1 : 0;
    const void *bias = k->in[DC_PRODUCT_BIAS];
    cublasStatus_t status = bias ? set_bias(m, bias) : CUBLAS_STATUS_SUCCESS;
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasLtMatmul(
            dc_gpu_of(k->device)->cublas, m->operation, &one, k->in[DC_PRODUCT_SECOND], m->a,
            k->in[DC_PRODUCT_FIRST], m->b, &beta, addend ? addend : k->out[0], m->d, k->out[0],
            m->d, &m->recipe.algorithm, k->scratch, m->recipe.workspace, k->device->stream);
    if (report) dc_cublas_ok(k->device, status, "a matrix product");
    return status == CUBLAS_STATUS_SUCCESS;
}

static bool set(const product *m, cublasLtMatmulDescAttributes_t name, int32_t value) {
    return cublasLtMatmulDescSetAttribute(m->operation, name, &value, sizeof value) ==
           CUBLAS_STATUS_SUCCESS;
}

/* For matrices of so many rows and columns as we see them, which may lie transposed. */
static bool lay_out(cublasLtMatrixLayout_t *layout, int dtype, int32_t batches, int rows,
                    int columns, bool transposed) {
    int inner = transposed ? rows : columns, outer = transposed ? columns : rows;
    int64_t stride = (int64_t)rows * columns;
    if (cublasLtMatrixLayoutCreate(layout, dc_cuda_types[dtype], inner, outer, inner)) return false;
    return batches == 1 ||
           (!cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches,
                                              sizeof batches) &&
            !cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                              &stride, sizeof stride));
}

static bool describe(product *m, const dc_device *device, const dc_matmul_problem *p) {
    bool tf32 = device->options.precision == DC_PRECISION_TF32 && p->dtype == DC_F32;
    if (cublasLtMatmulDescCreate(&m->operation,
                                 tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                                 CUDA_R_32F) != CUBLAS_STATUS_SUCCESS)
        return false;
    cublasLtEpilogue_t epilogue = p->relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    return lay_out(&m->a, p->dtype, p->batches, p->depth, p->columns, p->transpose_second) &&
           lay_out(&m->b, p->dtype, p->batches, p->rows, p->depth, p->transpose_first) &&
           lay_out(&m->d, p->result_dtype, p->batches, p->rows, p->columns, false) &&
           (!p->transpose_second || set(m, CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T)) &&
           (!p->transpose_first || set(m, CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T)) &&
           (!p->has_bias || set(m, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
}

static product *new_product(const dc_device *device, const dc_matmul_problem *p) {
    product *m = dc_alloc(device->ctx, 1, sizeof *m);
    if (!m || describe(m, device, p)) return m;
    release(m);
    return NULL;
}

static int list_algorithms(dc_gpu *gpu, const dc_matmul_problem *p, int most,
                           cublasLtMatmulHeuristicResult_t *results) {
    uint64_t limit = DC_MIN(gpu->device.options.workspace_limit, (size_t)32 << 20);
    uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* partial sums stay in fp32 */
    cublasLtMatmulPreference_t wish;
    product *m = new_product(&gpu->device, p);
    int count = 0;
    if (m && cublasLtMatmulPreferenceCreate(&wish) == CUBLAS_STATUS_SUCCESS) {
        cublasLtMatmulPreferenceSetAttribute(wish, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &limit,
                                             sizeof limit);
        cublasLtMatmulPreferenceSetAttribute(wish, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                             &schemes, sizeof schemes);
        if (cublasLtMatmulAlgoGetHeuristic(gpu->cublas, m->operation, m->a, m->b, m->d, m->d, wish,
                                           DC_MIN(most, MOST_RESULTS), results,
                                           &count) != CUBLAS_STATUS_SUCCESS)
            count = 0;
        cublasLtMatmulPreferenceDestroy(wish);
    }
    if (m) release(m);
    return count;
}

static bool rebuild(dc_gpu *gpu, const void *p, const dc_choice *choice, dc_algorithm *out) {
    product *m = new_product(&gpu->device, p);
    if (!m) return false;
    memcpy(&m->recipe, choice->words, sizeof m->recipe);
    *out = (dc_algorithm){run, release, m, m->recipe.workspace, *choice};
    return true;
}

static int offer(dc_gpu *gpu, const void *p, int most, dc_algorithm *out) {
    cublasLtMatmulHeuristicResult_t results[MOST_RESULTS];
    int listed = list_algorithms(gpu, p, most, results), count = 0;
    for (int i = 0; i < listed; i++) {
        dc_choice choice = {0};
        memcpy(choice.words, &(recipe){results[i].algo, results[i].workspaceSize}, sizeof(recipe));
        count += rebuild(gpu, p, &choice, &out[count]);
    }
    return count;
}

const dc_algorithm_source dc_cublas_algorithms = {offer, rebuild};

/* The sizes are those of a transformer's layers at a small batch. */
static bool has_own_kernel(const dc_launch *k) {
    enum { LEAST_ROWS = 64, MOST_ROWS = 512, LEAST_WEIGHTS = 1 << 19 };
    const dc_matmul_problem *p = k->attrs;
    return dc_uses_hopper_kernels(k->device) && k->device->options.precision == DC_PRECISION_FP32 &&
           p->dtype == DC_F32 && p->result_dtype == DC_F32 && p->batches == 1 && !p->relu &&
           !p->transpose_first && p->transpose_second && p->rows >= LEAST_ROWS &&
           p->rows <= MOST_ROWS && p->columns % DC_FEW_ROWS_MULTIPLE == 0 &&
           p->depth % DC_FEW_ROWS_MULTIPLE == 0 && (int64_t)p->columns * p->depth >= LEAST_WEIGHTS;
}

size_t dc_matmul_prepare_cuda(dc_launch *k) {
    static const dc_algorithm_source *const sources[] = {&dc_cublas_algorithms, NULL};
    const dc_matmul_problem *p = k->attrs;
    if (has_own_kernel(k)) return dc_few_rows_prepare_cuda(k);
    const dc_algorithm *algorithm = k->prepared = dc_algorithm_for(k, "matmul", sizeof *p, sources);
    if (algorithm) return algorithm->workspace;
    dc_fail(k->device->ctx, DC_ERR_DEVICE,
            "%s: cuBLASLt has no kernel for a product of %s matrices [%d,%d] and [%d,%d]",
            k->device->name, dc_dtypes[p->dtype].name, p->rows, p->depth, p->depth, p->columns);
    return 0;
}

void dc_matmul_cuda(const dc_launch *k) {
    (has_own_kernel(k) ? dc_few_rows_cuda : dc_algorithm_run)(k);
}
