#include "nn/norm/norm_kernels.h"
#include "nn/operands.h"

enum { TILE = 64, PARALLEL_FROM = 1 << 15 };

/* Some rows and some channels of one image: the work of one thread at a time. */
typedef struct {
    int image, slice, first_row, rows, first_channel, channels;
    int64_t start; /* of its first value in x */
} tile;

static int rows_in_use(const dc_launch *k) {
    const int32_t *count = k->in[DC_NORM_COUNT];
    return count ? *count : DC_ATTRS_AS(dc_norm, k).rows;
}

static void clear_unused_rows(const dc_launch *k) {
    const dc_norm *n = k->attrs;
    memset((float *)k->out[0] + (int64_t)rows_in_use(k) * n->channels, 0,
           sizeof(float) * (n->rows - rows_in_use(k)) * n->channels);
}

static void each_tile(const dc_launch *k, void (*work)(const dc_launch *k, tile at)) {
    const dc_norm n = DC_ATTRS_AS(dc_norm, k);
    int across = DC_CEIL_DIV(n.channels, TILE), rows = rows_in_use(k);
#pragma omp parallel for if (dc_spec_count(k->in_spec[DC_NORM_X]) > PARALLEL_FROM)
    for (int i = 0; i < n.images * n.slices * across; i++) {
        tile at = {.image = i / across / n.slices, .slice = i / across % n.slices};
        at.first_row = (int)((int64_t)rows * at.slice / n.slices);
        at.rows = (int)((int64_t)rows * (at.slice + 1) / n.slices) - at.first_row;
        at.first_channel = i % across * TILE;
        at.channels = DC_MIN(TILE, n.channels - at.first_channel);
        at.start = ((int64_t)at.image * n.rows + at.first_row) * n.channels + at.first_channel;
        work(k, at);
    }
}

/* Among partial results [images, channels, slices]. */
static int64_t part_index(const dc_norm *n, tile at, int c) {
    return ((int64_t)at.image * n->channels + at.first_channel + c) * n->slices + at.slice;
}

static void find_terms(const dc_launch *k, tile at, dc_norm_terms *terms) {
    const dc_norm_inputs in = dc_norm_inputs_of(k);
    for (int c = 0; c < at.channels; c++)
        terms[c] = dc_norm_terms_of(&in, at.image, at.first_channel + c);
}

static void tile_moments(const dc_launch *k, tile at) {
    const dc_norm *n = k->attrs;
    const float *x = (const float *)k->in[DC_NORM_X] + at.start;
    double mean[TILE] = {0}, squares[TILE] = {0};
    for (int r = 0; r < at.rows; r++)
        for (int c = 0; c < at.channels; c++) mean[c] += x[r * n->channels + c];
    for (int c = 0; c < at.channels; c++) mean[c] /= DC_MAX(at.rows, 1);
    for (int r = 0; r < at.rows; r++) {
        for (int c = 0; c < at.channels; c++) {
            double d = x[r * n->channels + c] - mean[c];
            squares[c] += d * d;
        }
    }
    for (int c = 0; c < at.channels; c++)
        ((dc_moments *)k->out[0])[part_index(n, at, c)] =
            (dc_moments){(float)at.rows, (float)mean[c], (float)squares[c]};
}

static void slice_moments(const dc_launch *k) {
    each_tile(k, tile_moments);
}
DC_DEFINE_WIDENED(dc_slice_moments, slice_moments);

void dc_merge_moments_cpu(const dc_launch *k) {
    int groups = k->out_spec[0].dim[0], slots = k->out_spec[0].dim[1];
    int64_t parts = dc_spec_rows(k->in_spec[0]) / groups;
    dc_moments *merged = memset(k->out[0], 0, dc_spec_size(k->out_spec[0]));
    for (int g = 0; g < groups; g++) {
        const dc_moments *part = (const dc_moments *)k->in[0] + g * parts;
        double count = 0, sum = 0, squares = 0;
        for (int i = 0; i < parts; i++) {
            count += part[i].count;
            sum += (double)part[i].count * part[i].mean;
        }
        const double mean = sum / DC_MAX(count, 1);
        for (int i = 0; i < parts; i++) {
            double d = part[i].mean - mean;
            squares += part[i].squares + part[i].count * d * d;
        }
        merged[g * slots + DC_ATTRS_AS(int, k)] =
            (dc_moments){(float)count, (float)mean, (float)squares};
    }
}

void dc_track_moments_cpu(const dc_launch *k) {
    for (int c = 0; c < k->count; c++)
        dc_track(((const dc_moments *)k->in[0])[c], DC_ATTRS_AS(float, k), (float *)k->out[0] + c,
                 (float *)k->out[1] + c);
}

static void normalise_tile(const dc_launch *k, tile at) {
    const float *x = k->in[DC_NORM_X];
    float *y = k->out[0];
    dc_norm_terms terms[TILE];
    find_terms(k, at, terms);
    for (int64_t r = 0, i = at.start; r < at.rows; r++, i += DC_ATTRS_AS(dc_norm, k).channels)
        for (int c = 0; c < at.channels; c++)
            y[i + c] = (x[i + c] - terms[c].mean) * terms[c].scale + terms[c].bias;
}

static void normalise(const dc_launch *k) {
    each_tile(k, normalise_tile);
    clear_unused_rows(k);
}
DC_DEFINE_WIDENED(dc_normalise, normalise);

