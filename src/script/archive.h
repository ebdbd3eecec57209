/* What a TorchScript file holds: code, a pickled module and pickled constants. */
#ifndef DC_SCRIPT_ARCHIVE_H
#define DC_SCRIPT_ARCHIVE_H

#include "io/torch/pickle.h"
#include "nn/module/module.h"
#include "script/code/syntax.h"

/* Floats are an entry of the network. Integers and bools stay on the host, as does a constant that
 * has no axes, since traced code computes shapes with those. */
typedef struct {
    int rank, dim[DC_MAX_RANK];
    int64_t count;
    dc_entry *entry;
    const int32_t *integers;
    bool is_bool, is_float, is_number;
    double number;   /* its value, if it is a number and a float */
    int64_t integer; /* and if it is no float */
} dc_script_weight;

typedef struct {
    dc_weight_source source; /* it owns the rest, and has no bytes once the file has been read */
    dc_script_code code;
    const dc_pickle *root, *constants;
    const dc_script_function *forward;
    dc_memo weights; /* dc_script_weight by the address of its pickle */
} dc_script_archive;

/* Reads a file's bytes, which it needs only during the call, and adds the tensors to `module`.
 * `name` stands for the file in messages. Release the archive even after a failure. */
void dc_script_archive_read(dc_script_archive *a, dc_module *module, const char *name,
                            const void *bytes, size_t size);
void dc_script_archive_release(dc_script_archive *a);

/* NULL if the value is no tensor. */
const dc_script_weight *dc_script_weight_of(const dc_script_archive *a, const dc_pickle *value);
/* A list or dict without the wrapper that gives its type. Any other value is returned as it is. */
const dc_pickle *dc_script_unwrap(const dc_pickle *value);
/* NULL if the object's class has none of that name. */
const dc_script_function *dc_script_method(const dc_script_archive *a, const dc_pickle *object,
                                           const char *name);

#endif
