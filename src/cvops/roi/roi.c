#include "cvops/roi/roi.h"

#include "autograd/onnx/exporter.h"
#include "cvops/pyramid.h"
#include "cvops/roi/roi_kernels.h"

static void expect_options(dc_tape *t, const dc_op *op, const dc_roi_options *o) {
    dc_expect(t, op,
              DC_MIN(o->height, o->width) >= 1 && DC_MAX(o->height, o->width) <= DC_MAX_ROI_SIZE,
              "each side of the output must be from 1 to %d, not %d by %d", DC_MAX_ROI_SIZE,
              o->height, o->width);
    dc_expect(t, op, o->sampling_ratio >= 0 && o->sampling_ratio <= DC_MAX_SAMPLING_RATIO,
              "sampling_ratio must be from 0 to %d, not %d", DC_MAX_SAMPLING_RATIO,
              o->sampling_ratio);
    dc_expect(t, op, o->finest_scale > 0, "finest_scale must be positive, not %g", o->finest_scale);
    for (int level = 0; level < o->levels; level++)
        dc_expect(t, op, o->stride[level] > 0, "a stride must be positive, not %d",
                  o->stride[level]);
}

/* ONNX's operators trace their own footprints, so the boxes stand for those. */
static void trace_onnx(dc_exporter *e, const dc_node *node) {
    dc_export_set(e, node->out[0], dc_export_value(e, node->in[0]));
}

/* Records the footprints, and then `op`. */
static dc_tensor *record(dc_tape *t, const dc_op *op, bool aligned, dc_pyramid maps, dc_boxes rois,
                         const dc_roi_options *options) {
    static const dc_op trace_op = {
        .name = "roi_trace", DC_KERNELS(dc_roi_trace), .onnx = trace_onnx};
    dc_roi_attrs a = {.options = *options, .slots = rois.xyxy->spec.dim[1], .aligned = aligned};
    if (!dc_expect_pyramid(t, op, maps, options->levels, &a.maps)) return dc_placeholder(t);
    for (int level = 0; level < options->levels; level++) {
        a.most_rows = DC_MAX(a.most_rows, a.maps.rows[level]);
        a.most_columns = DC_MAX(a.most_columns, a.maps.columns[level]);
    }
    expect_options(t, op, options);
    dc_expect(t, op, DC_MAX(a.maps.first_row[options->levels], a.most_columns) <= UINT16_MAX,
              "the maps may have up to %d columns, and as many rows in all", UINT16_MAX);
    dc_expect_spec(t, op, rois.xyxy, DC_SPEC(DC_F32, a.maps.images, a.slots, 4));
    if (!dc_expect_spec(t, op, rois.count, DC_SPEC(DC_I32, a.maps.images)))
        return dc_placeholder(t);

    int count = a.maps.images * a.slots;
    dc_tensor *footprints =
        dc_record(t, &trace_op, DC_SPEC(DC_I32, count, dc_roi_footprint_words(&a)),
                  DC_INPUTS(rois.xyxy, rois.count), DC_ATTRS(a));
    dc_spec y =
        DC_SPEC(maps.level[0]->spec.dtype, count, options->height, options->width, a.maps.channels);
    dc_specs out = aligned ? DC_OUTPUTS(y) : DC_OUTPUTS(y, dc_spec_as(y, DC_I32));
    dc_tensors in = dc_pyramid_inputs(maps, options->levels, DC_INPUTS(footprints));
    return dc_record_many(t, op, out, in, DC_ATTRS(a))->out[0];
}

static void backward(dc_tape *t, const dc_node *node, dc_tensor *dy) {
    static const dc_op align_op = {
        .name = "roi_align_grad", DC_KERNELS(dc_roi_align_grad), .carries = DC_MAX_LEVELS};
    static const dc_op pool_op = {
        .name = "roi_pool_grad", DC_KERNELS(dc_roi_pool_grad), .carries = DC_MAX_LEVELS};
    const dc_roi_attrs *a = node->attrs;
    dc_tensors others = DC_INPUTS(node->in[DC_ROI_IN_FOOTPRINTS], dy, node->out[1]);
    dc_record_pyramid_grad(t, a->aligned ? &align_op : &pool_op, node, false, others, DC_ATTRS(*a));
}

/* int64 [K]: dc_roi_level, as the number of octaves that a box has reached. */
static const char *levels_of(dc_onnx_graph *g, const dc_roi_options *o, const char *boxes) {
    const char *area = dc_onnx(
        g, "ReduceProd<axes=[1], keepdims=0>(Slice(%s, [2], [4], [1]) - Slice(%s, [0], [2], [1]))",
        boxes, boxes);
    const char *scale = dc_onnx(g, "Sqrt(%s) / %a + %a", area, o->finest_scale, 1e-6f);
    const char *level = dc_onnx(g, "i64(GreaterOrEqual(%s, 2.0))", scale);
    for (int i = 2; i < o->levels; i++)
        level = dc_onnx(g, "%s + i64(GreaterOrEqual(%s, %d.0))", level, scale, 1 << i);
    return level;
}

