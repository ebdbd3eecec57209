/* Images, results and tensors that a program keeps in a GPU's memory, and that do not pass through
 * the host's. For a detector or a device on the CPU, the same functions take ordinary memory.
 *
 * `stream` is the cudaStream_t on which the program has queued its own work with that memory, or
 * NULL for CUDA's default stream. detc's work follows it, so the program need not wait first. When
 * the call that does the work returns, that work has ended. The CPU ignores `stream`. */
#ifndef DETC_DEVICE_MEMORY_H
#define DETC_DEVICE_MEMORY_H

#include <detc/detect.h>
#include <detc/tensor.h>

DC_BEGIN_C

/* As dc_predictor_add_pixels, but it borrows the pixels until dc_predict returns. `red` is the top
 * left pixel's red byte. The strides are the bytes from a row, a pixel and a colour to the next,
 * and may be 0 or negative: so BGR, grey and an image in three planes need no copy. */
DC_API dc_status dc_predictor_add_device_pixels(dc_predictor *predictor, const void *red, int width,
                                                int height, ptrdiff_t row_stride,
                                                ptrdiff_t pixel_stride, ptrdiff_t colour_stride,
                                                void *stream);
/* Writes the first `count` objects of an image, as the other dc_found_ functions give them. Masks
 * are [count,height,width]. Any of the four arrays may be NULL. */
DC_API dc_status dc_found_copy_to_device(dc_predictor *predictor, int image, int count,
                                         float *boxes, float *scores, int32_t *labels,
                                         uint8_t *masks, void *stream);

/* The types that dc_write_from_device converts. The first four are those of dc_dtype. */
typedef enum {
    DC_VALUES_F32,
    DC_VALUES_BF16,
    DC_VALUES_F16,
    DC_VALUES_I32,
    DC_VALUES_F64,
    DC_VALUES_I64, /* one that int32_t cannot hold becomes its nearest */
    DC_VALUES_U8   /* or bools */
} dc_value_type;

/* As dc_write, but not for labels. `strides` has, for each of x's axes, the values from one index
 * to the next; NULL says that they lie without gaps. */
DC_API dc_status dc_write_from_device(dc_tape *t, dc_tensor *x, const void *values,
                                      dc_value_type type, const int64_t *strides, void *stream);
/* As dc_read. */
DC_API dc_status dc_read_to_device(dc_tape *t, const dc_tensor *x, void *values, void *stream);

/* Memory on GPU number `gpu`, or DC_CPU, for a program that does not call CUDA itself. Any thread
 * may use it. The caller owns the result, which is NULL on failure. */
DC_API void *dc_memory_new(dc_ctx *ctx, int gpu, size_t size);
/* It first waits for all that is queued on the GPU. Accepts NULL. */
DC_API void dc_memory_free(int gpu, void *memory);
/* Copies any of a GPU's memory to the host, after what is queued on the default stream. */
DC_API dc_status dc_memory_read(dc_ctx *ctx, int gpu, const void *memory, size_t size, void *to);

DC_END_C
#endif
