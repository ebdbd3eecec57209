/* A trained model, ready to detect, from a checkpoint alone. */
#ifndef DC_ENGINE_CHECKPOINT_RESTORED_H
#define DC_ENGINE_CHECKPOINT_RESTORED_H

#include "engine/setup/setup.h"
#include "io/weights/checkpoint.h"

typedef struct {
    dc_setup *setup;          /* its model has the checkpoint's values */
    const char **class_names; /* one for each label */
    dc_checkpoint_meta meta;  /* what to save it with; numbered classes have no names here */
    dc_pool pool;
} dc_restored;

/* Without a config path in the options, the config is the one that the checkpoint carries. Classes
 * that nothing names are numbered from 0. Release `restored` even after a failure. */
DC_MUST_CHECK dc_status dc_restored_open(dc_ctx *ctx, dc_restored *restored, const char *checkpoint,
                                         dc_setup_options options);
void dc_restored_release(dc_restored *restored);

#endif
