#include "device/inventory.h"

#include "base/os/library.h"
#include "base/text/text.h"

/* NVML comes with the driver. Its calls return 0 for success. The library stays loaded. */
static void find_driver(char *version, unsigned size) {
    void *nvml = dc_library_open(DC_NVML_LIBRARY);
    if (!nvml) return;
    int (*start)(void) = dc_library_symbol(nvml, "nvmlInit_v2"),
        (*stop)(void) = dc_library_symbol(nvml, "nvmlShutdown");
    int (*get_version)(char *, unsigned) = dc_library_symbol(nvml, "nvmlSystemGetDriverVersion");
    if (!start || !stop || !get_version || start() != 0) return;
    if (get_version(version, size) != 0) *version = '\0';
    stop();
}

void dc_inventory_take(dc_inventory *inventory) {
    *inventory = (dc_inventory){0};
    find_driver(inventory->driver, sizeof inventory->driver);
#ifdef DC_WITH_CUDA
    dc_inventory_take_cuda(inventory);
#endif
}

/* Unlike CUDAARCHS, the option also works in a build folder that exists. */
void dc_card_append_remedy(const dc_card *card, char *text, size_t size) {
    dc_append(text, size, "; run cmake with -DCMAKE_CUDA_ARCHITECTURES=%d%d, and build again",
              card->major, card->minor);
}

/* Tensor cores came with sm_70, for fp16 alone. tf32 is the libraries' business, but some of our
 * kernels need sm_80's instructions for bf16. */
dc_precision dc_card_precision(const dc_card *card, dc_precision wanted) {
    bool in_16_bits = wanted == DC_PRECISION_BF16 || wanted == DC_PRECISION_FP16;
    if (card->major < 8)
        return card->major == 7 && in_16_bits ? DC_PRECISION_FP16 : DC_PRECISION_FP32;
    return card->code < 80 && wanted == DC_PRECISION_BF16 ? DC_PRECISION_TF32 : wanted;
}

static void check_card(char *text, size_t size, const dc_card *card, int index) {
    bool slowed = card->code && dc_card_precision(card, DC_PRECISION_BF16) == DC_PRECISION_TF32;
    if (card->fault)
        dc_append(text, size, "GPU %d cannot be used: %s", index, card->fault);
    else if (slowed)
        dc_append(text, size, "GPU %d has bf16, but runs code for sm_%d, which has none", index,
                  card->code);
    else
        return;
    if (slowed || card->lacks_code) dc_card_append_remedy(card, text, size);
    dc_append(text, size, "\n");
}

/* Within a major version, a later release serves for an earlier one. */
static void check_library(char *text, size_t size, const char *name, dc_library l) {
    if (!l.built.major || (l.found.major == l.built.major && l.found.minor >= l.built.minor))
        return;
    dc_append(text, size, "detc was built against %s %d.%d, but finds ", name, l.built.major,
              l.built.minor);
    if (l.found.major) dc_append(text, size, "%d.%d", l.found.major, l.found.minor);
    dc_append(text, size, "%s; install that release, or put its folder first in LD_LIBRARY_PATH\n",
              l.found.major ? "" : "none");
}

void dc_inventory_mismatches(const dc_inventory *v, char *text, size_t size) {
    const dc_release cuda = v->cuda.built, offered = v->cuda.found;
    *text = '\0';
    if (!cuda.major && *v->driver)
        dc_append(text, size,
                  "there is an NVIDIA driver, but detc was built without CUDA; install the CUDA "
                  "toolkit and cuDNN, and build again\n");
    /* A driver for an earlier minor version runs machine code, but cannot compile PTX. Whether that
     * matters depends on the card, and shows as its fault. */
    if (offered.major && offered.major < cuda.major)
        dc_append(text, size,
                  "detc was built with CUDA %d.%d, but the driver runs nothing newer than %d.%d; "
                  "update the driver, or build with CUDA %d\n",
                  cuda.major, cuda.minor, offered.major, offered.minor, offered.major);
    else if (v->fault)
        dc_append(text, size, "the driver offers no GPU: %s\n", v->fault);
    check_library(text, size, "cuDNN", v->cudnn);
    if (v->cudnn_cuda_major && v->cudnn_cuda_major != cuda.major)
        dc_append(text, size, "this cuDNN is meant for CUDA %d; install the one for CUDA %d\n",
                  v->cudnn_cuda_major, cuda.major);
    check_library(text, size, "cuBLAS", v->cublas);
    check_library(text, size, "NCCL", v->nccl);
    for (int i = 0; i < v->card_count; i++) check_card(text, size, &v->cards[i], i);
}
