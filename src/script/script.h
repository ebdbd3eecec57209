/* Scripts as the library uses them. detc/script.h has their public functions. */
#ifndef DC_SCRIPT_SCRIPT_H
#define DC_SCRIPT_SCRIPT_H

#include <detc/script.h>
#include <stddef.h>

/* As dc_script_open. It needs the bytes only during the call; `name` stands for them in messages.
 */
dc_script *dc_script_open_memory(dc_device *device, const char *name, const void *bytes,
                                 size_t size);

/* A script whose tensors go into `module`, as a part of a larger network. Its store owns the
 * result, which is NULL on failure. BatchNorm trains when the module does. */
dc_script *dc_script_open_within(dc_module *module, const char *path);
/* dc_script_forward for one input and for outputs that are all [N,H,W,C]. */
int dc_script_forward_images(dc_tape *t, const dc_script *script, dc_tensor *images, int capacity,
                             dc_tensor **outputs);

#endif
