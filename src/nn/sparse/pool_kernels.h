/* Pooling rows that a table names. With one row for each, it only moves them. */
#ifndef DC_NN_SPARSE_POOL_KERNELS_H
#define DC_NN_SPARSE_POOL_KERNELS_H

#include "nn/sparse/sites_kernels.h"

typedef enum {
    DC_POOL_SUM,
    DC_POOL_MEAN,
    DC_POOL_MAX,
    DC_POOL_MAX_OR_0,
    DC_POOL_MARKED /* sums the values that dc_mark_maxima has marked: the gradient of a maximum */
} dc_pool_mode;

enum { DC_POOL_VALUES, DC_POOL_TABLE, DC_POOL_MARKS };

typedef struct {
    dc_pool_mode mode;
    struct dc_way_back *back; /* for recording the gradient */
} dc_pooling;

DC_HOST_DEVICE bool dc_takes_max(dc_pool_mode mode) {
    return mode == DC_POOL_MAX || mode == DC_POOL_MAX_OR_0;
}

typedef struct {
    dc_dtype dtype;
    int offsets, rows, channels;
} dc_pool_shape;

/* table -> a shorter one, in which each row's neighbours come first */
DC_HOST_DEVICE void dc_pack_table_at(const dc_operands *o, const dc_pool_shape *a, int i) {
    int other = DC_NO_ROW;
    for (int k = 0, skip = i / a->rows; k < a->offsets; k++) {
        const int found = ((const int32_t *)o->in[0])[k * a->rows + i % a->rows];
        if (found != DC_NO_ROW && skip-- == 0) other = found;
    }
    ((int32_t *)o->out[0])[i] = other;
}

/* (maxima, the table from x to them, x) -> [offsets, rows, bytes], with a bit for each channel in
 * which x is the maximum */
DC_HOST_DEVICE void dc_mark_maxima_at(const dc_operands *o, const dc_pool_shape *a, int i) {
    const int bytes = DC_CEIL_DIV(a->channels, 8), row = i / bytes % a->rows;
    const int other = ((const int32_t *)o->in[1])[i / bytes];
    int marks = 0;
    for (int bit = 0; bit < 8 && other != DC_NO_ROW; bit++) {
        const int c = DC_MIN(i % bytes * 8 + bit, a->channels - 1);
        marks |= (dc_load_float(o->in[0], a->dtype, other * a->channels + c) ==
                  dc_load_float(o->in[2], a->dtype, row * a->channels + c))
                 << bit;
    }
    ((uint8_t *)o->out[0])[i] = (uint8_t)marks;
}

/* A NaN stays. */
DC_HOST_DEVICE float dc_larger(float a, float b) {
    return b > a || b != b ? b : a;
}

/* Global pooling goes through partial results [slices, samples, C + 1], whose last column counts
 * the rows. */
typedef struct {
    dc_pool_mode mode;
    dc_dtype dtype;
    int rows, channels, samples, slices;
} dc_global_pooling;

/* (x, sites) -> partial results. Item i is a column of a slice. A run of rows
 * from one sample stays in a register. */
DC_HOST_DEVICE void dc_pool_slices_at(const dc_operands *o, const dc_global_pooling *a, int i) {
    const int columns = a->channels + 1, c = i % columns, slice = i / columns;
    const int length = DC_CEIL_DIV(a->rows, a->slices), end = DC_MIN((slice + 1) * length, a->rows);
    const bool takes_max = a->mode == DC_POOL_MAX && c < a->channels;
    const dc_site *sites = (const dc_site *)o->in[1];
    float *parts = dc_floats_out(o, 0) + (int64_t)slice * a->samples * columns + c;
    for (int64_t n = 0; n < a->samples; n++) parts[n * columns] = takes_max ? -INFINITY : 0;
    for (int row = slice * length; row < end && sites[row].sample >= 0;) {
        const int64_t sample = sites[row].sample;
        float part = parts[sample * columns];
        for (; row < end && sites[row].sample == sample; row++) {
            float x =
                c < a->channels ? dc_load_float(o->in[0], a->dtype, row * a->channels + c) : 1;
            part = takes_max ? dc_larger(part, x) : part + x;
        }
        parts[sample * columns] = part;
    }
}

/* (partial results) -> [samples, C] in f32 */
DC_HOST_DEVICE void dc_join_slices_at(const dc_operands *o, const dc_global_pooling *a, int i) {
    const int64_t columns = a->channels + 1;
    float result = a->mode == DC_POOL_MAX ? -INFINITY : 0, count = 0;
    for (int slice = 0; slice < a->slices; slice++) {
        const float *parts = dc_floats_in(o, 0) + (slice * a->samples + i / a->channels) * columns;
        const float part = parts[i % a->channels];
        result = a->mode == DC_POOL_MAX ? dc_larger(result, part) : result + part;
        count += parts[a->channels];
    }
    dc_floats_out(o, 0)[i] = count == 0 ? 0 : a->mode == DC_POOL_MEAN ? result / count : result;
}

/* (values, table [offsets, rows], marks) -> [rows, C]. A row with no neighbours gets zeros. The
 * maximum also takes int8, in multiples of 16 channels. */
DC_DECLARE_KERNELS(dc_pool_table);
DC_DECLARE_KERNELS(dc_pack_table);
DC_DECLARE_KERNELS(dc_mark_maxima);
DC_DECLARE_KERNELS(dc_pool_slices);
DC_DECLARE_KERNELS(dc_join_slices);

#endif
