/* Sparse tensors, and convolution and pooling on them, as in spconv 2. docs/sparse.md has examples.
 *
 * A sparse tensor is a tensor of features [capacity,C] that also knows its sites: the cell of a 2D
 * or 3D grid that each row belongs to. Only the first `count` rows are in use, and that count lives
 * on the device, so one plan serves every cloud that fits.
 *
 * Pointwise ops, dc_cast, dc_detach, dc_linear, dc_layer_norm, dc_batch_norm, and dc_concat along
 * the channels, keep a tensor sparse. BatchNorm counts the rows in use alone. Any other op sees a
 * plain [capacity,C], whose unused rows mean nothing: give it dc_sparse_features.
 *
 * A `size`, `stride`, `pad`, `output_pad` or `dilation` has one number for each axis of the grid.
 * NULL stands for a stride or dilation of 1, and for no padding. A `capacity` is the result's, and
 * 0 takes the input's.
 *
 * Coordinates that repeat or lie outside the grid, and more sites than a capacity holds, are errors
 * (DC_ERR_DATA). A GPU reports them when the host next waits for it, as in dc_read or dc_write.
 * Until then the tensor at fault is empty, and optimisers skip their steps. */
#ifndef DETC_SPARSE_H
#define DETC_SPARSE_H

#include <detc/nn.h>

DC_BEGIN_C

/* Sparse tensors */

/* Puts features [capacity,C] on a grid whose shape is [N,H,W] or [N,D,H,W]. The coordinates are
 * int32 [capacity,rank], each row a sample and then its cell. `count` is an int32 [1], or NULL if
 * all rows are in use. The rows keep their order. */
DC_API dc_tensor *dc_sparse_tensor(dc_tape *t, dc_tensor *features, dc_tensor *coordinates,
                                   dc_tensor *count, int rank, const int *dims);
/* Other features [capacity,C'] on x's sites: spconv's replace_feature. */
DC_API dc_tensor *dc_sparse_like(dc_tape *t, dc_tensor *x, dc_tensor *features);
/* x as a plain tensor, with zeros in the unused rows. */
DC_API dc_tensor *dc_sparse_features(dc_tape *t, dc_tensor *x);
/* int32 [capacity,rank], with -1 in the unused rows. */
DC_API dc_tensor *dc_sparse_coordinates(dc_tape *t, dc_tensor *x);
/* int32 [1]. */
DC_API dc_tensor *dc_sparse_count(dc_tape *t, dc_tensor *x);
/* The size of an axis of x's grid, of which the batch is the first. 0 if there is no such axis, or
 * x is not sparse. */
DC_API int dc_sparse_dim(const dc_tensor *x, int axis);

/* [N,H,W,C] or [N,D,H,W,C], with zeros where x has no site. */
DC_API dc_tensor *dc_sparse_to_dense(dc_tape *t, dc_tensor *x);
/* The reverse: the cells with a channel that is not 0, in order. A capacity of 0 holds all cells.
 */
DC_API dc_tensor *dc_sparse_from_dense(dc_tape *t, dc_tensor *dense, int capacity);
/* a + b, of one grid, on the sites of either. A capacity of 0 is the sum of theirs. If both have
 * the same sites it is dc_add, and the capacity is theirs. */
DC_API dc_tensor *dc_sparse_add(dc_tape *t, dc_tensor *a, dc_tensor *b, int capacity);

/* Turns fp32 points [P,C], which start with x, y and z, into voxels on a grid [batch,D,H,W] whose
 * axes are z, y and x. A voxel's features are the mean of its first `max_points` points, and voxels
 * come in the order of their first points.
 *
 * `range` has the lowest x, y and z and then the highest, and crops the cloud; a point with a NaN
 * there is outside it. `voxel_size` is along x, y and z. `count` is an int32 [1], or NULL for P.
 * `samples` is an int32 [P] with each point's place in the batch, or NULL for 0. A capacity of 0
 * is P.
 *
 * Unless they are NULL, *voxel_of_point gets int32 [P], and *points_of_voxel gets int32
 * [capacity,max_points]. Both hold rows for dc_index_select, and -1 for none. */
DC_API dc_tensor *dc_voxelize(dc_tape *t, dc_tensor *points, dc_tensor *count, dc_tensor *samples,
                              int batch, const float *range, const float *voxel_size,
                              int max_points, int capacity, dc_tensor **voxel_of_point,
                              dc_tensor **points_of_voxel);

