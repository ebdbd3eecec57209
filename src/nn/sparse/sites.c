#include "nn/sparse/sites.h"

#include "base/text/text.h"

enum { LARGEST_STEP = 1 << 12, MOST_OFFSETS = 1 << 10 };

DC_DEFINE_EACH(dc_reach_sites, dc_reach);
DC_DEFINE_EACH(dc_find_neighbours, dc_search);

bool dc_expect_sparse(dc_tape *t, const dc_op *op, const dc_tensor *x) {
    if (!dc_expect_floats(t, op, x) || x->sparse.sites) return dc_tape_ok(t);
    return dc_expect(t, op, false,
                     "expected a sparse tensor, not a plain %s; dc_sparse_like gives features the "
                     "sites of another",
                     dc_spec_format(x->spec).text);
}

dc_tensor *dc_on_sites(dc_tape *t, dc_tensor *y, dc_sites *sites) {
    if (dc_tape_ok(t)) y->sparse = (dc_sparsity){sites, sites ? sites->count : NULL};
    return y;
}

/* Making sites */

static dc_spec_name joined(const int32_t *numbers, int count, const char *between) {
    dc_spec_name list = {""};
    for (int i = 0; i < count; i++)
        dc_append(list.text, sizeof list.text, "%s%d", i ? between : "", numbers[i]);
    return list;
}

static void report(dc_ctx *ctx, const dc_fault *fault) {
    const int32_t *n = fault->numbers;
    const dc_spec_name site = joined(n + DC_FAULT_SITE, n[DC_FAULT_AXES] + 1, ", ");
    const dc_spec_name grid = joined(n + DC_FAULT_SHAPE, n[DC_FAULT_AXES] + 1, " x ");
    if (fault->kind == DC_BAD_COUNT)
        dc_fail(ctx, DC_ERR_DATA, "%s: the count is %d, and must be from 0 to the %d rows",
                fault->op, n[0], n[1]);
    else if (fault->kind == DC_OUTSIDE_GRID)
        dc_fail(ctx, DC_ERR_DATA, "%s: row %d is at (%s), which is outside the grid of %s",
                fault->op, n[0], site.text, grid.text);
    else if (fault->kind == DC_REPEATED_SITE)
        dc_fail(ctx, DC_ERR_DATA, "%s: rows %d and %d have the same coordinates, (%s)", fault->op,
                n[0], n[1], site.text);
    else
        dc_fail(ctx, DC_ERR_DATA,
                "%s: its result on the grid of %s has %s%d sites, but a capacity of %d; give it a "
                "larger capacity",
                fault->op, grid.text, fault->kind == DC_FAR_OVER_CAPACITY ? "more than " : "", n[0],
                n[1]);
}

size_t dc_prepare_candidates(dc_launch *k) {
    k->count = k->out_spec[0].dim[0];
    return 0;
}

dc_tensor *dc_record_candidates(dc_tape *t, const dc_op *op, int64_t count, dc_tensors in,
                                dc_attrs attrs) {
    if (!dc_expect(
            t, op, count <= INT32_MAX / 4,
            "it would search %lld cells, and the limit is %d; use a smaller capacity or grid",
            (long long)count, INT32_MAX / 4))
        return dc_placeholder(t);
    return dc_record(t, op, DC_SPEC(DC_I32, (int)count, 4), in, attrs);
}

static size_t prepare_unique(dc_launch *k) {
    return dc_is_gpu(k->device) ? sizeof(int32_t) * (DC_UNIQUE_WORDS + k->in_spec[0].dim[0]) : 0;
}

dc_sites *dc_sites_new(dc_tape *t, const dc_op *op, dc_unique unique, dc_tensor *candidates,
                       dc_tensor *count, int capacity) {
    static const dc_op unique_op = {
        .name = "unique_sites", DC_KERNELS(dc_unique_sites), .prepare = prepare_unique};
    if (!dc_expect(t, op, capacity > 0 && capacity <= DC_LARGEST_CAPACITY,
                   "a capacity is at most %d rows, and cannot be %d", DC_LARGEST_CAPACITY,
                   capacity) ||
        (count &&
         !(dc_expect_tensor(t, op, count) && dc_expect_spec(t, op, count, DC_SPEC(DC_I32, 1)))))
        return NULL;
    int slots = 64;
    while (slots < 3 * capacity) slots *= 2;
    dc_device_expect_faults(dc_tape_device(t));
    unique.op = op->name;
    unique.report = report;
    const dc_node *node = dc_record_many(
        t, &unique_op,
        DC_OUTPUTS(DC_SPEC(DC_I32, capacity, 4), DC_SPEC(DC_I32, 1), DC_SPEC(DC_I32, slots)),
        DC_INPUTS(candidates, count), DC_ATTRS(unique));
    dc_sites *sites = dc_tape_alloc(t, sizeof *sites);
    if (sites)
        *sites = (dc_sites){unique.axes,  capacity,     unique.shape,
                            node->out[0], node->out[1], .hash = node->out[2]};
    return sites;
}

/* Windows */

dc_window dc_window_of(int axes, const int *size, const int *stride, const int *pad,
                       const int *dilation) {
    dc_window w;
    for (int i = 0; i < DC_GRID_AXES; i++) {
        w.size[i] = size && i < axes ? size[i] : 1;
        w.stride[i] = stride && i < axes ? stride[i] : 1;
        w.pad[i] = pad && i < axes ? pad[i] : 0;
        w.dilation[i] = dilation && i < axes ? dilation[i] : 1;
    }
    return w;
}

