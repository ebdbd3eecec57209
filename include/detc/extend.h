/* Adding an op or a backbone from outside the library. */
#ifndef DETC_EXTEND_H
#define DETC_EXTEND_H

#include <detc/config.h>
#include <detc/nn.h>
#include <stddef.h>

DC_BEGIN_C

/* Ops */

/* What a kernel and a backward function are given. Both last for that call. */
typedef struct dc_launch dc_launch;
typedef struct dc_node dc_node;

/* Writes all of the output, which starts with arbitrary content. On a GPU it only queues work on
 * dc_launch_stream, and never allocates or waits: a plan calls it once, to capture a graph. */
typedef void dc_kernel_fn(const dc_launch *k);
/* Records ops that make each input's gradient from dy, the output's, and calls dc_add_grad. */
typedef void dc_backward_fn(dc_tape *t, const dc_node *node, dc_tensor *dy);

/* Records an op with up to 16 inputs, all of floats, and returns its output. The kernels see every
 * tensor in fp32. The output has the shape given, or the first input's if `dims` is NULL. The name,
 * for messages, and `attrs_size` bytes of `attrs` are copied. Either kernel may be NULL, and using
 * the op on that device is then an error. If `backward` is NULL, gradients stop here. */
DC_API dc_tensor *dc_custom_op(dc_tape *t, const char *name, dc_kernel_fn *cpu, dc_kernel_fn *gpu,
                               dc_backward_fn *backward, int input_count, dc_tensor *const *inputs,
                               int rank, const int *dims, const void *attrs, size_t attrs_size);

/* Addresses on the device. An input is NULL past the last. */
DC_API const float *dc_launch_input(const dc_launch *k, int index);
DC_API float *dc_launch_output(const dc_launch *k);
/* The number of values in the output. */
DC_API int64_t dc_launch_count(const dc_launch *k);
/* In host memory. */
DC_API const void *dc_launch_attrs(const dc_launch *k);
/* A cudaStream_t, or NULL on the CPU. */
DC_API void *dc_launch_stream(const dc_launch *k);

/* An input is NULL past the last. */
DC_API dc_tensor *dc_node_input(const dc_node *node, int index);
DC_API dc_tensor *dc_node_output(const dc_node *node);
DC_API const void *dc_node_attrs(const dc_node *node);
/* Adds dx, which has x's shape, to x's gradient, if x needs one. */
DC_API void dc_add_grad(dc_tape *t, dc_tensor *x, dc_tensor *dx);

/* Backbones */

/* Adds the modules of a backbone to an empty Sequential, which the detector owns and gives images
 * [N,H,W,3]. It may read keys of its own from `config`, the section `model.backbone`.
 *
 * It may hold any module and any parameter. Its convolutions start by Kaiming's rule. Its
 * BatchNorms keep their statistics unless `norm_eval` is false, and `frozen_stages` counts its
 * outputs. */
typedef void dc_backbone_fn(dc_module *backbone, dc_config *config, void *user);
/* Makes the result of one of the backbone's own children the next level that the neck is given. In
 * any other network it does nothing, so one function can build a classifier too. */
DC_API void dc_backbone_output(dc_module *child);

/* Lets `model.backbone.type` name this backbone, in the whole process and until it ends. The name
 * is copied. It fails if the name is taken. Any thread may call it. */
DC_API dc_status dc_register_backbone(dc_ctx *ctx, const char *type, dc_backbone_fn *build,
                                      void *user);

DC_END_C
#endif
