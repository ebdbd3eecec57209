/* NumPy's .npy files, as tensors. */
#ifndef DC_APPS_NPY_H
#define DC_APPS_NPY_H

#include <detc/tensor.h>

/* Floats become fp32, and integers and bools int32. NULL with an error. */
dc_tensor *cli_read_npy(dc_ctx *ctx, dc_tape *t, const char *path, bool *is_bool);
/* As float32 or int32. */
void cli_write_npy(dc_ctx *ctx, dc_tape *t, const dc_tensor *x, const char *path);

#endif
