/* Pooling and moving rows, for the other sparse ops. Results are plain tensors, with zeros in the
 * rows that read nothing. All accept NULL sites after an error. */
#ifndef DC_NN_SPARSE_POOL_H
#define DC_NN_SPARSE_POOL_H

#include "nn/sparse/pool_kernels.h"
#include "nn/sparse/sites.h"

/* Row r pools x's rows table[:,r]. `reverse` is the table from x's rows to the result's, and may be
 * NULL if no gradient is needed. */
dc_tensor *dc_pool_rows(dc_tape *t, dc_tensor *x, dc_pool_mode mode, dc_tensor *table,
                        dc_tensor *reverse);
dc_tensor *dc_pool_along(dc_tape *t, dc_tensor *x, dc_pool_mode mode, dc_link link);
/* x, with zeros in the rows that the sites do not use. */
dc_tensor *dc_rows_in_use(dc_tape *t, dc_tensor *x, dc_sites *sites);

/* dc_sparse_max_pool or dc_sparse_avg_pool, by the mode. Its result is sparse. */
dc_tensor *dc_sparse_pool(dc_tape *t, dc_pool_mode mode, dc_tensor *x, const int *size,
                          const int *stride, const int *pad, const int *dilation, int capacity);
bool dc_is_sparse_max_pool(const dc_node *node);

#endif
