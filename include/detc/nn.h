/* Modules, optimisers and their files. Each behaves, starts and names its tensors as PyTorch's
 * does.
 *
 * A network is a tree of modules, which its root owns. A call that fails puts its error in the
 * device's context and returns NULL, and every call here accepts that NULL and does nothing.
 * Modules and optimisers must outlast the tapes and plans that use them. */
#ifndef DETC_NN_H
#define DETC_NN_H

#include <detc/ops.h>

DC_BEGIN_C

typedef struct dc_module dc_module;
typedef struct dc_optimizer dc_optimizer;

/* Networks */

/* An empty Sequential, as the root of a network. Initial values and dropout masks depend on the
 * seed and on the modules' names alone. The caller owns the result. */
DC_API dc_module *dc_module_new(dc_device *device, uint64_t seed);
/* Frees a root, with its whole network. It does nothing to any other module. */
DC_API void dc_module_free(dc_module *root);

/* Records the module's ops on x, and returns their result. */
DC_API dc_tensor *dc_forward(dc_tape *t, dc_module *module, dc_tensor *x);
/* Sets a module and all within it to train, as they do at first, or to evaluate. It decides what
 * BatchNorm and dropout record from now on. */
DC_API void dc_module_train(dc_module *module, bool training);
/* Keeps the parameters within a module from training, or lets them train again. An optimiser takes
 * only those that train when it is made. BatchNorm's statistics follow dc_module_train. */
DC_API void dc_module_freeze(dc_module *module, bool frozen);
/* NULL, with an error, if there is no child of that name. */
DC_API dc_module *dc_module_child(dc_module *module, const char *name);

/* The name of each parameter and statistic within the module in turn, such as "0.weight", and NULL
 * past the last. The network owns the text. */
DC_API const char *dc_module_tensor_name(const dc_module *module, int index);
/* That tensor on the tape, in PyTorch's shape: for ops, dc_read, dc_write and dc_grad. */
DC_API dc_tensor *dc_module_tensor(dc_tape *t, dc_module *module, const char *name);

/* Modules. Each call adds a last child to `parent`, which is a Sequential or a custom module, and
 * returns it. A name has no dot; NULL names the child by its position, from "0". */

/* Applies its children in turn. */
DC_API dc_module *dc_nn_sequential(dc_module *parent, const char *name);
DC_API dc_module *dc_nn_linear(dc_module *parent, const char *name, int in, int out, bool bias);
DC_API dc_module *dc_nn_conv2d(dc_module *parent, const char *name, int in, int out, int size,
                               int stride, int pad, bool bias);
/* With as many groups as inputs, it is depthwise. */
DC_API dc_module *dc_nn_conv2d_general(dc_module *parent, const char *name, int in, int out,
                                       int size, int stride, int pad, int dilation, int groups,
                                       bool bias);
/* Turns int32 indices [...] into their rows of a table, [...,width]. */
DC_API dc_module *dc_nn_embedding(dc_module *parent, const char *name, int count, int width);
/* MultiheadAttention over x [batch,positions,width], with x as the queries, keys and values. */
DC_API dc_module *dc_nn_self_attention(dc_module *parent, const char *name, int width, int heads);
/* Over the last axis of [N,C] or [N,H,W,C], with an eps of 1e-5 and a momentum of 0.1. With several
 * ranks, the batch is that of all of them. */
DC_API dc_module *dc_nn_batch_norm(dc_module *parent, const char *name, int channels);
DC_API dc_module *dc_nn_batch_norm_general(dc_module *parent, const char *name, int channels,
                                           double eps, double momentum);
/* PyTorch's eps is 1e-5. */
DC_API dc_module *dc_nn_layer_norm(dc_module *parent, const char *name, int channels, double eps);
DC_API dc_module *dc_nn_group_norm(dc_module *parent, const char *name, int groups, int channels,
                                   double eps);
/* Zeroes this fraction of the values, with a new mask each time it runs, and on each rank. */
DC_API dc_module *dc_nn_dropout(dc_module *parent, const char *name, double fraction);
/* The same for whole samples, along the first axis: stochastic depth, on a residual branch. */
DC_API dc_module *dc_nn_drop_path(dc_module *parent, const char *name, double fraction);
DC_API dc_module *dc_nn_max_pool2d(dc_module *parent, const char *name, int size, int stride,
                                   int pad);
DC_API dc_module *dc_nn_avg_pool2d(dc_module *parent, const char *name, int size, int stride,
                                   int pad);

/* Applies an op of one tensor, such as dc_relu, dc_flatten or one of yours. */
typedef dc_tensor *dc_function(dc_tape *t, dc_tensor *x);
DC_API dc_module *dc_nn_function(dc_module *parent, const char *name, dc_function *function);

