/* A thread takes a block of one head's queries at a time, and holds the scores of those alone. */
#include <cblas.h>

#include "nn/attention/attention_kernels.h"
#include "nn/operands.h"

enum { BLOCK = 64, PARALLEL_FROM = 1 << 16 };

typedef struct {
    int batch, head, first, count;
    int64_t query_start, key_start; /* of its first values in q, and its head's in k */
    int64_t row;                    /* of its first query, in [B,heads,Q] */
} block;

static int blocks_of_head(const dc_attention_problem *p) {
    return (p->queries - 1) / BLOCK + 1;
}

static block block_at(const dc_attention_problem *p, int head_of_all, int index) {
    block b = {.batch = head_of_all / p->heads, .head = head_of_all % p->heads};
    b.first = index * BLOCK;
    b.count = DC_MIN(BLOCK, p->queries - b.first);
    b.query_start = (((int64_t)b.batch * p->queries + b.first) * p->heads + b.head) * p->size;
    b.key_start = ((int64_t)b.batch * p->keys * p->heads + b.head) * p->size;
    b.row = (int64_t)head_of_all * p->queries + b.first;
    return b;
}

static bool is_backward(const dc_launch *k) {
    return k->in_spec[DC_ATTENTION_DY].rank;
}

/* Going back, a head is one task, as all its queries add to the same keys' gradients. */
static int task_count(const dc_launch *k) {
    const dc_attention_problem *p = k->attrs;
    return p->batches * p->heads * (is_backward(k) ? 1 : blocks_of_head(p));
}

static int worker_count(const dc_launch *k) {
    const dc_attention_problem *p = k->attrs;
    return k->count * p->keys < PARALLEL_FROM ? 1 : DC_MIN(k->device->processors, task_count(k));
}

/* For a block's scores, and their gradient. */
static size_t worker_floats(const dc_launch *k) {
    const dc_attention_problem *p = k->attrs;
    return (size_t)(1 + is_backward(k)) * DC_MIN(BLOCK, p->queries) * p->keys;
}

size_t dc_attention_prepare_cpu(dc_launch *k) {
    return dc_widening_size(k) + sizeof(float) * worker_count(k) * worker_floats(k);
}

static void each_task(const dc_launch *k, void (*run)(const dc_launch *k, int task, float *room)) {
    const int workers = worker_count(k), tasks = task_count(k);
#pragma omp parallel for if (workers > 1)
    for (int worker = 0; worker < workers; worker++)
        for (int task = worker; task < tasks; task += workers)
            run(k, task, (float *)k->scratch + worker * worker_floats(k));
}

static const float *input(const dc_launch *k, int index, int64_t start) {
    return (const float *)k->in[index] + start;
}

/* pairs [count,K] = factor * the block's rows of one input times the head's rows of another. */
static void dot_pairs(const dc_launch *k, block b, float factor, int by_query, int by_key,
                      float *pairs) {
    const dc_attention_problem *p = k->attrs;
    const int stride = p->heads * p->size;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, b.count, p->keys, p->size, factor,
                input(k, by_query, b.query_start), stride, input(k, by_key, b.key_start), stride, 0,
                pairs, p->keys);
}

/* Sets the block's rows of `out` to weighted sums of an input's rows, which go by key. */
static void sum_over_keys(const dc_launch *k, block b, float factor, const float *weights,
                          int by_key, float *out) {
    const dc_attention_problem *p = k->attrs;
    const int stride = p->heads * p->size;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, b.count, p->size, p->keys, factor,
                weights, p->keys, input(k, by_key, b.key_start), stride, 0, out + b.query_start,
                stride);
}

/* The other way. A head's first block sets `out`, and the others add to it. */
static void sum_over_queries(const dc_launch *k, block b, float factor, const float *weights,
                             int by_query, float *out) {
    const dc_attention_problem *p = k->attrs;
    const int stride = p->heads * p->size;
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, p->keys, p->size, b.count, factor, weights,
                p->keys, input(k, by_query, b.query_start), stride, b.first > 0, out + b.key_start,
                stride);
}

