/* The sizes of axes in a graph whose image may have any size. A tape knows them only as numbers. So we
 * compare it with its probes, and take a size that changes from earlier tensors that change alike. */
#include "autograd/onnx/exporter.h"

/* On the tape, and then on each probe. */
typedef struct {
    int64_t size[1 + DC_MAX_PROBES];
} trace;

typedef struct {
    const dc_tensor *x;
    int axis;
    trace trace;
} axis_of;

static trace trace_of(const dc_exporter *e, const dc_tensor *x, int axis) {
    trace found = {{x->spec.dim[axis]}};
    for (int i = 0; i < DC_MAX_PROBES; i++) {
        const dc_tensor *twin = e->probes[i] ? dc_tape_tensor(e->probes[i], x->id) : x;
        found.size[1 + i] = twin && twin->spec.rank == x->spec.rank ? twin->spec.dim[axis] : 0;
    }
    return found;
}

static bool is_proportional(trace a, trace b) {
    bool same = true;
    for (int i = 1; i <= DC_MAX_PROBES; i++)
        same &= a.size[i] && (double)a.size[i] * (double)b.size[0] == (double)b.size[i] * (double)a.size[0];
    return same;
}

static trace product(trace a, trace b) {
    for (int i = 0; i <= DC_MAX_PROBES; i++) a.size[i] *= b.size[i];
    return a;
}

static const trace one = {{1, 1, 1, 1}};

/* The first axis with each trace that changes, among the tensors that can be emitted for x. */
static int list_axes(const dc_exporter *e, const dc_tensor *x, axis_of *axes, int most) {
    int count = 0;
    for (int id = 0; id < x->id + (e->values[x->id].name != NULL); id++) {
        const dc_tensor *earlier = dc_tape_tensor(e->tape, id);
        for (int axis = 0; axis < earlier->spec.rank && count < most; axis++) {
            axes[count] = (axis_of){earlier, axis, trace_of(e, earlier, axis)};
            bool is_new = !is_proportional(axes[count].trace, one);
            for (int i = 0; i < count; i++)
                is_new &= memcmp(&axes[i].trace, &axes[count].trace, sizeof(trace)) != 0;
            count += is_new;
        }
    }
    return count;
}

static const char *measure(dc_exporter *e, const axis_of *a) {
    dc_exported value = dc_export_value(e, a->x);
    int axis = value.plain || a->x->spec.rank != 4 ? a->axis : (int[]){0, 2, 3, 1}[a->axis];
    return dc_onnx(e->graph, "Shape<start=%d, end=%d>(%s)", axis, axis + 1, value.name);
}

/* A multiple or a fraction of the product of two axes, or of the first alone. NULL if it is neither. */
static const char *express(dc_exporter *e, trace wanted, const axis_of *a, const axis_of *b) {
    trace have = b ? product(a->trace, b->trace) : a->trace;
    if (!is_proportional(wanted, have)) return NULL;
    const char *size = b ? dc_onnx(e->graph, "%s * %s", measure(e, a), measure(e, b)) : measure(e, a);
    if (wanted.size[0] == have.size[0]) return size;
    return dc_onnx(e->graph, "%s * %lld / %lld", size, (long long)wanted.size[0], (long long)have.size[0]);
}

const char *dc_export_size(dc_exporter *e, const dc_tensor *x, int axis) {
    enum { MOST_AXES = 128 };
    const trace wanted = trace_of(e, x, axis);
    if (is_proportional(wanted, one)) return dc_onnx(e->graph, "[%d]", x->spec.dim[axis]);
    axis_of axes[MOST_AXES];
    const axis_of *end = axes + list_axes(e, x, axes, MOST_AXES);
    const char *size = NULL;
    for (const axis_of *a = axes; a < end; a++)
        if (memcmp(&a->trace, &wanted, sizeof wanted) == 0) return measure(e, a);
    for (const axis_of *a = end; a-- > axes && !size;) size = express(e, wanted, a, NULL);
    for (const axis_of *a = end; a-- > axes && !size;)
        for (const axis_of *b = a + 1; b-- > axes && !size;) size = express(e, wanted, a, b);
    if (!size)
        dc_fail(e->graph->ctx, DC_ERR_CONFIG,
                "axis %d of the model's tensor %s follows the image's size in a way that has no ONNX "
                "form; export its weights instead",
                axis, dc_spec_format(x->spec).text);
    return size ? size : "";
}

const char *dc_export_shape(dc_exporter *e, const dc_tensor *x) {
    const char *sizes[DC_MAX_RANK];
    for (int i = 0; i < x->spec.rank; i++) sizes[i] = dc_export_size(e, x, i);
    return dc_onnx_join(e->graph, sizes, x->spec.rank);
}
