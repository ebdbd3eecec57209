/* TorchScript models, as torch.jit.trace and torch.jit.script save them. The file's code is read as
 * data, and recorded onto a tape as detc's own ops: nothing in it is executed.
 *
 * Unlike the other ops, these take and give tensors in PyTorch's shapes, so images are [N,C,H,W].
 * A model always runs as it does after eval(). docs/torchscript.md lists what it may use.
 */
#ifndef DETC_SCRIPT_H
#define DETC_SCRIPT_H

#include <detc/nn.h>

DC_BEGIN_C

typedef struct dc_script dc_script;

/* Reads a model, and puts its weights on the device. It fails, with a list of them, if the model
 * uses ops that detc lacks. The caller owns the result, which is NULL on failure. */
DC_API dc_script *dc_script_open(dc_device *device, const char *path);
/* Accepts NULL. Free the tapes, plans and optimisers that use the script first. */
DC_API void dc_script_free(dc_script *script);

/* The name of each argument of `forward` in turn, and NULL past the last. The script owns it. */
DC_API const char *dc_script_input_name(const dc_script *script, int index);
/* Says whether an input of int32 stands for bools, as a padding mask does. At first none does. */
DC_API void dc_script_set_bool_input(dc_script *script, int index, bool is_bool);

/* Records `forward`, and returns the number of its outputs, or 0 on failure. An input that is NULL,
 * or is left off the end, takes its default. The first `capacity` outputs go to `outputs`: tuples,
 * lists and dicts are flattened in order, and None is left out. The tape owns them. */
DC_API int dc_script_forward(dc_tape *t, dc_script *script, int input_count,
                             dc_tensor *const *inputs, int capacity, dc_tensor **outputs);

/* The script's tensors of floats, under PyTorch's names, for an optimiser or dc_save. dc_forward
 * runs it on one input, and gives the first output. The script owns it. */
DC_API dc_module *dc_script_module(dc_script *script);

DC_END_C
#endif
