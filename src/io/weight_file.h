/* Reads named arrays from any file that torch.save, TorchScript or safetensors wrote. Nothing in
 * a file is executed or trusted. Shapes are PyTorch's and names are mmdetection's. */
#ifndef DC_IO_WEIGHT_FILE_H
#define DC_IO_WEIGHT_FILE_H

#include "base/context.h"
#include "io/weights/checkpoint.h"

typedef struct dc_weight_file dc_weight_file;

/* `path` may be a model's name: see io/zoo/zoo.h. The caller owns *out, which is NULL on failure.
 * Later errors go to `ctx` too. */
DC_MUST_CHECK dc_status dc_weight_file_open(dc_ctx *ctx, dc_weight_file **out, const char *path);
/* The same, but names stay as the file has them, whoever's they seem to be. */
DC_MUST_CHECK dc_status dc_weight_file_open_verbatim(dc_ctx *ctx, dc_weight_file **out,
                                                     const char *path);
/* Borrows `bytes` until the file is freed. `name` stands for it in messages. */
DC_MUST_CHECK dc_status dc_weight_file_open_memory(dc_ctx *ctx, dc_weight_file **out,
                                                   const char *name, const void *bytes,
                                                   size_t size);
/* Accepts NULL. */
void dc_weight_file_free(dc_weight_file *file);

dc_weight_origin dc_weight_file_origin(const dc_weight_file *file);
const dc_checkpoint_meta *dc_weight_file_meta(const dc_weight_file *file);
/* The format version of a checkpoint that we wrote, and 0 for any other file. */
int dc_weight_file_version(const dc_weight_file *file);
bool dc_weight_file_is_torchscript(const dc_weight_file *file);
/* For callers that want more than a backbone: fails, with the reason, for a classifier and for
 * torchvision's detector. */
DC_MUST_CHECK dc_status dc_weight_file_expect_detector(const dc_weight_file *file);

/* Tensors are listed in the file's order. */
int dc_weight_file_count(const dc_weight_file *file, dc_weight_group group);
const dc_weight *dc_weight_file_at(const dc_weight_file *file, dc_weight_group group, int index);
/* NULL, without an error, if there is no such tensor. */
const dc_weight *dc_weight_file_find(const dc_weight_file *file, dc_weight_group group,
                                     const char *name);
/* Fills `values` with weight->count floats in row-major order, whatever the stored type and
 * strides. Fails if the data does not match its checksum. */
DC_MUST_CHECK dc_status dc_weight_file_read(dc_weight_file *file, const dc_weight *weight,
                                            float *values);

#endif
