/* The images that a run trains and validates on. */
#ifndef DC_ENGINE_TRAIN_TRAINING_DATA_H
#define DC_ENGINE_TRAIN_TRAINING_DATA_H

#include "data/loader/loader.h"
#include "data/loader/order.h"
#include "engine/setup/setup.h"

typedef struct {
    const dc_setup *setup;
    dc_dataset *set, *val; /* `val` is NULL without validation */
    dc_dataset *whole;     /* what `set` holds the tiles of, or NULL */
    dc_selection selection;
    const char **class_names;
    int steps_per_epoch;
    dc_order order;            /* this rank's, of the epoch that was last loaded */
    dc_loader_options loading; /* of that epoch */
} dc_training_data;

/* Opens and checks every split, so that none fails once the training is done. Release the data
 * even after an error. */
dc_status dc_training_data_open(dc_training_data *d, const dc_setup *setup);
void dc_training_data_release(dc_training_data *d);

/* This rank's batches of an epoch, from a step within it. Epochs count from 1 and steps from 0.
 * The caller owns the result, which is NULL on failure, and frees it before the next call. */
dc_loader *dc_training_data_load(dc_training_data *d, int epoch, int first_step);
/* Lists the files of one of this rank's batches in a step of that epoch, and then those that
 * its mosaics add. */
void dc_training_data_name_batch(const dc_training_data *d, int step, int batch, char *text,
                                 size_t size);

#endif
