/* An engine config is one of cuDNN's engines with its knobs set. */
#ifndef DC_NN_CONV_CUDNN_CONFIG_H
#define DC_NN_CONV_CUDNN_CONFIG_H

#include "nn/conv/cudnn/graph.h"

enum { DC_CUDNN_MAX_KNOBS = 14 };

/* Whether it repeats bit for bit, adds in fp32 and needs no compiling. If so, *choice describes it.
 * `in_fp32` also rules out the tensor cores, which round their operands. */
bool dc_cudnn_config_suits(bool in_fp32, dc_cudnn_item config, dc_choice *choice);

/* The global index of a choice's engine, or -1 if cuDNN did not say. */
int dc_cudnn_engine_of(const dc_choice *choice);

typedef struct {
    dc_cudnn_item root; /* NULL if cuDNN refused it */
    dc_cudnn_item engine, knobs[DC_CUDNN_MAX_KNOBS];
} dc_cudnn_config;

/* Makes the config that a choice describes, for an operation graph, which may be NULL. */
dc_cudnn_config dc_cudnn_config_new(dc_cudnn_item graph, const dc_choice *choice);
void dc_cudnn_config_release(dc_cudnn_config *config);

#endif
