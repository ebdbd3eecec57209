#include <string.h>

#include "nn/attention/deformable_kernels.h"
#include "nn/operands.h"

/* A row is one head of one query. */
static void attend_row(const dc_launch *k, int row) {
    const dc_deformable_problem *p = k->attrs;
    const float *value = k->in[DC_DEFORMABLE_VALUE], *locations = k->in[DC_DEFORMABLE_LOCATIONS];
    const float *weights = k->in[DC_DEFORMABLE_WEIGHTS];
    const int batch = row / p->heads / p->queries, samples = p->levels * p->points;
    float *y = memset((float *)k->out[0] + row * p->size, 0, sizeof *y * p->size);
    for (int i = 0; i < samples; i++) {
        const int sample = row * samples + i;
        const dc_deformable_level level = p->level[i / p->points];
        const dc_footprint f = dc_footprint_at(level, locations + 2 * sample);
        for (int j = 0; j < DC_CORNERS; j++) {
            const dc_corner corner = dc_corner_of(level, f, j);
            if (corner.cell < 0) continue;
            const float *term = value + dc_deformable_offset(p, batch, corner.cell, row % p->heads);
            for (int c = 0; c < p->size; c++) y[c] += weights[sample] * corner.share * term[c];
        }
    }
}

static void attend(const dc_launch *k) {
    const int rows = (int)dc_spec_rows(k->out_spec[0]);
#pragma omp parallel for if (k->count > 1 << 13)
    for (int row = 0; row < rows; row++) attend_row(k, row);
}

DC_DEFINE_WIDENED(dc_deformable, attend);

static void differentiate_row(const dc_launch *k, int row) {
    const dc_deformable_problem *p = k->attrs;
    const float *value = k->in[DC_DEFORMABLE_VALUE], *locations = k->in[DC_DEFORMABLE_LOCATIONS];
    const float *weights = k->in[DC_DEFORMABLE_WEIGHTS];
    const float *dy = (const float *)k->in[DC_DEFORMABLE_DY] + row * p->size;
    float *d_value = k->out[DC_DEFORMABLE_VALUE], *d_locations = k->out[DC_DEFORMABLE_LOCATIONS];
    float *d_weights = k->out[DC_DEFORMABLE_WEIGHTS];
    const int batch = row / p->heads / p->queries, samples = p->levels * p->points;
    for (int i = 0; i < samples; i++) {
        const int sample = row * samples + i;
        const dc_deformable_level level = p->level[i / p->points];
        const dc_footprint f = dc_footprint_at(level, locations + 2 * sample);
        float by_weight = 0, by_x = 0, by_y = 0;
        for (int j = 0; j < DC_CORNERS; j++) {
            const dc_corner corner = dc_corner_of(level, f, j);
            if (corner.cell < 0) continue;
            const int at = dc_deformable_offset(p, batch, corner.cell, row % p->heads);
            float dot = 0;
            for (int c = 0; c < p->size; c++) {
                dot += value[at + c] * dy[c];
                d_value[at + c] += weights[sample] * corner.share * dy[c];
            }
            by_weight += corner.share * dot;
            by_x += corner.slope_x * dot;
            by_y += corner.slope_y * dot;
        }
        d_weights[sample] = by_weight;
        d_locations[2 * sample] = weights[sample] * by_x;
        d_locations[2 * sample + 1] = weights[sample] * by_y;
    }
}

/* One thread has all the queries of an image's head, so no two add to one value. */
static void differentiate(const dc_launch *k) {
    const dc_deformable_problem *p = k->attrs;
    memset(k->out[DC_DEFORMABLE_VALUE], 0, sizeof(float) * k->count);
#pragma omp parallel for collapse(2) if (p->queries > 64)
    for (int batch = 0; batch < p->batches; batch++)
        for (int head = 0; head < p->heads; head++)
            for (int query = 0; query < p->queries; query++)
                differentiate_row(k, (batch * p->queries + query) * p->heads + head);
}

DC_DEFINE_WIDENED(dc_deformable_grad, differentiate);
