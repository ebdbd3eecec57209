#include "cvops/nms/nms.h"

#include <stdlib.h>

#include "autograd/core/op.h"
#include "cvops/nms/nms_kernels.h"
#include "cvops/nms/nms_onnx.h"

/* Below this many survivors a group, testing boxes against just those beats a table of all pairs.
 */
enum { TABLE_MIN_SURVIVORS = 200, TABLE_MAX_BYTES = 256 << 20 };

/* Of the parts of the scratch memory. */
typedef struct {
    size_t survivors, survivor_count, table;
} scratch_sizes;

static int most_survivors(const dc_launch *k) {
    return DC_MIN(k->in_spec[0].dim[2], DC_ATTRS_AS(dc_nms_rule, k).capacity);
}

static scratch_sizes scratch_sizes_of(const dc_launch *k) {
    size_t groups = dc_spec_count(k->in_spec[1]), boxes = k->in_spec[0].dim[2];
    size_t table = groups * DC_CEIL_DIV(boxes, 32) * boxes * sizeof(uint32_t);
    bool use_table = dc_is_gpu(k->device) && most_survivors(k) >= TABLE_MIN_SURVIVORS &&
                     table <= TABLE_MAX_BYTES;
    return (scratch_sizes){groups * most_survivors(k) * sizeof(dc_survivor), groups * sizeof(int),
                           use_table ? table : 0};
}

static size_t prepare(dc_launch *k) {
    scratch_sizes sizes = scratch_sizes_of(k);
    return sizes.survivors + sizes.table + sizes.survivor_count;
}

dc_nms_job dc_nms_job_of(const dc_launch *k) {
    scratch_sizes sizes = scratch_sizes_of(k);
    char *after_survivors = (char *)k->scratch + sizes.survivors;
    return (dc_nms_job){
        .images = k->in_spec[0].dim[0],
        .groups = k->in_spec[0].dim[1],
        .group_capacity = k->in_spec[0].dim[2],
        .most = most_survivors(k),
        .rule = DC_ATTRS_AS(dc_nms_rule, k),
        .ranked = k->in[0],
        .ranked_count = k->in[1],
        .xyxy = k->out[0],
        .count = k->out[1],
        .score = k->out[2],
        .label = k->out[3],
        .survivors = k->scratch,
        .table = sizes.table ? (uint32_t *)after_survivors : NULL,
        .survivor_count = (int *)(after_survivors + sizes.table),
    };
}

dc_boxes dc_nms(dc_tape *t, dc_tensor *ranked, dc_tensor *count, dc_nms_rule rule) {
    static const dc_op op = {
        .name = "nms", DC_KERNELS(dc_nms), .prepare = prepare, .onnx = dc_nms_onnx};
    int images = ranked->spec.dim[0], groups = ranked->spec.dim[1], boxes = ranked->spec.dim[2];
    dc_expect_spec(t, &op, ranked, DC_RANKED_SPEC(images, groups, boxes));
    dc_expect_spec(t, &op, count, DC_SPEC(DC_I32, images, groups));
    dc_expect(t, &op, boxes <= DC_NMS_MAX_GROUP, "a group holds at most %d boxes, not %d",
              DC_NMS_MAX_GROUP, boxes);
    dc_expect(t, &op, rule.capacity <= groups * boxes, "the capacity is more than there are boxes");
    dc_expect(t, &op, rule.threshold >= 0, "the threshold must be 0 or more, not %g",
              rule.threshold);

    dc_spec scores = DC_SPEC(DC_F32, images, rule.capacity);
    dc_specs out = DC_OUTPUTS(DC_SPEC(DC_F32, images, rule.capacity, 4), DC_SPEC(DC_I32, images),
                              scores, dc_spec_as(scores, DC_I32));
    if (!rule.label) out.count--;
    const dc_node *node = dc_record_many(t, &op, out, DC_INPUTS(ranked, count), DC_ATTRS(rule));
    return (dc_boxes){.xyxy = node->out[0],
                      .count = node->out[1],
                      .score = node->out[2],
                      .label = rule.label ? node->out[3] : NULL};
}

static bool is_removed(dc_box box, const dc_ranked_box *ranked, const dc_survivor *survivors,
                       int count, float threshold) {
    for (int i = 0; i < count; i++) {
        dc_box better = ranked[survivors[i].rank].box;
        if (dc_box_touches(better, box) && dc_box_iou_exceeds(better, box, threshold)) return true;
    }
    return false;
}

static void sweep(const dc_nms_job *job, int group) {
    const dc_ranked_box *ranked = job->ranked + group * job->group_capacity;
    dc_survivor *survivors = job->survivors + group * job->most;
    int kept = 0;
    for (int i = 0; i < job->ranked_count[group] && kept < job->most; i++)
        if (ranked[i].key != DC_NO_KEY &&
            !is_removed(ranked[i].box, ranked, survivors, kept, job->rule.threshold))
            survivors[kept++] = (dc_survivor){ranked[i].key, group % job->groups, i};
    job->survivor_count[group] = kept;
}

static void merge(const dc_nms_job *job, int image) {
    dc_survivor *all = job->survivors + image * job->groups * job->most;
    int total = 0;
    for (int group = 0; group < job->groups; group++) {
        int count = job->survivor_count[image * job->groups + group];
        memmove(all + total, all + group * job->most, count * sizeof *all);
        total += count;
    }
    qsort(all, total, sizeof *all, dc_key_compare);
    for (int slot = 0; slot < job->rule.capacity; slot++)
        dc_nms_write(job, image, slot, slot < total ? &all[slot] : NULL);
    job->count[image] = DC_MIN(total, job->rule.capacity);
}

void dc_nms_cpu(const dc_launch *k) {
    dc_nms_job job = dc_nms_job_of(k);
#pragma omp parallel for schedule(dynamic)
    for (int group = 0; group < job.images * job.groups; group++) sweep(&job, group);
    for (int image = 0; image < job.images; image++) merge(&job, image);
}
