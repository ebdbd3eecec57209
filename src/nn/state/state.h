/* Saving and loading a network, with its optimiser's state. docs/checkpoints.md has the layout. */
#ifndef DC_NN_STATE_STATE_H
#define DC_NN_STATE_STATE_H

#include "io/weight_file.h"
#include "nn/optim/optimizer.h"

/* Names among the optimiser's tensors. Those that start with a dot follow a parameter's name. */
#define DC_FIRST_MOMENT_NAME ".moment1"
#define DC_SECOND_MOMENT_NAME ".moment2"
/* Adam's count. It is left out where it equals a checkpoint's `iter`. */
#define DC_STEPS_NAME ".steps"
/* Where there is an average, that is the file's model, and these are the values. */
#define DC_TRAINED_NAME ".trained"
/* The steps that were not skipped, as their count modulo 2^24 and the rest. It is left out where it
 * equals `iter`, or there is no average to need it. */
#define DC_STEPS_TAKEN_NAME "steps_taken"
/* The scale, and the steps since it changed. */
#define DC_LOSS_SCALE_NAME "loss_scale"

static inline const char *dc_moment_name(dc_slot slot) {
    return slot == DC_FIRST_MOMENT ? DC_FIRST_MOMENT_NAME : DC_SECOND_MOMENT_NAME;
}

/* save.c */

/* A copy on the host of the values and the optimiser's state as they lie, which takes a GPU a few
 * milliseconds. Any thread can then do the slow part of a save, while training goes on. */
typedef struct dc_snapshot dc_snapshot;

/* Borrows both; the optimiser may be NULL. The caller owns the result, which is NULL on failure. */
dc_snapshot *dc_snapshot_new(const dc_module *m, const dc_optimizer *o);
/* Accepts NULL. */
void dc_snapshot_free(dc_snapshot *s);
/* Waits for the queued work, and replaces the copy. */
dc_status dc_snapshot_take(dc_snapshot *s);
/* Writes the copy as a checkpoint. If it holds no optimiser's tensors and the extension asks for
 * that, it writes safetensors. Several threads may, each with a context of its own. */
dc_status dc_snapshot_save(dc_ctx *ctx, const dc_snapshot *s, const char *path,
                           dc_checkpoint_meta meta, bool with_optimizer);
/* All of that at once. */
dc_status dc_module_save(const dc_module *m, const dc_optimizer *o, const char *path,
                         dc_checkpoint_meta meta);

/* The checks that dc_save and dc_load share. It runs the tape's ops. */
bool dc_state_begin(dc_tape *t, const char *what, const dc_module *m, const dc_optimizer *o,
                    const char *path);

/* load.c */

typedef struct dc_state_source dc_state_source;
struct dc_state_source {
    const dc_module *module; /* the file's names start within it */
    dc_weight_file *file;
    const char *path; /* for messages */
    bool only_checks;
    /* Optional. Loads a parameter of the model in some other way and returns true, or declines. */
    bool (*adapt)(const dc_state_source *s, const dc_parameter *p, const dc_weight *w);
    const void *user;
    const char *spare; /* optional: the file may have other tensors, whose names start with this */
    const char *fresh; /* optional: parameters whose names start with this are left as they are */
};

/* Loads the parameters whose names start with `prefix`. The file must have just those names under
 * it. The caller refreshes the compute copies, after this and after the next. */
void dc_load_model(const dc_state_source *s, const char *prefix);
/* Follows dc_load_model. If the file has no average, the optimiser's starts at the values. */
void dc_load_optimizer(const dc_state_source *s, dc_optimizer *o);
/* The values of `w`, which stands for p and must have this shape. For free(); NULL on failure. */
float *dc_load_values(const dc_state_source *s, const dc_parameter *p, const dc_weight *w,
                      dc_spec spec);

#endif