/* Convolution. A weight is [O,kh,kw,I] or [O,kd,kh,kw,I], as spconv 2 stores it, and a bias is [O]
 * or NULL. Types are as for dc_conv2d. Layers with the same sites and window share one table of
 * neighbours, with no key to name it. */

/* Keeps x's sites. The kernel's sizes are odd, and it is centred. */
DC_API dc_tensor *dc_submanifold_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                      const int *dilation);
/* A dense convolution, at the cells whose window holds a site of x. */
DC_API dc_tensor *dc_sparse_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight, dc_tensor *bias,
                                 const int *stride, const int *pad, const int *dilation,
                                 int capacity);
/* A dense transposed convolution, at the cells that a site of x reaches. */
DC_API dc_tensor *dc_sparse_conv_transpose(dc_tape *t, dc_tensor *x, dc_tensor *weight,
                                           dc_tensor *bias, const int *stride, const int *pad,
                                           const int *output_pad, const int *dilation,
                                           int capacity);
/* Goes back through the convolution or pool that made x's sites, to the sites which that was given.
 * The kernel has that one's size. */
DC_API dc_tensor *dc_sparse_inverse_conv(dc_tape *t, dc_tensor *x, dc_tensor *weight,
                                         dc_tensor *bias);

/* Pooling, over the sites in each window alone. Here a NULL stride is the size. Equal maxima each
 * get the whole gradient, as in spconv. */

DC_API dc_tensor *dc_sparse_max_pool(dc_tape *t, dc_tensor *x, const int *size, const int *stride,
                                     const int *pad, const int *dilation, int capacity);
DC_API dc_tensor *dc_sparse_avg_pool(dc_tape *t, dc_tensor *x, const int *size, const int *stride,
                                     const int *pad, const int *dilation, int capacity);
/* Both give a plain [N,C], with zeros for a sample that has no sites. Equal maxima share the
 * gradient. */
DC_API dc_tensor *dc_sparse_global_max_pool(dc_tape *t, dc_tensor *x);
DC_API dc_tensor *dc_sparse_global_avg_pool(dc_tape *t, dc_tensor *x);

/* int8 inference */

/* Rounds x to 255 even steps from -range to range, where `range` is an fp32 [1]. A convolution that
 * is given the result computes in int8, with a range for each filter of its weight. Neither has a
 * gradient.
 *
 * Where x comes from such a convolution, through any of a BatchNorm that evaluates, a ReLU and max
 * pools in that order, the convolution applies its bias, the BatchNorm and the ReLU itself and
 * writes int8. A plan then never computes the floats between. */
DC_API dc_tensor *dc_sparse_quantize(dc_tape *t, dc_tensor *x, dc_tensor *range);

/* Modules, for a grid with 2 or 3 `axes` beside the batch. Their tensors have the names and layouts
 * of spconv 2's. For BatchNorm and activations, use those of detc/nn.h. */

DC_API dc_module *dc_nn_submanifold_conv(dc_module *parent, const char *name, int in, int out,
                                         int axes, const int *size, const int *dilation, bool bias);
DC_API dc_module *dc_nn_sparse_conv(dc_module *parent, const char *name, int in, int out, int axes,
                                    const int *size, const int *stride, const int *pad,
                                    const int *dilation, bool bias, int capacity);
DC_API dc_module *dc_nn_sparse_conv_transpose(dc_module *parent, const char *name, int in, int out,
                                              int axes, const int *size, const int *stride,
                                              const int *pad, const int *output_pad,
                                              const int *dilation, bool bias, int capacity);
DC_API dc_module *dc_nn_sparse_inverse_conv(dc_module *parent, const char *name, int in, int out,
                                            int axes, const int *size, bool bias);
/* With `from_zero` no result is below 0, as in spconv, whose weights therefore need it. */
DC_API dc_module *dc_nn_sparse_max_pool(dc_module *parent, const char *name, int axes,
                                        const int *size, const int *stride, const int *pad,
                                        const int *dilation, bool from_zero, int capacity);
DC_API dc_module *dc_nn_sparse_avg_pool(dc_module *parent, const char *name, int axes,
                                        const int *size, const int *stride, const int *pad,
                                        const int *dilation, int capacity);

typedef enum {
    DC_SPARSE_FLOAT,     /* as at first */
    DC_SPARSE_CALIBRATE, /* the same, while each notes the largest input that it has been given */
    DC_SPARSE_INT8       /* each quantises its input to that range */
} dc_sparse_mode;
/* Decides what the sparse convolutions within a module record from now on. Files do not hold the
 * ranges. */
DC_API void dc_sparse_set_mode(dc_module *module, dc_sparse_mode mode);

DC_END_C
#endif
