/* The engines of cuDNN that are never used on a GPU, by their global index: those known to be
 * faulty there, and those that the user lists in the environment. */
#ifndef DC_DEVICE_ENGINES_H
#define DC_DEVICE_ENGINES_H

#include "base/context.h"

#define DC_EXCLUDE_ENGINES "DETC_EXCLUDE_CUDNN_ENGINES"

/* It has no padding, so it serves as a key. */
typedef struct {
    int count;
    struct {
        int engine, forward_only;
    } items[64];
} dc_excluded_engines;

/* `capability` is 86 for sm_86, and the versions are 92301 for 9.23.1. `listed` is the variable's
 * value, or NULL; one that is not a list of numbers is an error. */
dc_excluded_engines dc_engines_to_exclude(dc_ctx *ctx, int capability, size_t cudnn, size_t cublas,
                                          const char *listed);
bool dc_engine_is_excluded(const dc_excluded_engines *excluded, int engine, bool forward);

#endif
