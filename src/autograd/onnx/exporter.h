/* Turning a tape into an ONNX graph. Asking for a tensor emits the node that made it, whose emitter
 * asks for its inputs in turn, so the graph holds only what the results need. An ONNX node's
 * origin is the dc_node that emitted it.
 *
 * A detector's graph has one of two forms.
 *
 * Where it takes an image of any size, the tape is of one image, of the largest size that the
 * transform gives. So its capacities hold for every image, and a map of one cell has one cell
 * always. No other size on the tape may be relied on: emitters take those from Shape operators.
 * In a static graph every size is the tape's, and those operators become constants.
 *
 * In the graph, a map is [N,C,H,W]. Boxes and what goes with them are rows, image after image:
 * [R,4] for a tape's [N,capacity,4]. In a static graph R is N * capacity, and the boxes' count
 * stands as bool [R,1], which is true of those in use. Otherwise there are just the boxes in use,
 * which may be none, and their count has no value. */
#ifndef DC_AUTOGRAD_ONNX_EXPORTER_H
#define DC_AUTOGRAD_ONNX_EXPORTER_H

#include "autograd/core/op.h"
#include "io/onnx/formula.h"

/* What stands for a tensor in the graph. */
typedef struct {
    const char *name;
    bool plain;        /* it has the axes that it has on the tape, even if those are a map's */
    bool flat;         /* a map, held as [N,C*H*W] */
    int channels;      /* of a map whose padding is left out; otherwise 0 */
    const void *parts; /* where a tensor packs several values: its emitter's struct of them */
} dc_exported;

/* The graph's input, and its dc_frame: each size is int64 [2], the height and then the width. */
typedef struct {
    const char *pixels; /* u8 [H,W,3]; in a static graph f32 [N,3,H,W], which needs no resizing */
    const char *source_size, *size, *padded_size;
    int count; /* N */
} dc_exported_image;

enum { DC_MAX_PROBES = 3 };

struct dc_exporter {
    dc_onnx_graph *graph;
    const dc_tape *tape;
    /* The same model on images of other sizes, or NULL where the tape's sizes are fixed. */
    const dc_tape *probes[DC_MAX_PROBES];
    dc_exported_image image;
    const dc_node **producers; /* by tensor id, as `values` is */
    dc_exported *values;
    /* See dc_export_work_out. Both may be NULL. */
    dc_tape *twin;
    bool *is_worked_out; /* by tensor id */
};

static inline bool dc_export_is_static(const dc_exporter *e) {
    return !e->probes[0];
}

/* It lasts as long as the graph does. Use it only if the context has no error. */
dc_exporter dc_exporter_new(dc_onnx_graph *graph, const dc_tape *t, dc_exported_image image);

/* For a static graph: computes now whatever does not depend on `input`, an op's result, such as a
 * table of positions, which then enters the graph as a constant. `twin` has recorded the same as
 * the exporter's tape, and becomes the plan's. The caller frees that after the last emitter has
 * run. */
dc_plan *dc_export_work_out(dc_exporter *e, dc_tape *twin, const dc_tensor *input);

/* After an error, the name is "" and there are no parts. */
dc_exported dc_export_value(dc_exporter *e, const dc_tensor *x);
/* The same, but an f32 leaf that is not yet in the graph enters it in this form. */
dc_exported dc_export_in_form(dc_exporter *e, const dc_tensor *x, dc_exported form);
/* A map as [N,C,H,W], and as [N,C*H*W]. */
const char *dc_export_map(dc_exporter *e, const dc_tensor *x);
const char *dc_export_rows(dc_exporter *e, const dc_tensor *x);
/* With the axes that x has on the tape, padding included. Every float type is f32 in the graph, and
 * i32 is int64. The general ops take and give this form. */
const char *dc_export_plain(dc_exporter *e, const dc_tensor *x);
/* The size of one of x's axes, int64 [1], and of all of them, int64 [rank]. x itself is not
 * emitted, so it may be the emitter's output. An emitter takes sizes from here, not from specs. */
const char *dc_export_size(dc_exporter *e, const dc_tensor *x, int axis);
const char *dc_export_shape(dc_exporter *e, const dc_tensor *x);
/* Likewise for an int among the node's attributes, which a model may have worked out from sizes. */
const char *dc_export_attribute(dc_exporter *e, const dc_node *node, const int *attribute);
/* For what enters the graph as a constant: they fail if it differs for images of other sizes. */
void dc_export_expect_fixed(dc_exporter *e, const dc_node *node, const void *attribute,
                            size_t size);
void dc_export_expect_fixed_leaf(dc_exporter *e, const dc_tensor *x);

/* For emitters: says what stands for an output. Those that nothing reads need no value. */
void dc_export_set(dc_exporter *e, const dc_tensor *y, dc_exported value);
void dc_export_set_plain(dc_exporter *e, const dc_tensor *y, const char *name);

#endif