bool dc_expect_window(dc_tape *t, const dc_op *op, const dc_window *w) {
    int64_t offsets = 1;
    for (int i = 0; i < DC_GRID_AXES; i++) {
        const int least = DC_MIN(DC_MIN(w->size[i], w->stride[i]), w->dilation[i]);
        const int most =
            DC_MAX(DC_MAX(w->size[i], w->stride[i]), DC_MAX(w->dilation[i], w->pad[i]));
        if (!dc_expect(t, op, least > 0 && w->pad[i] >= 0 && most <= LARGEST_STEP,
                       "there is no window of size %d, stride %d, pad %d and dilation %d",
                       w->size[i], w->stride[i], w->pad[i], w->dilation[i]))
            return false;
        offsets *= w->size[i];
    }
    return dc_expect(t, op, offsets <= MOST_OFFSETS, "a window has at most %d cells, not %lld",
                     MOST_OFFSETS, (long long)offsets);
}

/* How many coarse cells a fine one can reach: every so many offsets land on one. */
static int coarse_fanout(const dc_window *w, int axis) {
    int period = 1;
    while (period * w->dilation[axis] % w->stride[axis]) period++;
    return DC_CEIL_DIV(w->size[axis], period);
}

int dc_windows_over_a_cell(const dc_window *w) {
    return coarse_fanout(w, 0) * coarse_fanout(w, 1) * coarse_fanout(w, 2);
}

static bool find_reach(dc_tape *t, const dc_op *op, const dc_sites *in, const int *output_pad,
                       dc_reach *reach) {
    const dc_window *w = &reach->window;
    reach->shape.sample = in->shape.sample;
    for (int i = 0; i < DC_GRID_AXES; i++) {
        const int64_t side = in->shape.at[i];
        const int64_t span =
            (int64_t)(w->size[i] - 1) * w->dilation[i] + 1 - 2 * (int64_t)w->pad[i];
        const int extra = output_pad && i < in->axes ? output_pad[i] : 0;
        const int64_t reached = reach->to_fine ? (side - 1) * w->stride[i] + span + extra
                                : side < span  ? 0
                                               : (side - span) / w->stride[i] + 1;
        if (!dc_expect(t, op, extra >= 0 && extra < DC_MAX(w->stride[i], w->dilation[i]),
                       "an output pad is from 0 to less than the stride or the dilation, not %d",
                       extra) ||
            !dc_expect(t, op, reached > 0 && reached <= DC_LARGEST_SIDE,
                       "the window turns a side of %d cells into %lld, and a side has 1 to %d",
                       in->shape.at[i], (long long)reached, DC_LARGEST_SIDE))
            return false;
        reach->shape.at[i] = (int32_t)reached;
        reach->fanout[i] = reach->to_fine ? w->size[i] : coarse_fanout(w, i);
    }
    return true;
}

/* Links */

static bool same_link(const dc_link *a, const dc_link *b) {
    return a->in == b->in && a->in_is_fine == b->in_is_fine &&
           memcmp(&a->window, &b->window, sizeof a->window) == 0;
}

dc_link dc_link_through(dc_tape *t, const dc_op *op, dc_sites *in, dc_window window,
                        bool transposed, const int *output_pad, int capacity) {
    static const dc_op reach_op = {
        .name = "reach_sites", DC_KERNELS(dc_reach_sites), .prepare = dc_prepare_candidates};
    dc_link link = {NULL, in, window, !transposed};
    dc_reach reach = {window, .to_fine = transposed};
    if (!dc_expect_window(t, op, &window) || !find_reach(t, op, in, output_pad, &reach))
        return link;
    if (capacity == 0) capacity = in->capacity;
    for (dc_sites *made = in->children; made; made = made->next)
        if (same_link(&made->origin, &link) && made->capacity == capacity &&
            dc_same_site(made->shape, reach.shape))
            return made->origin;
    const int64_t count =
        (int64_t)in->capacity * reach.fanout[0] * reach.fanout[1] * reach.fanout[2];
    dc_tensor *candidates =
        dc_record_candidates(t, &reach_op, count, DC_INPUTS(in->coordinates), DC_ATTRS(reach));
    link.out =
        dc_sites_new(t, op, (dc_unique){reach.shape, .axes = in->axes}, candidates, NULL, capacity);
    if (link.out) {
        link.out->origin = link;
        link.out->next = in->children;
        in->children = link.out;
    }
    return link;
}

dc_link dc_link_equal_sites(dc_sites *out, dc_sites *in) {
    return (dc_link){out, in, dc_window_of(0, NULL, NULL, NULL, NULL), true};
}

static dc_tensor *search(dc_tape *t, dc_tensor *from, const dc_sites *among, dc_window window,
                         bool to_fine) {
    static const dc_op op = {.name = "find_neighbours", DC_KERNELS(dc_find_neighbours)};
    const dc_search a = {window, to_fine, from->spec.dim[0], among->hash->spec.dim[0] - 1};
    return dc_record(t, &op, DC_SPEC(DC_I32, dc_window_offsets(&window), a.rows),
                     DC_INPUTS(from, among->coordinates, among->hash), DC_ATTRS(a));
}

dc_table *dc_table_of(dc_tape *t, dc_link link) {
    if (!dc_tape_ok(t)) return NULL;
    dc_table *table = link.out->tables;
    while (table && !same_link(&table->link, &link)) table = table->next;
    if (table) return table;
    dc_tensor *rows = search(t, link.out->coordinates, link.in, link.window, link.in_is_fine);
    table = dc_tape_alloc(t, sizeof *table);
    if (!table) return NULL;
    *table = (dc_table){link, rows, .next = link.out->tables};
    return link.out->tables = table;
}

dc_tensor *dc_rows_of_candidates(dc_tape *t, const dc_sites *sites, dc_tensor *candidates) {
    return search(t, candidates, sites, dc_window_of(0, NULL, NULL, NULL, NULL), true);
}
