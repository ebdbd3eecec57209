/* An algorithm is one way, from one of NVIDIA's libraries, to run one convolution, product or
 * attention. A problem is a struct without padding that holds all that the choice depends on. */
#ifndef DC_NN_ALGORITHM_H
#define DC_NN_ALGORITHM_H

#include "autograd/core/launch.h"
#include "device/gpu.h"

typedef struct {
    /* False if the library refuses; the reason goes to the context only if `report` is set. */
    bool (*run)(const void *state, const dc_launch *k, bool report);
    void (*release)(void *state);
    void *state;
    size_t workspace;
    dc_choice choice; /* its words say how to build it again */
} dc_algorithm;

typedef struct {
    /* Builds up to `most` algorithms that repeat bit for bit, keep to the device's precision and
     * fit its workspace limit, in the library's order. Returns how many; 0 is no error. */
    int (*offer)(dc_gpu *gpu, const void *problem, int most, dc_algorithm *out);
    /* Builds one that was offered for this problem before. False is no error. */
    bool (*rebuild)(dc_gpu *gpu, const void *problem, const dc_choice *choice, dc_algorithm *out);
} dc_algorithm_source;

extern const dc_algorithm_source dc_cublas_algorithms;   /* for a dc_matmul_problem */
extern const dc_algorithm_source dc_cudnn_algorithms;    /* for a dc_conv_problem */
extern const dc_algorithm_source dc_unfolded_algorithms; /* for one in strict fp32 */
/* A bare forward pass, and then dc_conv_epilogue_cuda. */
extern const dc_algorithm_source dc_cudnn_unfused_algorithms;

/* Chooses an algorithm for the launch's attributes, a problem of `size` bytes, once for the device.
 * `kind` keeps the problems of different ops apart. The sources end with NULL, and the first that
 * offers anything is used. Returns NULL if none does, which is for the caller to report. */
const dc_algorithm *dc_algorithm_for(const dc_launch *k, const char *kind, size_t size,
                                     const dc_algorithm_source *const *sources);

/* Runs the one that the op's `prepare` left in the launch. */
static inline void dc_algorithm_run(const dc_launch *k) {
    const dc_algorithm *algorithm = k->prepared;
    algorithm->run(algorithm->state, k, true);
}

#endif
