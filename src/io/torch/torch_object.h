/* What PyTorch's three containers share: a pickled object, whose tensors' data lies outside it. */
#ifndef DC_IO_TORCH_TORCH_OBJECT_H
#define DC_IO_TORCH_TORCH_OBJECT_H

#include "io/torch/pickle.h"
#include "io/torch/zip.h"
#include "io/weights/weight_source.h"
#include "io/weights/weight_table.h"

typedef struct {
    dc_weight_source *source;
    dc_name_map storages; /* dc_storage by key */
    dc_name_map tensors;  /* dc_stored_tensor by key, which only the tar format has */
} dc_torch_data;

/* The type that a global such as torch.FloatStorage stands for, or NULL. */
const dc_element_type *dc_torch_element_type(const dc_pickle *global);

/* The key in a storage's persistent id; NULL for any other id. */
const char *dc_torch_storage_key(const dc_pickle *id);
/* Adds the storages of known type that `ids` name, with their sizes but as yet without bytes.
 * Returns the sum of the sizes. */
uint64_t dc_torch_declare_storages(dc_torch_data *data, const dc_pickle *ids);

/* Parses a zip's NAME.pkl, and finds its storages in the folder NAME. NULL with an error. */
const dc_pickle *dc_torch_zip_pickle(dc_torch_data *data, const dc_zip *zip, const char *name);

typedef enum { DC_TORCH_NO_TENSOR, DC_TORCH_TENSOR, DC_TORCH_UNREADABLE_TENSOR } dc_torch_match;
/* Fills *tensor, as yet unchecked, if `value` is a tensor or a parameter that we can read. */
dc_torch_match dc_torch_tensor(const dc_torch_data *data, const dc_pickle *value,
                               dc_stored_tensor *tensor);

/* Finds the weights and the meta in a state dict, a checkpoint or a module. */
void dc_torch_collect(const dc_torch_data *data, const dc_pickle *root, dc_weight_table *table);

#endif
