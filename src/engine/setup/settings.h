/* Everything in a config but the model. docs/config.md describes the keys. */
#ifndef DC_ENGINE_SETUP_SETTINGS_H
#define DC_ENGINE_SETUP_SETTINGS_H

#include "base/config/config.h"
#include "cvops/preprocess/preprocess.h"
#include "data/augment/transform.h"
#include "data/dataset/tiling.h"
#include "data/formats/formats.h"
#include "engine/setup/schedule.h"
#include "nn/optim/optimizer.h"
#include "nn/quantization.h"

enum { DC_MAX_RENAMES = 256, DC_MAX_GROUPS = 64 };

typedef struct {
    const char *pattern;
    double rate_factor, decay_factor;
} dc_group_settings;

typedef struct {
    const char *labels, *images; /* `images` may be NULL */
    dc_sources more;             /* that are joined to those */
    dc_transform transform;
    dc_colour_jitter jitter;
    dc_normalisation normalisation;
    int batch_size, workers;
} dc_split_settings;

typedef struct {
    dc_byte_format format;
    dc_config *scales; /* of each layer's input, by the name of its weight; NULL without a format */
} dc_quantization_settings;

/* From a config's root, or from NULL. */
dc_quantization_settings dc_quantization_settings_of(dc_config *root);

/* Strings belong to the config. */
typedef struct {
    dc_split_settings train, test, val;
    const char *const *class_names; /* or NULL */
    int class_count;
    dc_class_rename renames[DC_MAX_RENAMES];
    int rename_count;
    bool keep_empty, skip_bad_images;
    dc_decode_options decoding;
    dc_tiling tiling;
    int sorted_batches;

    dc_device_options device;
    uint64_t seed;
    const char *load_from; /* a whole detector to fine-tune, or NULL */
    dc_quantization_settings quantization;
    dc_update_rule rule;
    float weight_decay, norm_weight_decay;
    float backbone_rate_factor, layer_decay;
    dc_group_settings groups[DC_MAX_GROUPS];
    int group_count;
    float clip_norm; /* 0 for none */
    int grad_accum;
    int step_batches; /* over all ranks */
    size_t bucket_size;
    dc_schedule_options schedule;
    dc_average_rule average;
    int epochs, save_period, log_period;
    int val_period, early_stop;       /* 0 for never */
    bool best_by_masks;               /* rather than by boxes */
    int save_steps, kept_checkpoints; /* 0 for never, and for all */
} dc_settings;

dc_status dc_settings_read(dc_ctx *ctx, dc_settings *s, dc_config *root, int rank_count);
/* How to read any split, apart from where its images are. */
dc_dataset_options dc_settings_data_options(const dc_settings *s);

#endif