/* [K,C,height,width] from one level. */
static const char *extract(dc_exporter *e, const dc_node *node, int level, const char *boxes) {
    dc_onnx_graph *g = e->graph;
    const dc_roi_attrs *a = node->attrs;
    const dc_roi_options *o = &a->options;
    const char *map = dc_export_map(e, node->in[level]);
    const char *images = dc_export_is_static(e) ? dc_onnx(g, "Range(0, %d, 1) / %d",
                                                          a->maps.images * a->slots, a->slots)
                                                : dc_onnx(g, "Expand(0, Shape<end=1>(%s))", boxes);
    boxes = dc_onnx(g, "%s / %d.0", boxes, o->stride[level]);
    if (!a->aligned)
        return dc_onnx(
            g, "MaxRoiPool<pooled_shape=[%d, %d]>(%s, Concat<axis=1>(Unsqueeze(f32(%s), [1]), %s))",
            o->height, o->width, map, images, boxes);
    return dc_onnx(g,
                   "RoiAlign<output_height=%d, output_width=%d, sampling_ratio=%d, mode=avg, "
                   "coordinate_transformation_mode=half_pixel>(%s, %s, %s)",
                   o->height, o->width, o->sampling_ratio, map, boxes, images);
}

/* ONNX's operators take one map, so the boxes are dealt out to their levels, and the features are
 * then put back in the boxes' order. */
static const char *extract_by_level(dc_exporter *e, const dc_node *node, const char *boxes) {
    dc_onnx_graph *g = e->graph;
    const dc_roi_options *o = &DC_ATTRS_AS(dc_roi_attrs, node).options;
    const char *levels = levels_of(g, o, boxes), *members[DC_MAX_LEVELS], *features[DC_MAX_LEVELS];
    for (int i = 0; i < o->levels; i++) {
        members[i] = dc_onnx(g, "Squeeze(NonZero(Equal(%s, %d)), [0])", levels, i);
        features[i] = extract(e, node, i, dc_onnx(g, "Gather(%s, %s)", boxes, members[i]));
    }
    const char *sorted =
        dc_onnx(g, "TopK:2<largest=0>(%s, Shape(%s))", dc_onnx_join(g, members, o->levels), levels);
    return dc_onnx(g, "Gather(%s, %s.1)", dc_onnx_join(g, features, o->levels), sorted);
}

/* With fixed shapes, every level pools every box. Another level's box is made one pixel, which
 * takes the fewest samples. */
static const char *extract_from_all(dc_exporter *e, const dc_node *node, const char *boxes) {
    dc_onnx_graph *g = e->graph;
    const dc_roi_options *o = &DC_ATTRS_AS(dc_roi_attrs, node).options;
    const char *levels = dc_onnx(g, "Unsqueeze(%s, [1])", levels_of(g, o, boxes)), *y = NULL;
    for (int i = 0; i < o->levels; i++) {
        const char *own = dc_onnx(g, "Equal(%s, %d)", levels, i);
        const char *x =
            extract(e, node, i, dc_onnx(g, "Where(%s, %s, [0.0, 0.0, 1.0, 1.0])", own, boxes));
        y = y ? dc_onnx(g, "Where(Unsqueeze(%s, [2, 3]), %s, %s)", own, x, y) : x;
    }
    return y;
}

static void onnx(dc_exporter *e, const dc_node *node) {
    const char *boxes = dc_export_value(e, node->in[DC_ROI_IN_FOOTPRINTS]).name;
    bool one_level = DC_ATTRS_AS(dc_roi_attrs, node).options.levels == 1;
    const char *y = one_level                ? extract(e, node, 0, boxes)
                    : dc_export_is_static(e) ? extract_from_all(e, node, boxes)
                                             : extract_by_level(e, node, boxes);
    dc_export_set(e, node->out[0], (dc_exported){.name = y});
}

dc_tensor *dc_roi_align(dc_tape *t, dc_pyramid maps, dc_boxes rois, const dc_roi_options *options) {
    static const dc_op op = {.name = "roi_align",
                             DC_KERNELS(dc_roi_align),
                             .backward = backward,
                             .onnx = onnx,
                             .lower = dc_roi_align_lower,
                             .lower_stage = DC_LOWER_FIRST};
    return record(t, &op, true, maps, rois, options);
}

dc_tensor *dc_roi_pool(dc_tape *t, dc_pyramid maps, dc_boxes rois, const dc_roi_options *options) {
    static const dc_op op = {
        .name = "roi_pool", DC_KERNELS(dc_roi_pool), .backward = backward, .onnx = onnx};
    return record(t, &op, false, maps, rois, options);
}
