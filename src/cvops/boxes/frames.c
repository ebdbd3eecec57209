#include "cvops/boxes/frames.h"

#include "cvops/boxes/boxes_onnx.h"
#include "cvops/boxes/frames_kernels.h"

DC_DEFINE_EACH(dc_cells_inside, dc_cells_attrs);
DC_DEFINE_EACH(dc_frame_sides, bool);
DC_DEFINE_EACH(dc_take_detections, dc_take_attrs);

static void cells_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const char *inside[2];
    for (int axis = 0; axis < 2; axis++) {
        const char *cells = dc_onnx(g, "Squeeze(%s)", dc_export_size(e, node->out[0], 1 + axis));
        const char *step =
            dc_onnx(g, "f32(Gather(%s, %d)) / f32(%s)", e->image.padded_size, axis, cells);
        inside[axis] = dc_onnx(g, "i64(Less(f32(Range(0, %s, 1)) * %s, f32(Gather(%s, %d))))",
                               cells, step, e->image.size, axis);
    }
    dc_export_set_plain(e, node->out[0],
                        dc_onnx(g, "Reshape(%s, [1, -1, 1]) * %s", inside[0], inside[1]));
}

static const dc_op cells_op = {
    .name = "cells_inside", DC_KERNELS(dc_cells_inside), .onnx = cells_onnx};

bool dc_looks_inside_frames(const dc_tape *t) {
    const dc_node *node;
    for (int i = 0; (node = dc_tape_node(t, i)); i++)
        if (node->op == &cells_op) return true;
    return false;
}

dc_tensor *dc_cells_inside(dc_tape *t, dc_tensor *frames, const dc_tensor *images,
                           const dc_tensor *map) {
    const int *pixels = images->spec.dim, *cells = map->spec.dim;
    if (!dc_expect_spec(t, &cells_op, frames, DC_FRAMES_SPEC(cells[0]))) return dc_placeholder(t);
    dc_cells_attrs a = {cells[1], cells[2], (float)pixels[1] / (float)cells[1],
                        (float)pixels[2] / (float)cells[2]};
    return dc_record(t, &cells_op, DC_SPEC(DC_I32, cells[0], a.rows, a.columns), DC_INPUTS(frames),
                     DC_ATTRS(a));
}

static void sides_onnx(dc_exporter *e, const dc_node *node) {
    const char *size = DC_ATTRS_AS(bool, node) ? e->image.source_size : e->image.size;
    dc_export_set_plain(
        e, node->out[0],
        dc_onnx(e->graph, "Reshape(f32(Gather(%s, [1, 0, 1, 0])), [1, 1, 4])", size));
}

static dc_tensor *sides_of(dc_tape *t, dc_tensor *frames, bool of_source) {
    static const dc_op op = {.name = "frame_sides", DC_KERNELS(dc_frame_sides), .onnx = sides_onnx};
    const int images = frames->spec.dim[0];
    dc_expect_spec(t, &op, frames, DC_FRAMES_SPEC(images));
    return dc_record(t, &op, DC_SPEC(DC_F32, images, 1, 4), DC_INPUTS(frames), DC_ATTRS(of_source));
}

dc_boxes dc_boxes_as_fractions(dc_tape *t, dc_boxes boxes, dc_tensor *frames) {
    boxes.xyxy = dc_div(t, boxes.xyxy, sides_of(t, frames, false));
    return boxes;
}

dc_tensor *dc_box_corners(dc_tape *t, dc_tensor *centred) {
    dc_tensor *centre = dc_slice(t, centred, -1, 0, 2, 1);
    dc_tensor *half = dc_mul(t, dc_slice(t, centred, -1, 2, 4, 1), dc_constant(t, 0.5));
    dc_tensor *low = dc_sub(t, centre, half), *high = dc_add(t, centre, half);
    return dc_concat(t, DC_TENSORS(low, high), -1);
}

static void take_onnx(dc_exporter *e, const dc_node *node) {
    dc_onnx_graph *g = e->graph;
    const char *index = dc_export_plain(e, node->in[1]);
    dc_exported_places p = {.scores = dc_export_plain(e, node->in[0])};
    p.used = dc_onnx(g, "GreaterOrEqual(%s, 0.0)", p.scores);
    p.boxes = dc_onnx_pick(g, dc_export_plain(e, node->in[2]), index);
    p.labels = dc_onnx(g, "GatherElements<axis=1>(%s, %s)", dc_export_plain(e, node->in[3]), index);
    dc_export_places(
        e, (dc_boxes){.score = node->out[0], .xyxy = node->out[1], .label = node->out[2]}, p);
}

dc_boxes dc_best_detections(dc_tape *t, dc_boxes candidates, dc_tensor *frames, float score_thr,
                            int most) {
    static const dc_op op = {
        .name = "take_detections", DC_KERNELS(dc_take_detections), .onnx = take_onnx};
    const int images = frames->spec.dim[0], count = candidates.xyxy->spec.dim[1];
    dc_expect_spec(t, &op, candidates.xyxy, DC_SPEC(DC_F32, images, count, 4));
    dc_expect_spec(t, &op, candidates.score, DC_SPEC(DC_F32, images, count));
    dc_expect_spec(t, &op, candidates.label, DC_SPEC(DC_I32, images, count));
    const dc_take_attrs a = {count, most > 0 ? DC_MIN(most, count) : count};

    dc_tensor *sides = sides_of(t, frames, true);
    dc_tensor *xyxy = dc_mul(t, dc_clip(t, candidates.xyxy, 0, 1), sides);
    dc_tensor *low = dc_slice(t, xyxy, 2, 0, 2, 1), *high = dc_slice(t, xyxy, 2, 2, 4, 1);
    dc_tensor *has_area = dc_amin(t, dc_gt(t, high, low), 2, false);
    dc_tensor *passes = dc_gt(t, candidates.score, dc_constant(t, score_thr));
    passes = dc_logical_and(t, passes, has_area);
    dc_tensor *index, *best = dc_where(t, passes, candidates.score, dc_constant(t, -1));
    best = dc_topk(t, best, a.capacity, 1, true, &index);

    dc_specs out = DC_OUTPUTS(best->spec, DC_SPEC(DC_F32, images, a.capacity, 4), index->spec);
    const dc_node *node =
        dc_record_many(t, &op, out, DC_INPUTS(best, index, xyxy, candidates.label), DC_ATTRS(a));
    return (dc_boxes){.xyxy = node->out[1],
                      .count = dc_sum(t, dc_ge(t, best, dc_constant(t, 0)), 1, false),
                      .label = node->out[2],
                      .score = node->out[0]};
}
