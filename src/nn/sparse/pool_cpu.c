#include "nn/sparse/pool_kernels.h"

enum { TILE = 64 };

static float load(const void *values, dc_dtype dtype, int64_t i) {
    return dtype == DC_U8 ? (float)((const int8_t *)values)[i] : dc_load_float(values, dtype, i);
}

static bool is_marked(const dc_launch *k, int64_t row, int64_t channel) {
    const uint8_t *marks = k->in[DC_POOL_MARKS];
    return marks[row * k->in_spec[DC_POOL_MARKS].dim[2] + channel / 8] >> channel % 8 & 1;
}

static void pool_tile(const dc_launch *k, int64_t row, int first, int width) {
    const dc_pool_mode mode = DC_ATTRS_AS(dc_pooling, k).mode;
    const dc_dtype dtype = k->out_spec[0].dtype;
    const int64_t rows = k->out_spec[0].dim[0], channels = k->out_spec[0].dim[1];
    const int64_t own = row * channels + first;
    float result[TILE] = {0};
    int count = 0;
    for (int offset = 0; offset < k->in_spec[DC_POOL_TABLE].dim[0]; offset++) {
        const int32_t other = ((const int32_t *)k->in[DC_POOL_TABLE])[offset * rows + row];
        if (other == DC_NO_ROW) continue;
        for (int64_t c = 0, at = other * channels + first; c < width; c++, at++) {
            const float value = load(k->in[DC_POOL_VALUES], dtype, at);
            if (dc_takes_max(mode))
                result[c] = count || mode == DC_POOL_MAX_OR_0 ? dc_larger(result[c], value) : value;
            else if (mode != DC_POOL_MARKED || is_marked(k, offset * rows + row, first + c))
                result[c] += value;
        }
        count++;
    }
    const float divisor = mode == DC_POOL_MEAN && count ? (float)count : 1;
    for (int c = 0; c < width; c++) {
        if (dtype == DC_U8)
            ((int8_t *)k->out[0])[own + c] = (int8_t)result[c];
        else
            dc_store_float(k->out[0], dtype, own + c, result[c] / divisor);
    }
}

void dc_pool_table_cpu(const dc_launch *k) {
    const int rows = k->out_spec[0].dim[0], channels = k->out_spec[0].dim[1];
#pragma omp parallel for if (k->count > DC_PARALLEL_FROM)
    for (int row = 0; row < rows; row++)
        for (int c = 0; c < channels; c += TILE) pool_tile(k, row, c, DC_MIN(TILE, channels - c));
}
