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

static void insert(dc_block **placed, int count, dc_block *block) {
    int at = count;
    for (; at > 0 && placed[at - 1]->offset > block->offset; at--) placed[at] = placed[at - 1];
    placed[at] = block;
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
        insert(order, i, block);
    }
    free(order);
    return size;
}

static int rest_of(const dc_block *block, int steps) {
    const size_t byte_steps = (size_t)24 << 20;
    return (int)DC_MIN(byte_steps / block->size, (size_t)steps);
}

size_t dc_layout_with_rests(dc_ctx *ctx, dc_block *blocks, int count, int steps) {
    for (dc_block *block = blocks; block < blocks + count; block++) {
        block->first -= rest_of(block, steps);
        block->last += rest_of(block, steps);
    }
    return dc_layout(ctx, blocks, count);
}

/* Moves the block to where it can rest longest on one side. `others` is in order of address. */
static void move_to_rest(dc_block *const *others, int count, dc_block *block, int rest, bool before,
                         size_t size) {
    for (; rest > 0; rest /= 2) {
        dc_block rested = *block;
        rested.first -= before ? rest : 0;
        rested.last += before ? 0 : rest;
        rested.offset = lowest_gap(others, count, &rested);
        if (end_of(&rested) > size) continue;
        *block = rested;
        return;
    }
}

size_t dc_layout_tightly(dc_ctx *ctx, dc_block *blocks, int count, int steps) {
    size_t size = dc_layout(ctx, blocks, count);
    dc_block **placed = dc_alloc(ctx, count, sizeof(dc_block *));
    if (!placed) return 0;
    size += size / 64; /* or small blocks could not rest through the fullest step */
    for (int i = 0; i < count; i++) insert(placed, i, &blocks[i]);
    for (dc_block *block = blocks; block < blocks + count; block++) {
        int others = 0;
        for (int i = 0; i < count; i++)
            if (placed[i] != block) placed[others++] = placed[i];
        move_to_rest(placed, others, block, rest_of(block, steps), true, size);
        move_to_rest(placed, others, block, rest_of(block, steps), false, size);
        insert(placed, others, block);
    }
    free(placed);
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
