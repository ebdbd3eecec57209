#include "device/reducer.h"

#include "device/gpu.h"
#include "ranks/ranks.h"

#ifdef DC_WITH_NCCL

#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/library.h"
#include "base/os/thread.h"

/* A call that never returns is the watchdog's business, so the communicator may block. */
typedef struct dc_nccl {
    dc_device *device;
    ncclComm_t communicator;
    dc_mutex in_use; /* an abort frees the communicator, so no call may be under way */
    __typeof__(ncclGetUniqueId) *make_id;
    __typeof__(ncclCommInitRank) *open;
    __typeof__(ncclCommDestroy) *close;
    __typeof__(ncclCommAbort) *abort;
    __typeof__(ncclCommGetAsyncError) *async_error;
    __typeof__(ncclAllReduce) *all_reduce;
    __typeof__(ncclGetErrorString) *error_kind;
    __typeof__(ncclGetLastError) *error_text;
} dc_nccl;

/* The library stays loaded. */
static void load(dc_nccl *n) {
    void *library = dc_library_open(DC_NCCL_LIBRARY);
    if (library) {
        n->make_id = dc_library_symbol(library, "ncclGetUniqueId");
        n->open = dc_library_symbol(library, "ncclCommInitRank");
        n->close = dc_library_symbol(library, "ncclCommDestroy");
        n->abort = dc_library_symbol(library, "ncclCommAbort");
        n->async_error = dc_library_symbol(library, "ncclCommGetAsyncError");
        n->all_reduce = dc_library_symbol(library, "ncclAllReduce");
        n->error_kind = dc_library_symbol(library, "ncclGetErrorString");
        n->error_text = dc_library_symbol(library, "ncclGetLastError"); /* the newest of these */
    }
    if (!n->error_text)
        dc_fail(n->device->ctx, DC_ERR_DEVICE,
                "several GPUs need NCCL 2.13 or newer; install it, or add its folder to "
                "LD_LIBRARY_PATH (%s)",
                dc_library_error());
}

static void check(dc_nccl *n, ncclResult_t result, const char *what) {
    if (result != ncclSuccess)
        dc_fail(n->device->ctx, DC_ERR_DEVICE, "GPU %d: %s failed: %s: %s", n->device->options.gpu,
                what, n->error_kind(result), n->error_text(NULL));
}

/* A fault of the network fails no call: the kernels just wait. */
static bool has_failed(void *user, char *cause, size_t size) {
    enum { IN_PROGRESS = 7 }; /* ncclInProgress, which is no error, and came with NCCL 2.14 */
    const dc_nccl *n = user;
    ncclResult_t state = ncclSuccess;
    n->async_error(n->communicator, &state);
    if (state == ncclSuccess || (int)state == IN_PROGRESS) return false;
    snprintf(cause, size, "GPU %d: NCCL failed: %s: %s; NCCL_DEBUG=WARN tells more",
             n->device->options.gpu, n->error_kind(state), n->error_text(NULL));
    return true;
}

/* Ends those kernels and closes the connections, which the other ranks notice. The lock is kept. */
static void *abort_link(void *user) {
    dc_nccl *n = user;
    dc_gpu_of(n->device)->halted = true;
    dc_mutex_lock(&n->in_use);
    n->abort(n->communicator);
    return NULL;
}

bool dc_nccl_open(dc_device *device) {
    if (device->nccl) return true;
    dc_ctx *ctx = device->ctx;
    dc_ranks *ranks = device->ranks;
    ncclUniqueId id = {0};
    dc_nccl *n = dc_alloc(ctx, 1, sizeof *n);
    if (n) {
        *n = (dc_nccl){device, .in_use = DC_MUTEX_INIT};
        load(n);
        if (n->error_text && dc_rank(ranks) == 0) check(n, n->make_id(&id), "starting NCCL");
    }
    if (dc_ranks_agree(ctx, ranks) && n && n->open) {
        dc_ranks_broadcast(ranks, &id, sizeof id);
        dc_ranks_count_work(ranks);
        check(n, n->open(&n->communicator, dc_rank_count(ranks), id, dc_rank(ranks)),
              "starting NCCL");
    }
    if (!dc_ok(ctx)) {
        free(n);
        return false;
    }
    dc_ranks_set_probe(ranks, (dc_probe){has_failed, abort_link, n});
    device->nccl = n;
    return true;
}

void dc_nccl_close(dc_device *device) {
    dc_nccl *nccl = device->nccl;
    if (!nccl) return;
    cudaStreamSynchronize(device->stream);
    dc_ranks_set_probe(device->ranks, (dc_probe){0});
    nccl->close(nccl->communicator);
    free(nccl);
    device->nccl = NULL;
}

void dc_nccl_sum(dc_device *device, float *values, size_t count, void *stream) {
    dc_nccl *nccl = device->nccl;
    dc_ranks_count_work(device->ranks);
    dc_mutex_lock(&nccl->in_use);
    check(nccl,
          nccl->all_reduce(values, values, count, ncclFloat32, ncclSum, nccl->communicator, stream),
          "NCCL's all-reduce");
    dc_mutex_unlock(&nccl->in_use);
}

#else

bool dc_nccl_open(dc_device *device) {
    dc_fail(device->ctx, DC_ERR_DEVICE,
            "this detc was built without NCCL, which several GPUs need; install it and build "
            "again");
    return dc_ranks_agree(device->ctx, device->ranks);
}

void dc_nccl_close(dc_device *device) {
    (void)device;
}

void dc_nccl_sum(dc_device *device, float *values, size_t count, void *stream) {
    (void)device, (void)values, (void)count, (void)stream;
}

#endif
