/* A model's layers, and the names under which their values are stored. A name stands for some rows
 * of one part of a layer, in PyTorch's layout and without padding. So one layer can compute what
 * files hold as two, such as a head's logits and deltas. */
#ifndef DC_NN_PARAMETERS_H
#define DC_NN_PARAMETERS_H

#include "base/pool.h"
#include "nn/layer.h"

typedef struct {
    enum { DC_CONSTANT, DC_NORMAL, DC_UNIFORM } kind;
    double size; /* the constant, the standard deviation, or the bound on either side of 0 */
} dc_initialiser;

typedef struct {
    const char *name;
    const dc_layer *layer;
    dc_layer_part part;
    int first_row, rows;
    bool flat; /* a weight stored as [rows, I*kh*kw], rather than [rows,I,kh,kw] */
    dc_initialiser initialiser;
    /* If the first is not 0, its rows are `class_blocks` equal blocks, such as one for each anchor
     * shape. Each starts with `class_rows` rows for each class in turn. */
    int class_rows, class_blocks;
    bool transposed; /* a whole weight stored as [I,rows,kh,kw], as a deconvolution's is */
} dc_parameter;

/* A zeroed value with a device is empty. */
typedef struct {
    dc_device *device;
    dc_layer **layers;
    dc_parameter *items;
    int layer_count, count;
    size_t layer_capacity, capacity;
    dc_pool pool;
} dc_parameters;

/* NULL after an error. */
const dc_layer *dc_parameters_add_layer(dc_parameters *all, dc_layer_options options);
/* The name must last as long as `all` does, as it will if it comes from its pool. */
void dc_parameters_add(dc_parameters *all, dc_parameter parameter);
void dc_parameters_release(dc_parameters *all);
/* Sets the `rate_factor` of each layer that has a parameter whose name starts with `prefix`. */
void dc_parameters_scale_rate(dc_parameters *all, const char *prefix, float factor);
/* Brings the layers' folded copies up to date, after values have been written. */
dc_status dc_parameters_fold(const dc_parameters *all);

/* Its stored shape. */
dc_spec dc_parameter_spec(const dc_parameter *p);
bool dc_parameter_trains(const dc_parameter *p);
/* Whether it trains and its layer has this slot; the values are always there. */
bool dc_parameter_has(const dc_parameter *p, dc_slot slot);

dc_status dc_parameter_read(const dc_parameter *p, dc_slot slot, float *values);
dc_status dc_parameter_write(const dc_parameter *p, dc_slot slot, const float *values);
/* Draws values that depend on the seed and the name alone. */
dc_status dc_parameter_initialise(const dc_parameter *p, uint64_t seed);

#endif