static void find_scores(const dc_launch *k, block b, float *scores) {
    const dc_attention_problem *p = k->attrs;
    const uint32_t *mask = k->in[DC_ATTENTION_MASK];
    dot_pairs(k, b, p->scale, DC_ATTENTION_Q, DC_ATTENTION_K, scores);
    for (int query = b.first; query < b.first + b.count; query++, scores += p->keys) {
        int start = b.batch * p->mask_stride.batch + b.head * p->mask_stride.head +
                    query * p->mask_stride.query;
        for (int key = 0; mask && key < p->keys; key++)
            scores[key] += dc_mask_addend(mask[start + key * p->mask_stride.key], p->mask_is_int);
        for (int key = query + 1; p->causal && key < p->keys; key++) scores[key] = -INFINITY;
    }
}

/* In place. */
static dc_softmax_row softmax(float *scores, int count) {
    float shift = -INFINITY;
    for (int i = 0; i < count; i++) shift = DC_MAX(scores[i], shift);
    if (shift == -INFINITY) shift = 0;
    double sum = 0;
    for (int i = 0; i < count; i++) sum += scores[i] = expf(scores[i] - shift);
    if (sum == 0) return (dc_softmax_row){0, INFINITY};
    const float inverse = (float)(1 / sum);
    for (int i = 0; i < count; i++) scores[i] *= inverse;
    return (dc_softmax_row){shift, (float)log(sum)};
}

static void attend_block(const dc_launch *k, int task, float *weights) {
    const dc_attention_problem *p = k->attrs;
    const block b = block_at(p, task / blocks_of_head(p), task % blocks_of_head(p));
    find_scores(k, b, weights);
    for (int64_t i = 0; i < b.count; i++)
        ((dc_softmax_row *)k->out[1])[b.row + i] = softmax(weights + i * p->keys, p->keys);
    sum_over_keys(k, b, 1, weights, DC_ATTENTION_V, k->out[0]);
}

static void attend(const dc_launch *k) {
    each_task(k, attend_block);
}
DC_DEFINE_WIDENED(dc_attention, attend);

/* Turns one query's scores into weights, and the weights' gradient into the scores'. */
static void softmax_backward(dc_softmax_row row, float *scores, float *grads, int count) {
    double mean = 0;
    for (int i = 0; i < count; i++) {
        scores[i] = expf(scores[i] - row.shift - row.log_sum);
        mean += scores[i] * grads[i];
    }
    for (int i = 0; i < count; i++) grads[i] = scores[i] * (grads[i] - (float)mean);
}

static void head_grad(const dc_launch *k, int head_of_all, float *weights) {
    const dc_attention_problem *p = k->attrs;
    const dc_softmax_row *rows = k->in[DC_ATTENTION_ROWS];
    float *kept = k->out[DC_ATTENTION_MASK];
    for (int index = 0; index < blocks_of_head(p); index++) {
        const block b = block_at(p, head_of_all, index);
        float *grads = kept ? kept + b.row * p->keys : weights + worker_floats(k) / 2;
        find_scores(k, b, weights);
        dot_pairs(k, b, 1, DC_ATTENTION_DY, DC_ATTENTION_V, grads);
        for (int64_t i = 0; i < b.count; i++)
            softmax_backward(rows[b.row + i], weights + i * p->keys, grads + i * p->keys, p->keys);
        sum_over_keys(k, b, p->scale, grads, DC_ATTENTION_K, k->out[DC_ATTENTION_Q]);
        sum_over_queries(k, b, p->scale, grads, DC_ATTENTION_Q, k->out[DC_ATTENTION_K]);
        sum_over_queries(k, b, 1, weights, DC_ATTENTION_DY, k->out[DC_ATTENTION_V]);
    }
}

static void attention_grad(const dc_launch *k) {
    each_task(k, head_grad);
}
DC_DEFINE_WIDENED(dc_attention_grad, attention_grad);
