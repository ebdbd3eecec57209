#include "eval/metrics.h"

#include <stdlib.h>

#include "data/dataset/dataset.h"
#include "eval/results.h"

double dc_mask_overlaps_take(dc_mask_overlaps *m, const dc_result *result) {
    m->result = result;
    if (dc_result_has_mask(result))
        dc_result_mask(m->ctx, m->results, result, &m->found);
    else
        dc_fail(m->ctx, DC_ERR_USAGE, "a detection has no mask to score");
    return m->results->sized_by_masks ? (double)dc_mask_area(&m->found) : result->w * result->h;
}

double dc_mask_overlap(dc_mask_overlaps *m, int object) {
    if (!m->objects && dc_ok(m->ctx))
        m->objects = dc_alloc(m->ctx, m->set->object_count, sizeof *m->objects);
    if (!m->objects || !dc_ok(m->ctx)) return 0;
    const dc_object *o = &m->set->objects[object];
    dc_mask *truth = &m->objects[object];
    if (!truth->width) dc_object_mask(m->ctx, m->set, &m->set->images[m->result->image], o, truth);
    int64_t shared = dc_mask_shared_area(&m->found, truth);
    if (!shared) return 0;
    int64_t own = dc_mask_area(&m->found);
    return (double)shared / (double)(o->crowd ? own : own + dc_mask_area(truth) - shared);
}

void dc_mask_overlaps_release(dc_mask_overlaps *m) {
    for (int i = 0; m->objects && i < m->set->object_count; i++) dc_mask_release(&m->objects[i]);
    free(m->objects);
    m->objects = NULL;
    dc_mask_release(&m->found);
}