/* Calls `forward`, which may use the module's children and parameters as it likes. */
typedef dc_tensor *dc_forward_fn(dc_tape *t, dc_module *module, dc_tensor *x, void *user);
DC_API dc_module *dc_nn_custom(dc_module *parent, const char *name, dc_forward_fn *forward,
                               void *user);
/* Gives a module a parameter, which starts as a copy of `values`, or as zeros if that is NULL. */
DC_API void dc_nn_parameter(dc_module *module, const char *name, int rank, const int *dims,
                            const float *values);
/* The same, starting from a normal distribution. */
DC_API void dc_nn_random_parameter(dc_module *module, const char *name, int rank, const int *dims,
                                   double deviation);

/* Optimisers, of the parameters that are within `module` now. The caller owns the result, and frees
 * it before the network. */

DC_API dc_optimizer *dc_sgd_new(dc_module *module, double rate, double momentum,
                                double weight_decay);
/* The usual betas are 0.9 and 0.999, and the usual eps is 1e-8. */
DC_API dc_optimizer *dc_adam_new(dc_module *module, double rate, double beta1, double beta2,
                                 double eps, double weight_decay);
DC_API dc_optimizer *dc_adamw_new(dc_module *module, double rate, double beta1, double beta2,
                                  double eps, double weight_decay);
DC_API void dc_optimizer_free(dc_optimizer *optimizer);

/* An optimiser's settings, which cannot change once it has stepped. */

/* Multiplies the rate and the weight decay of the parameters whose names match a shell pattern,
 * such as "*.bias". It is an error if none does. The factors of several calls multiply. */
DC_API void dc_optimizer_group(dc_optimizer *optimizer, const char *pattern, double rate_factor,
                               double decay_factor);
/* Layer-wise decay of the rate, over those children of `layers` that have weights. The last keeps
 * its rate, and each has `factor` times that of the next. A norm goes with the layer before it. */
DC_API void dc_optimizer_layer_decay(dc_optimizer *optimizer, const dc_module *layers,
                                     double factor);
/* The weight decay of the norms' weights and biases, in place of the optimiser's. */
DC_API void dc_optimizer_norm_decay(dc_optimizer *optimizer, double weight_decay);
/* Scales each step's gradients down to this length at most, as clip_grad_norm_ does. */
DC_API void dc_optimizer_clip(dc_optimizer *optimizer, double max_norm);
/* Makes a step of this many batches: the parameters move at the last, by the mean gradient. */
DC_API void dc_optimizer_accumulate(dc_optimizer *optimizer, int batches);
/* Keeps a moving average of the parameters, in which each step's values have this share. */
DC_API void dc_optimizer_average(dc_optimizer *optimizer, double momentum);

/* Records dc_backward and dc_optimizer_step. On an fp16 device it also scales the loss, so that
 * small gradients survive, as PyTorch's GradScaler does: a step that overflows is skipped. */
DC_API void dc_minimize(dc_tape *t, dc_optimizer *optimizer, dc_tensor *loss);
/* Records a step of each parameter that dc_backward reached. It is an error if there is none. With
 * several ranks, it takes the mean of their gradients. */
DC_API void dc_optimizer_step(dc_tape *t, dc_optimizer *optimizer);

/* The calls below first run the ops on `t` that have not run, as dc_read does, and wait. */

/* The rate of later steps, even those of a plan that is already made. */
DC_API dc_status dc_optimizer_set_rate(dc_tape *t, dc_optimizer *optimizer, double rate);
/* Exchanges the parameters with their average: once to evaluate or export that, and again to go on.
 */
DC_API dc_status dc_optimizer_swap_average(dc_tape *t, dc_optimizer *optimizer);
/* The factor that dc_minimize now puts on the loss, and so on dc_grad; 1 unless the device is fp16.
 */
DC_API double dc_optimizer_loss_scale(dc_tape *t, dc_optimizer *optimizer);

/* Writes the module's tensors, which torch.load(path)["state_dict"] reads, and unless `optimizer`
 * is NULL all else that training needs to go on exactly. If that keeps an average, the state_dict
 * is the average. Without an optimiser's state, a path that ends in .safetensors gets that format.
 * On failure, a file that was at `path` stays. */
DC_API dc_status dc_save(dc_tape *t, dc_module *module, dc_optimizer *optimizer, const char *path);
/* Reads what dc_save, torch.save or safetensors wrote. Names and shapes must match exactly, and
 * nothing changes unless they do. Only dc_save's files have state for an `optimizer`. */
DC_API dc_status dc_load(dc_tape *t, dc_module *module, dc_optimizer *optimizer, const char *path);

DC_END_C
#endif
