#include "base/memo.h"

#include <stdlib.h>
#include <string.h>

typedef struct dc_memo_entry {
    struct dc_memo_entry *next;
    const void *key;
    size_t key_size;
    void *value;
    void (*release)(void *value);
} entry;

uint64_t dc_hash(const void *bytes, size_t size) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3U;
    return hash;
}

static entry **bucket_of(const dc_memo *memo, const void *key, size_t size) {
    uint64_t hash = dc_hash(key, size);
    return &memo->buckets[(hash ^ hash >> 32) % memo->bucket_count];
}

void *dc_memo_find(const dc_memo *memo, const void *key, size_t key_size) {
    if (!memo->count) return NULL;
    for (const entry *e = *bucket_of(memo, key, key_size); e; e = e->next)
        if (e->key_size == key_size && memcmp(e->key, key, key_size) == 0) return e->value;
    return NULL;
}

/* Each chain splits in two, and keeps its order, so the last value of a key still comes first. */
static bool double_buckets(dc_ctx *ctx, dc_memo *memo) {
    size_t old_count = memo->bucket_count, new_count = DC_MAX(2 * old_count, 64);
    entry **old = memo->buckets, **buckets = dc_alloc(ctx, new_count, sizeof(entry *));
    if (!buckets) return false;
    memo->buckets = buckets;
    memo->bucket_count = new_count;
    for (size_t i = 0; i < old_count; i++) {
        entry **ends[2] = {&buckets[i], &buckets[i + old_count]};
        for (entry *e = old[i]; e; e = e->next) {
            int half = bucket_of(memo, e->key, e->key_size) != &buckets[i];
            *ends[half] = e;
            ends[half] = &e->next;
        }
        *ends[0] = *ends[1] = NULL;
    }
    free(old);
    return true;
}

void *dc_memo_add(dc_ctx *ctx, dc_memo *memo, const void *key, size_t key_size, const void *value,
                  size_t value_size, void (*release)(void *value)) {
    if (memo->count == memo->bucket_count && !double_buckets(ctx, memo)) return NULL;
    entry **bucket = bucket_of(memo, key, key_size);
    entry made = {*bucket, dc_pool_copy(ctx, &memo->pool, key, key_size), key_size,
                  dc_pool_copy(ctx, &memo->pool, value, value_size), release};
    entry *stored =
        made.key && made.value ? dc_pool_copy(ctx, &memo->pool, &made, sizeof made) : NULL;
    if (!stored) return NULL;
    *bucket = stored;
    memo->count++;
    return stored->value;
}

void dc_memo_release(dc_memo *memo) {
    for (size_t i = 0; i < memo->bucket_count; i++)
        for (const entry *e = memo->buckets[i]; e; e = e->next)
            if (e->release) e->release(e->value);
    free(memo->buckets);
    dc_pool_release(&memo->pool);
    *memo = (dc_memo){0};
}
