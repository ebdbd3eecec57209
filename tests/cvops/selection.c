#include "selection.h"

#include <stdlib.h>

#include "base/random.h"

dc_tensor *test_map_shape(int rows, int columns) {
    dc_tensor *map = test_alloc(1, sizeof *map);
    map->spec = DC_SPEC(DC_F32, 1, rows, columns, 1);
    return map;
}

dc_anchor_grid test_anchors(const dc_anchor_options *options, int width, int height) {
    dc_pyramid maps = {.count = options->stride_count};
    for (int i = 0; i < maps.count; i++)
        maps.level[i] = test_map_shape(DC_CEIL_DIV(height, options->strides[i]),
                                       DC_CEIL_DIV(width, options->strides[i]));
    return dc_anchor_grid_of(options, maps);
}

dc_anchor_grid test_fpn_anchors(int levels, int width, int height) {
    dc_anchor_options options = {1, 3, levels, {8}, {0.5f, 1, 2}, {4, 8, 16, 32, 64}, 0};
    return test_anchors(&options, width, height);
}

float test_between(uint64_t seed, uint64_t index, float low, float high) {
    return (float)(low + (high - low) * dc_random_uniform(seed, index));
}

dc_box *test_crowded_boxes(int count, int objects, float jitter, uint64_t seed) {
    dc_box *boxes = test_alloc(count, sizeof *boxes);
    for (int i = 0; i < count; i++) {
        int at = i % objects * 4;
        float x = test_between(seed, at, 0, 600), y = test_between(seed, at + 1, 0, 400);
        float w = test_between(seed, at + 2, 20, 200), h = test_between(seed, at + 3, 20, 200);
        float shifts[4];
        for (int j = 0; j < 4; j++) shifts[j] = test_between(~seed, 4 * i + j, -jitter, jitter);
        boxes[i] = (dc_box){x + w * shifts[0], y + h * shifts[1], x + w * (1 + shifts[2]),
                            y + h * (1 + shifts[3])};
    }
    return boxes;
}

dc_boxes test_box_input(dc_tape *t, int images, int capacity, const dc_box *boxes,
                        const int *counts, const int *labels) {
    return (dc_boxes){
        .xyxy = test_input(t, DC_SPEC(DC_F32, images, capacity, 4), boxes),
        .count = test_input(t, DC_SPEC(DC_I32, images), counts),
        .label = labels ? test_input(t, DC_SPEC(DC_I32, images, capacity), labels) : NULL,
    };
}

dc_tensor *test_frame_input(dc_tape *t, int images, const dc_frame *frames) {
    return test_input(t, DC_FRAMES_SPEC(images), frames);
}

void test_entry_decode(test_entry *entry, const dc_box_coder *coder, dc_box from,
                       const float *deltas, const dc_frame *frame) {
    const double low[] = {from.x1, from.y1}, high[] = {from.x2, from.y2};
    const double limit[] = {frame->width, frame->height};
    for (int axis = 0; axis < 2; axis++) {
        double shift = (double)deltas[axis] * coder->stds[axis] + coder->means[axis];
        double growth = (double)deltas[2 + axis] * coder->stds[2 + axis] + coder->means[2 + axis];
        double side = high[axis] - low[axis], center = low[axis] + side * (0.5 + shift);
        side *= fmin(fmax(exp(growth), 1 / 62.5), 62.5);
        entry->box[axis] = fmin(fmax(center - side / 2, 0), limit[axis]);
        entry->box[2 + axis] = fmin(fmax(center + side / 2, 0), limit[axis]);
    }
}

bool test_entry_finish(test_entry *entry, const dc_frame *frame) {
    for (int j = 0; j < 4; j++)
        entry->box[j] *= j % 2 ? (double)frame->source_height / frame->height
                               : (double)frame->source_width / frame->width;
    return entry->box[2] > entry->box[0] && entry->box[3] > entry->box[1];
}

static int better_first(const void *left, const void *right) {
    const test_entry *a = left, *b = right;
    if (a->merit != b->merit) return a->merit > b->merit ? -1 : 1;
    return a->index - b->index;
}

void test_entries_sort(test_entry *entries, int count) {
    qsort(entries, count, sizeof *entries, better_first);
}

double test_iou(const double *a, const double *b) {
    double w = DC_MIN(a[2], b[2]) - DC_MAX(a[0], b[0]), h = DC_MIN(a[3], b[3]) - DC_MAX(a[1], b[1]);
    if (w <= 0 || h <= 0) return 0;
    return w * h / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - w * h);
}

static void expect_clear_order(const test_entry *better, const test_entry *worse, double margin) {
    double gap = better->merit - worse->merit;
    if (gap > 0 && gap < margin * better->merit) ck_abort_msg("a near tie: use another seed");
}

int test_entries_nms(test_entry *entries, int count, double threshold, int limit, double margin) {
    test_entries_sort(entries, count);
    int kept = 0;
    for (int i = 0; i < count && (limit <= 0 || kept <= limit); i++) {
        const test_entry *rival = NULL;
        for (int j = 0; j < kept && !rival; j++) {
            if (entries[j].group != entries[i].group) continue;
            double overlap = test_iou(entries[j].box, entries[i].box);
            if (fabs(overlap - threshold) < 5e-6) ck_abort_msg("a close IoU: use another seed");
            if (overlap > threshold) rival = &entries[j];
        }
        if (kept) expect_clear_order(rival ? rival : &entries[kept - 1], &entries[i], margin);
        if (!rival) entries[kept++] = entries[i];
    }
    return limit > 0 ? DC_MIN(kept, limit) : kept;
}

void test_entries_expect(dc_tape *t, dc_boxes boxes, int image, const test_entry *entries,
                         int count) {
    const float *xyxy = test_read(t, boxes.xyxy), *scores = test_read(t, boxes.score);
    const int *counts = test_read(t, boxes.count);
    const int *labels = boxes.label ? test_read(t, boxes.label) : NULL;
    ck_assert_int_eq(counts[image], count);
    int capacity = boxes.xyxy->spec.dim[1];
    for (int slot = 0; slot < capacity; slot++) {
        test_entry wanted = slot < count ? entries[slot] : (test_entry){0};
        int at = image * capacity + slot;
        bool right = fabs(scores[at] - wanted.score) <= 2e-6 * wanted.score &&
                     (!labels || labels[at] == wanted.group);
        for (int j = 0; j < 4; j++) right &= fabs(xyxy[4 * at + j] - wanted.box[j]) < 1e-3;
        if (!right)
            ck_abort_msg("image %d, slot %d: x1 is %g and the score %.9g; wanted %g and %.9g",
                         image, slot, xyxy[4 * at], scores[at], wanted.box[0], wanted.score);
    }
}
