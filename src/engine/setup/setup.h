/* What every command that runs a model starts from: its config, device and model. */
#ifndef DC_ENGINE_SETUP_SETUP_H
#define DC_ENGINE_SETUP_SETUP_H

#include "base/text/json.h"
#include "engine/setup/settings.h"
#include "io/weight_file.h"
#include "models/model.h"
#include "ranks/ranks.h"

typedef struct {
    const char *config_path;
    const char *const *overrides; /* "dotted.key=value" */
    int override_count;
    int gpu;                 /* or DC_CPU */
    const char *config_text; /* if given, it is the config, and the path only names it */
    dc_ranks *ranks;         /* or NULL; borrowed */
    bool only_predicts;
} dc_setup_options;

typedef struct {
    dc_ctx *ctx;
    const char *config_path;
    dc_config *config;
    dc_settings settings;
    dc_ranks *ranks;
    bool only_predicts;
    dc_device *device;
    dc_model *model;      /* without values yet: see weights.h */
    cJSON *overrides;     /* those of the options, as a tree */
    dc_config **replaced; /* by dc_setup_amend; their strings may still be borrowed */
    size_t replaced_count, replaced_capacity;
} dc_setup;

/* Checks the whole config. The caller owns *out, which is NULL on failure. */
DC_MUST_CHECK dc_status dc_setup_new(dc_ctx *ctx, dc_setup **out, const dc_setup_options *options);
/* Accepts NULL. */
void dc_setup_free(dc_setup *setup);
/* Applies further overrides, for what only a weight file can tell: see follow.h. The config, the
 * settings and the model are made anew, even though those who load weights only borrow the setup.
 */
dc_status dc_setup_amend(const dc_setup *setup, const char *const *overrides, int count);

/* The model's classes, borrowed from the checkpoint or the config; NULL if neither names them. */
const char *const *dc_setup_class_names(const dc_setup *setup, const dc_weight_file *checkpoint);

/* Opens a split, with as many classes as the model has, and checks its image files. `class_names`
 * says what the model's classes are; if it is NULL, the config or else the labels do.
 * The caller owns the result, which is NULL on failure. */
dc_dataset *dc_setup_open_split(const dc_setup *setup, const dc_split_settings *split,
                                const char *const *class_names);

/* Gives the model the values that a new run starts from. */
dc_status dc_setup_start_weights(const dc_setup *setup, const dc_dataset *set);
/* Collective. The optimiser that the config asks for, at a rate of 0. The caller owns the result,
 * which may be NULL after an error. */
dc_optimizer *dc_setup_new_optimizer(const dc_setup *setup);

#endif
