#include "autograd/plan/memory_plan.h"

#include <stdlib.h>
#include <string.h>

#include "device/device.h"

static int larger_first(const void *left, const void *right) {
    const dc_block *a = *(dc_block *const *)left, *b = *(dc_block *const *)right;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return (a > b) - (a < b);
}

static size_t end_of(const dc_block *block) {
    return DC_ROUND_UP(block->offset + block->size, DC_ALIGNMENT);
}

/* `placed` is in order of address. */
static size_t lowest_gap(dc_block *const *placed, int count, const dc_block *block) {
    size_t offset = 0;
    for (int i = 0; i < count && placed[i]->offset < offset + block->size; i++)
        if (placed[i]->first <= block->last && block->first <= placed[i]->last)
            offset = DC_MAX(offset, end_of(placed[i]));
    return offset;
}

/* Largest first, each at the lowest address that is free for all its life. */
size_t dc_layout(dc_ctx *ctx, dc_block *blocks, int count) {
    dc_block **order = dc_alloc(ctx, count, sizeof(dc_block *));
    if (!order) return 0;
    for (int i = 0; i < count; i++) order[i] = &blocks[i];
    qsort(order, count, sizeof(dc_block *), larger_first);
    size_t size = 0;
    for (int i = 0; i < count; i++) { /* order[0..i) are placed, and sorted by address */
        dc_block *block = order[i];
        block->offset = lowest_gap(order, i, block);
        size = DC_MAX(size, end_of(block));
        int at = i;
        for (; at > 0 && order[at - 1]->offset > block->offset; at--) order[at] = order[at - 1];
        order[at] = block;
    }
    free(order);
    return size;
}

static bool conflict(const dc_accesses *left, const dc_accesses *right) {
    for (const dc_access *a = left->items; a < left->items + left->count; a++)
        for (const dc_access *b = right->items; b < right->items + right->count; b++)
            if ((a->writes || b->writes) && a->begin < b->end && b->begin < a->end) return true;
    return false;
}

dc_waits dc_find_waits(dc_ctx *ctx, const dc_accesses *steps, int count) {
    dc_waits waits = {dc_alloc(ctx, count + 1, sizeof(int)), NULL};
    size_t words = DC_CEIL_DIV(count, 64), capacity = 0;
    uint64_t *ancestors = dc_alloc(ctx, count * words, sizeof *ancestors); /* a bit set a step */
    int total = 0;
    for (int i = 0; waits.first && ancestors && i < count; i++) {
        uint64_t *mine = ancestors + i * words;
        for (int j = i - 1; j >= 0; j--) {
            if ((mine[j / 64] >> j % 64 & 1) || !conflict(&steps[i], &steps[j])) continue;
            if (!dc_grow(ctx, &waits.after, &capacity, total + 1, sizeof(int))) break;
            waits.after[total++] = j;
            for (size_t w = 0; w < words; w++) mine[w] |= ancestors[j * words + w];
            mine[j / 64] |= (uint64_t)1 << j % 64;
        }
        waits.first[i + 1] = total;
    }
    free(ancestors);
    return waits;
}
