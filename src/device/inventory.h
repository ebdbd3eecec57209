/* The NVIDIA software that detc was built against, what it finds here, and the GPUs. */
#ifndef DC_DEVICE_INVENTORY_H
#define DC_DEVICE_INVENTORY_H

#include "device/device.h"

DC_BEGIN_C

/* All 0 where there is none. */
typedef struct {
    int major, minor, patch;
} dc_release;

typedef struct {
    dc_release built, found;
} dc_library;

typedef struct {
    char name[100];
    int major, minor;  /* its compute capability */
    size_t memory;     /* bytes */
    const char *fault; /* why our kernels cannot run on it, or NULL */
    bool lacks_code;   /* whether building for this card would mend that */
    int code;          /* what the kernels that it runs were compiled for, as 75 for sm_75; or 0 */
} dc_card;

/* Appends how to build for the card. */
void dc_card_append_remedy(const dc_card *card, char *text, size_t size);
/* The nearest to `wanted` that both the card and its code have. */
dc_precision dc_card_precision(const dc_card *card, dc_precision wanted);

enum { DC_MAX_CARDS = 64 };

typedef struct {
    char driver[80]; /* its version, or "" */
    dc_library
        cuda; /* the runtime is linked in; what is found is the newest that the driver runs */
    dc_library cudnn, cublas, nccl;
    int cudnn_cuda_major;     /* the CUDA that the cuDNN found is meant for */
    const char *fault;        /* why a driver lists no GPU, or NULL */
    const int *architectures; /* of the kernels, as 750 for sm_75, and then 0; or NULL */
    dc_card cards[DC_MAX_CARDS];
    int card_count;
} dc_inventory;

/* Needs no driver. Without CUDA in the build, only the driver's version is filled in. */
void dc_inventory_take(dc_inventory *inventory);
/* Writes a line for each thing that does not fit, with its remedy; or "". */
void dc_inventory_mismatches(const dc_inventory *v, char *text, size_t size);

/* The CUDA back end's part of dc_inventory_take, a kernel for it to ask a GPU about, and what that
 * was compiled for. */
void dc_inventory_take_cuda(dc_inventory *v);
const void *dc_inventory_kernel(void);
const int *dc_inventory_architectures(void);

DC_END_C
#endif
