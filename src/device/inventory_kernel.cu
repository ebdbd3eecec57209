/* It is compiled for the same GPUs as every other kernel, so one that has code for it has all. */
#include "device/inventory.h"

static __global__ void nothing() {}

const void *dc_inventory_kernel(void) {
    return (const void *)nothing;
}

const int *dc_inventory_architectures(void) {
    static const int list[] = {__CUDA_ARCH_LIST__, 0};
    return list;
}