static void tile_grad_sums(const dc_launch *k, tile at) {
    const dc_norm *n = k->attrs;
    const float *x = k->in[DC_NORM_X], *dy = k->in[DC_NORM_DY];
    double plain[TILE] = {0}, scaled[TILE] = {0};
    dc_norm_terms terms[TILE];
    find_terms(k, at, terms);
    for (int64_t r = 0, i = at.start; r < at.rows; r++, i += n->channels) {
        if (n->per_row) {
            dc_moments m = ((const dc_moments *)k->in[DC_NORM_MOMENTS])[at.first_row + r];
            dc_norm_terms row = {.mean = m.mean, .inverse_sigma = dc_inverse_sigma(m, n->eps)};
            for (int c = 0; c < at.channels; c++) terms[c] = row;
        }
        for (int c = 0; c < at.channels; c++) {
            plain[c] += dy[i + c];
            scaled[c] += dy[i + c] * (x[i + c] - terms[c].mean) * terms[c].inverse_sigma;
        }
    }
    for (int c = 0; c < at.channels; c++)
        ((dc_grad_sums *)k->out[0])[part_index(n, at, c)] =
            (dc_grad_sums){(float)plain[c], (float)scaled[c]};
}

static void slice_grad_sums(const dc_launch *k) {
    each_tile(k, tile_grad_sums);
}
DC_DEFINE_WIDENED(dc_slice_grad_sums, slice_grad_sums);

void dc_group_grad_sums_cpu(const dc_launch *k) {
    const dc_norm *n = k->attrs;
    const dc_grad_sums *part = k->in[0];
    const float *weight = k->in[1];
    int width = n->channels / n->groups;
    for (int g = 0; g < n->images * n->groups; g++) {
        double plain = 0, scaled = 0;
        for (int i = 0; i < width * n->slices; i++, part++) {
            double w = weight ? weight[g % n->groups * width + i / n->slices] : 1;
            plain += w * part->plain;
            scaled += w * part->scaled;
        }
        ((dc_grad_sums *)k->out[0])[g] = (dc_grad_sums){(float)plain, (float)scaled};
    }
}

void dc_affine_grad_cpu(const dc_launch *k) {
    const dc_norm *n = k->attrs;
    const dc_grad_sums *parts = k->in[0];
    for (int c = 0; c < n->channels; c++) {
        double plain = 0, scaled = 0;
        for (int i = 0; i < n->images * n->slices; i++) {
            dc_grad_sums part =
                parts[(i / n->slices * n->channels + c) * n->slices + i % n->slices];
            plain += part.plain;
            scaled += part.scaled;
        }
        ((float *)k->out[0])[c] = (float)scaled;
        ((float *)k->out[1])[c] = (float)plain;
    }
}

static void tile_grad(const dc_launch *k, tile at) {
    const float *x = k->in[DC_NORM_X], *dy = k->in[DC_NORM_DY];
    float *dx = k->out[0];
    dc_norm_terms terms[TILE];
    find_terms(k, at, terms);
    for (int64_t r = 0, i = at.start; r < at.rows; r++, i += DC_ATTRS_AS(dc_norm, k).channels)
        for (int c = 0; c < at.channels; c++)
            dx[i + c] = terms[c].scale * dy[i + c] + terms[c].slope * (x[i + c] - terms[c].mean) +
                        terms[c].offset;
}

static void normalise_grad(const dc_launch *k) {
    each_tile(k, tile_grad);
    clear_unused_rows(k);
}
DC_DEFINE_WIDENED(dc_normalise_grad, normalise_grad);

static void layer_norm(const dc_launch *k) {
    const dc_norm_inputs in = dc_norm_inputs_of(k);
    const int channels = in.norm.channels;
#pragma omp parallel for if (k->count > PARALLEL_FROM)
    for (int row = 0; row < in.norm.rows; row++) {
        const float *x = (const float *)k->in[DC_NORM_X] + (int64_t)row * channels;
        float *y = (float *)k->out[0] + (int64_t)row * channels;
        double mean = 0, squares = 0;
        for (int c = 0; c < channels; c++) mean += x[c];
        mean /= channels;
        for (int c = 0; c < channels; c++) squares += (x[c] - mean) * (x[c] - mean);
        dc_moments m = {(float)channels, (float)mean, (float)squares};
        ((dc_moments *)k->out[1])[row] = m;
        float r = dc_inverse_sigma(m, in.norm.eps);
        for (int c = 0; c < channels; c++)
            y[c] =
                (x[c] - m.mean) * r * (in.weight ? in.weight[c] : 1) + (in.bias ? in.bias[c] : 0);
    }
}
DC_DEFINE_WIDENED(dc_layer_norm, layer_norm);

static void layer_norm_grad(const dc_launch *k) {
    const dc_norm_inputs in = dc_norm_inputs_of(k);
    const int channels = in.norm.channels;
#pragma omp parallel for if (k->count > PARALLEL_FROM)
    for (int row = 0; row < in.norm.rows; row++) {
        const float *x = (const float *)k->in[DC_NORM_X] + (int64_t)row * channels;
        const float *dy = (const float *)k->in[DC_NORM_DY] + (int64_t)row * channels;
        float *dx = (float *)k->out[0] + (int64_t)row * channels;
        float mean = in.moments[row].mean, r = dc_inverse_sigma(in.moments[row], in.norm.eps);
        double plain = 0, scaled = 0;
        for (int c = 0; c < channels; c++) {
            dx[c] = dy[c] * (in.weight ? in.weight[c] : 1);
            plain += dx[c];
            scaled += dx[c] * (x[c] - mean) * r;
        }
        float offset = (float)(plain / channels), slope = (float)(scaled / channels);
        for (int c = 0; c < channels; c++) dx[c] = r * (dx[c] - offset - (x[c] - mean) * r * slope);
    }
}
DC_DEFINE_WIDENED(dc_layer_norm_grad, layer_norm_grad);
