/* The sizes of axes in a graph whose image may have any size. A tape knows them only as numbers. So
 * we compare it with its probes, and take a size that changes from earlier tensors that change
 * alike. */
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

/* The node in a probe's place; NULL if the probe has recorded other ops by then. */
static const dc_node *twin_of(const dc_exporter *e, const dc_node *node, int probe) {
    if (!e->probes[probe]) return node;
    for (int i = 0;; i++) {
        const dc_node *own = dc_tape_node(e->tape, i), *twin = dc_tape_node(e->probes[probe], i);
        if (!twin || twin->op != own->op) return NULL;
        if (own == node) return twin;
    }
}

/* A size of 0 stands for a probe that has no such tensor. */
static trace trace_of(const dc_exporter *e, const dc_tensor *x, int axis) {
    trace found = {{x->spec.dim[axis]}};
    for (int i = 0; i < DC_MAX_PROBES; i++) {
        const dc_tensor *twin = e->probes[i] ? dc_tape_tensor(e->probes[i], x->id) : x;
        found.size[1 + i] = twin && twin->spec.rank == x->spec.rank ? twin->spec.dim[axis] : 0;
    }
    return found;
}

static const char *refuse(dc_exporter *e, const dc_tensor *x) {
    const dc_node *producer = e->producers[x->id];
    dc_fail(e->graph->ctx, DC_ERR_CONFIG,
            "the model's tensor %s, from \"%s\", follows the image's size in a way that has no "
            "ONNX form; "
            "export its weights instead",
            dc_spec_format(x->spec).text, producer ? producer->op->name : "input");
    return "";
}

static bool is_proportional(trace a, trace b) {
    bool same = true;
    for (int i = 1; i <= DC_MAX_PROBES; i++)
        same &= a.size[i] &&
                (double)a.size[i] * (double)b.size[0] == (double)b.size[i] * (double)a.size[0];
    return same;
}

static trace product(trace a, trace b) {
    for (int i = 0; i <= DC_MAX_PROBES; i++) a.size[i] *= b.size[i];
    return a;
}

static bool is_fixed(trace a) {
    bool same = true;
    for (int i = 1; i <= DC_MAX_PROBES; i++) same &= a.size[i] == a.size[0];
    return same;
}

static trace difference(trace a, trace b) {
    for (int i = 0; i <= DC_MAX_PROBES; i++) a.size[i] -= b.size[i];
    return a;
}

/* The first axis with each trace that changes, among the tensors that can be emitted for x. */
static int list_axes(const dc_exporter *e, const dc_tensor *x, axis_of *axes, int most) {
    int count = 0;
    for (int id = 0; id < x->id + (e->values[x->id].name != NULL); id++) {
        const dc_tensor *earlier = dc_tape_tensor(e->tape, id);
        for (int axis = 0; axis < earlier->spec.rank && count < most; axis++) {
            axes[count] = (axis_of){earlier, axis, trace_of(e, earlier, axis)};
            bool is_new = !is_fixed(axes[count].trace);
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

/* A multiple or a fraction of the product of two axes, or of the first alone. NULL if it is
 * neither. */
static const char *express(dc_exporter *e, trace wanted, const axis_of *a, const axis_of *b) {
    trace have = b ? product(a->trace, b->trace) : a->trace;
    if (!is_proportional(wanted, have)) return NULL;
    const char *size =
        b ? dc_onnx(e->graph, "%s * %s", measure(e, a), measure(e, b)) : measure(e, a);
    if (wanted.size[0] == have.size[0]) return size;
    return dc_onnx(e->graph, "%s * %lld / %lld", size, (long long)wanted.size[0],
                   (long long)have.size[0]);
}

/* A number that the making of x needs. */
static const char *number_for(dc_exporter *e, const dc_tensor *x, trace wanted) {
    enum { MOST_AXES = 128 };
    if (is_fixed(wanted)) return dc_onnx(e->graph, "[%lld]", (long long)wanted.size[0]);
    for (int i = 0; e->producers[x->id] && i < DC_MAX_PROBES; i++)
        if (!twin_of(e, e->producers[x->id], i)) return refuse(e, x);
    axis_of axes[MOST_AXES];
    const axis_of *end = axes + list_axes(e, x, axes, MOST_AXES);
    for (const axis_of *a = axes; a < end; a++)
        if (is_fixed(difference(wanted, a->trace)))
            return dc_onnx(e->graph, "%s + [%lld]", measure(e, a),
                           (long long)(wanted.size[0] - a->trace.size[0]));
    const char *size = NULL;
    for (const axis_of *a = axes; a < end && !size; a++) size = express(e, wanted, a, NULL);
    for (const axis_of *a = axes; a < end && !size; a++)
        for (const axis_of *b = axes; b <= a && !size; b++) size = express(e, wanted, a, b);
    return size ? size : refuse(e, x);
}

const char *dc_export_size(dc_exporter *e, const dc_tensor *x, int axis) {
    return number_for(e, x, trace_of(e, x, axis));
}

/* NULL, with an error, if the probe has no such node. */
static const void *twin_attribute(dc_exporter *e, const dc_node *node, const void *attribute,
                                  int probe) {
    const dc_node *twin = twin_of(e, node, probe);
    if (twin)
        return (const char *)twin->attrs + ((const char *)attribute - (const char *)node->attrs);
    refuse(e, node->out[0]);
    return NULL;
}

const char *dc_export_attribute(dc_exporter *e, const dc_node *node, const int *attribute) {
    trace wanted = {{*attribute}};
    for (int i = 0; i < DC_MAX_PROBES; i++) {
        const int *twin = twin_attribute(e, node, attribute, i);
        if (!twin) return "";
        wanted.size[1 + i] = *twin;
    }
    return number_for(e, node->out[0], wanted);
}

void dc_export_expect_fixed(dc_exporter *e, const dc_node *node, const void *attribute,
                            size_t size) {
    for (int i = 0; i < DC_MAX_PROBES; i++) {
        const void *twin = twin_attribute(e, node, attribute, i);
        if (twin && memcmp(twin, attribute, size) != 0) refuse(e, node->out[0]);
    }
}

/* A parameter is the same buffer on every tape. */
void dc_export_expect_fixed_leaf(dc_exporter *e, const dc_tensor *x) {
    const dc_tensor *other;
    for (int id = 0; e->probes[0] && (other = dc_tape_tensor(e->probes[0], id)); id++)
        if (other->buffer == x->buffer) return;
    for (int axis = 0; axis < x->spec.rank; axis++)
        if (!is_fixed(trace_of(e, x, axis))) refuse(e, x);
}

const char *dc_export_shape(dc_exporter *e, const dc_tensor *x) {
    const char *sizes[DC_MAX_RANK];
    for (int i = 0; i < x->spec.rank; i++) sizes[i] = dc_export_size(e, x, i);
    return dc_onnx_join(e->graph, sizes, x->spec.rank);
}
