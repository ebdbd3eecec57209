/* A hash table of values by keys that are plain bytes. A zeroed memo is empty. */
#ifndef DC_BASE_MEMO_H
#define DC_BASE_MEMO_H

#include <stdint.h>

#include "base/pool.h"

typedef struct {
    struct dc_memo_entry **buckets;
    size_t count, bucket_count;
    dc_pool pool;
} dc_memo;

/* The value that was stored last under this key, or NULL. */
void *dc_memo_find(const dc_memo *memo, const void *key, size_t key_size);
/* Stores a copy of the value and returns it, or NULL with an error. `release`, which may be NULL,
 * is called on the copy when the memo ends. */
void *dc_memo_add(dc_ctx *ctx, dc_memo *memo, const void *key, size_t key_size, const void *value,
                  size_t value_size, void (*release)(void *value));
void dc_memo_release(dc_memo *memo);

/* FNV-1a. */
uint64_t dc_hash(const void *bytes, size_t size);

#endif
