#include <stdio.h>

#include "device/gpu.h"
#include "device/inventory.h"
#include "device/reducer.h"

#ifdef DC_WITH_NCCL
#include <nccl.h>

#include "base/os/library.h"
#endif

/* CUDA writes 12.4 as 12040, and its libraries write 9.1.2 as 90102. */
static dc_release cuda_release(int code) {
    return (dc_release){code / 1000, code % 1000 / 10, 0};
}

static dc_release library_release(size_t code) {
    return (dc_release){(int)(code / 10000), (int)(code / 100 % 100), (int)(code % 100)};
}

static dc_library find_nccl(void) {
#ifdef DC_WITH_NCCL
    void *library = dc_library_open(DC_NCCL_LIBRARY);
    __typeof__(ncclGetVersion) *get_version = dc_library_symbol(library, "ncclGetVersion");
    int code = 0;
    if (get_version) get_version(&code);
    return (dc_library){{NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH}, library_release(code)};
#else
    return (dc_library){0};
#endif
}

/* The driver is asked which code it takes, since its rules differ between desktop and Jetson GPUs.
 * NULL unless the status says that it takes none. */
static const char *missing_code(cudaError_t status) {
    switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction: return "detc has no code for it";
    case cudaErrorUnsupportedPtxVersion:
        return "detc has only PTX for it, from a newer CUDA than the driver can compile";
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
        return "detc has only PTX for it, and the driver's compiler is missing or turned off";
    default: return NULL;
    }
}

void dc_gpu_describe(dc_card *card, int index) {
    struct cudaDeviceProp properties = {0};
    struct cudaFuncAttributes attributes = {0};
    cudaError_t status = cudaGetDeviceProperties(&properties, index);
    if (status == cudaSuccess) status = cudaSetDevice(index);
    if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, dc_inventory_kernel());
    *card = (dc_card){.major = properties.major,
                      .minor = properties.minor,
                      .memory = properties.totalGlobalMem,
                      .fault = missing_code(status),
                      .code = status == cudaSuccess ? attributes.ptxVersion : 0};
    snprintf(card->name, sizeof card->name, "%.99s", properties.name);
    card->lacks_code = card->fault != NULL;
    if (status == cudaSuccess) return;
    if (!card->fault) card->fault = cudaGetErrorString(status);
    cudaGetLastError(); /* or the next launch on another GPU would report it */
}

void dc_inventory_take_cuda(dc_inventory *v) {
    int driver = 0, count = 0;
    cudaDriverGetVersion(&driver);
    v->cuda = (dc_library){cuda_release(CUDART_VERSION), cuda_release(driver)};
    v->cudnn = (dc_library){{CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL},
                            library_release(cudnnGetVersion())};
    v->cudnn_cuda_major = cuda_release((int)cudnnGetCudartVersion()).major;
    v->cublas = (dc_library){{CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH},
                             library_release(cublasLtGetVersion())};
    v->nccl = find_nccl();
    v->architectures = dc_inventory_architectures();
    if (!driver) return;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) v->fault = cudaGetErrorString(status);
    v->card_count = v->fault ? 0 : DC_MIN(count, DC_MAX_CARDS);
    for (int i = 0; i < v->card_count; i++) dc_gpu_describe(&v->cards[i], i);
}
