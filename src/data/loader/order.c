#include "data/loader/order.h"

#include <limits.h>
#include <stdlib.h>

#include "base/random.h"

enum { STREAM_TALL, STREAM_WIDE, STREAM_BATCHES };

static void shuffle(int *items, int count, uint64_t key) {
    for (int i = count - 1; i > 0; i--) {
        int j = (int)(dc_random_key(key, (uint64_t)i) % (uint64_t)(i + 1)), item = items[i];
        items[i] = items[j];
        items[j] = item;
    }
}

typedef struct {
    double aspect;
    int place, index;
} shaped_image;

static int taller_first(const void *left, const void *right) {
    const shaped_image *a = left, *b = right;
    if (a->aspect != b->aspect) return a->aspect < b->aspect ? -1 : 1;
    return a->place - b->place;
}

static void sort_by_shape(dc_ctx *ctx, int *indices, int count, const dc_dataset *set) {
    shaped_image *images = dc_alloc(ctx, count, sizeof *images);
    if (!images) return;
    for (int i = 0; i < count; i++) {
        const dc_dataset_image *image = &set->images[indices[i]];
        images[i] = (shaped_image){(double)image->width / DC_MAX(image->height, 1), i, indices[i]};
    }
    qsort(images, count, sizeof *images, taller_first);
    for (int i = 0; i < count; i++) indices[i] = images[i].index;
    free(images);
}

int *dc_order_by_shape(dc_ctx *ctx, const dc_dataset *set) {
    int *indices = dc_alloc(ctx, set->image_count, sizeof *indices);
    if (!indices) return NULL;
    for (int i = 0; i < set->image_count; i++) indices[i] = i;
    sort_by_shape(ctx, indices, set->image_count, set);
    return indices;
}

/* Writes one group, shuffled and then repeated up to a multiple of `step`. Returns its length. */
static int fill_group(int *group, const dc_dataset *set, const dc_selection *selection, bool wide,
                      int step, uint64_t key) {
    int count = 0;
    for (int i = 0; i < selection->count; i++) {
        const dc_dataset_image *image = &set->images[selection->indices[i]];
        if ((image->width > image->height) == wide) group[count++] = selection->indices[i];
    }
    shuffle(group, count, dc_random_key(key, wide ? STREAM_WIDE : STREAM_TALL));
    int length = DC_ROUND_UP(count, step);
    for (int i = count; i < length; i++) group[i] = group[i - count];
    return length;
}

/* The groups stay apart, since the taller one comes first and fills its last batch. */
static void sort_runs(dc_ctx *ctx, int *images, int count, const dc_dataset *set,
                      const dc_order_options *options) {
    int run = (int)DC_MIN((int64_t)options->sorted_batches * options->batch_size, count);
    for (int first = 0; options->sorted_batches > 1 && first < count; first += run)
        sort_by_shape(ctx, images + first, DC_MIN(run, count - first), set);
}

/* The shuffled batches are cut into equal shares, and a rank's step takes one from each of its. */
static void take_shares(dc_order *out, const int *images, const int *batches, int batch,
                        int first_share, int shares) {
    int *positions = out->indices + out->count, share_size = out->count / shares;
    for (int i = 0; i < out->count; i++) {
        int step = i / batch / shares, share = first_share + i / batch % shares;
        positions[i] = share * share_size + step * batch + i % batch;
        out->indices[i] = images[batches[positions[i] / batch] * batch + i % batch];
    }
    out->positions = positions;
}

dc_status dc_order_make(dc_ctx *ctx, dc_order *out, const dc_dataset *set,
                        const dc_selection *selection, const dc_order_options *options) {
    *out = (dc_order){0};
    int batch = options->batch_size, ranks = options->rank_count;
    int shares = DC_MAX(options->accumulation, 1);
    if (batch < 1 || options->rank < 0 || options->rank >= ranks ||
        batch > (INT_MAX - selection->count) / 4 / ranks / shares)
        return dc_fail(ctx, DC_ERR_USAGE, "cannot order batches of %d for rank %d of %d", batch,
                       options->rank, ranks);
    int step = batch * ranks * shares, room = selection->count + 2 * step;
    int *images = dc_alloc(ctx, room, sizeof(int)), *batches = dc_alloc(ctx, room, sizeof(int));
    if (dc_ok(ctx)) out->indices = dc_alloc(ctx, room / ranks, 2 * sizeof(int));
    if (images && batches && out->indices) {
        uint64_t key = dc_random_key(dc_random_key(options->seed, DC_RANDOM_ORDER), options->epoch);
        int total = fill_group(images, set, selection, false, step, key);
        total += fill_group(images + total, set, selection, true, step, key);
        sort_runs(ctx, images, total, set, options);
        for (int i = 0; i < total / batch; i++) batches[i] = i;
        shuffle(batches, total / batch, dc_random_key(key, STREAM_BATCHES));
        out->count = total / ranks;
        take_shares(out, images, batches, batch, options->rank * shares, shares);
    }
    free(images);
    free(batches);
    return dc_ctx_status(ctx);
}
