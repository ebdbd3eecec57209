/* Gives a plan's convolutions to our Hopper kernels, with the neighbouring nodes that they can do
 * in the same pass. */
#include "autograd/plan/lowering.h"
#include "nn/conv/conv_kernels.h"
#include "nn/conv/quantized/quantized.h"
#include "nn/hopper/tiling.h"
#include "nn/pool/resample.h"
#include "nn/pool/resample_kernels.h"
#include "nn/relu_backward.h"

enum { MOST_STRIDE = 8, MOST_REACH = 127 };

static const dc_op forward_op = {.name = "own_conv", .cuda = dc_hopper_conv_cuda};
static const dc_op gradient_op = {
    .name = "own_conv_input_grad", .cuda = dc_hopper_conv_cuda, .carries = 1};

/* A node's attributes if it is a pass of a convolution that is still the libraries', or NULL. */
static const dc_conv_problem *library_conv(const dc_lowering *l, int at) {
    return at >= 0 && l->nodes[at]->op->cuda == dc_conv_cuda ? l->nodes[at]->attrs : NULL;
}

/* Its attributes if it has been taken, or NULL. */
static dc_hopper_problem *own_conv(const dc_lowering *l, int at) {
    return at >= 0 && l->nodes[at]->op->cuda == dc_hopper_conv_cuda
               ? (dc_hopper_problem *)l->nodes[at]->attrs
               : NULL;
}

static int processors(const dc_lowering *l) {
    return dc_tape_device(l->tape)->processors;
}

/* In a pool, layers of several queues run side by side, each with larger tiles on its share. */
static int processors_to_fill(const dc_lowering *l) {
    enum { SHARES = 4 };
    return DC_CEIL_DIV(processors(l), dc_tape_device(l->tape)->options.pooled ? SHARES : 1);
}

/* Taking a convolution */

/* The copy engine has few bits for a window's stride and reach. */
static bool window_fits(const dc_conv_source *s) {
    const int reach = (s->kernel - 1) * s->dilation;
    return s->stride <= MOST_STRIDE && reach <= MOST_REACH && s->pad >= 0 && s->pad <= reach;
}

static bool kernel_can_do(const dc_conv_problem *c) {
    return (c->pass != DC_CONV_INPUT_GRAD || c->stride == 1) && c->dtype != DC_F32 &&
           c->result_dtype == c->dtype && c->groups == 1 && c->in % DC_HOPPER_CHUNK == 0 &&
           c->out % DC_HOPPER_CHUNK == 0 && c->kernel_height == c->kernel_width;
}

static dc_conv_source source_of(const dc_conv_problem *c) {
    return (dc_conv_source){c->height, c->width, c->in,      c->kernel_height,
                            c->stride, c->pad,   c->dilation};
}

/* An input's gradient is a convolution of dy with the kernel turned round. */
static dc_hopper_problem problem_of(const dc_node *node) {
    const dc_conv_problem *c = node->attrs;
    const bool forward = c->pass == DC_CONV_FORWARD;
    const int *dy_or_y = (forward ? node->out[0] : node->in[DC_PRODUCT_FIRST])->spec.dim;
    const int *size = forward || dc_conv_is_product(c) ? dy_or_y : node->out[0]->spec.dim;
    dc_hopper_problem p = {.shape = {size[0], size[1], size[2], forward ? c->out : c->in,
                                     source_of(c), c->has_addend ? size[1] : 0,
                                     c->has_addend ? size[2] : 0},
                           .dtype = c->dtype,
                           .transposed = !forward,
                           .relu = c->relu};
    if (forward) return p;
    p.shape.source.height = c->out_height;
    p.shape.source.width = c->out_width;
    p.shape.source.channels = c->out;
    p.shape.source.pad = (c->kernel_height - 1) * c->dilation - c->pad;
    return p;
}

static bool give_to(dc_lowering *l, dc_node *node, const dc_op *op, dc_hopper_problem p) {
    const void *attrs = window_fits(&p.shape.source) ? dc_lowering_attrs(l, DC_ATTRS(p)) : NULL;
    if (!attrs) return false;
    node->op = op;
    node->attrs = attrs;
    return true;
}

static bool take_as(dc_lowering *l, dc_node *node, dc_hopper_problem p) {
    if (!dc_hopper_is_faster(&p, processors(l)) ||
        !give_to(l, node, p.transposed ? &gradient_op : &forward_op, p))
        return false;
    node->in_count = DC_HOPPER_INPUTS;
    node->out_count = DC_HOPPER_OUTPUTS;
    return true;
}

static bool take_weight_grad(dc_lowering *l, dc_node *node) {
    static const dc_op op = {.name = "own_conv_weight_grad", .cuda = dc_hopper_weight_grad_cuda};
    const dc_conv_problem *c = node->attrs;
    dc_hopper_problem p = {
        .shape = {c->images, c->out_height, c->out_width, c->out, .source = source_of(c)},
        .dtype = c->dtype};
    p.tiling = dc_hopper_weight_grad_tiling(&p.shape);
    return p.tiling.blocks && !c->has_addend && give_to(l, node, &op, p);
}

static bool take(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    const dc_conv_problem *c = library_conv(l, at);
    if (c && !kernel_can_do(c)) return false;
    if (c)
        return c->pass == DC_CONV_WEIGHT_GRAD ? take_weight_grad(l, node)
                                              : take_as(l, node, problem_of(node));
    const dc_quantized_problem *q = node->op->cuda == dc_quantized_conv_cuda ? node->attrs : NULL;
    return q && q->dtype == DC_BF16 &&
           take_as(l, node,
                   (dc_hopper_problem){q->shape, .dtype = q->dtype, q->x, q->addend, q->y,
                                       .relu = q->relu});
}

/* Joining its neighbours in a forward pass */

static bool is_pointwise(const dc_node *node) {
    const int *weight = node->in[DC_PRODUCT_SECOND]->spec.dim;
    return weight[1] == 1 && weight[2] == 1;
}

/* A 1x1 convolution with a stride is recorded as a subsampling and a product. */
static void join_subsampling(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    dc_tensor **x = &node->in[DC_PRODUCT_FIRST];
    const int before = own_conv(l, at)->x.format ? -1 : dc_producer(l, *x);
    if (before < 0 || l->nodes[before]->op != &dc_subsample_op || !is_pointwise(node)) return;
    dc_tensor *whole = l->nodes[before]->in[0];
    const int stride = DC_ATTRS_AS(dc_window, l->nodes[before]).stride, *dim = whole->spec.dim;
    if (l->nodes[before]->out[0] != *x || stride > MOST_STRIDE ||
        !dc_can_move_read(l, whole, before, at))
        return;
    own_conv(l, at)->shape.source = (dc_conv_source){dim[1], dim[2], dim[3], 1, stride, 0, 1};
    *x = whole;
}

static bool can_move_reads(const dc_lowering *l, int from, int to, int first, int last) {
    for (int i = first; i <= last; i++)
        if (!dc_can_move_read(l, l->nodes[from]->in[i], from, to)) return false;
    return true;
}

/* Whether it is a 1x1 convolution of ours that has joined nothing but a subsampling. */
static bool is_plain_product(const dc_lowering *l, int at) {
    const dc_hopper_problem *p = own_conv(l, at);
    return p && !p->transposed && !p->x.format && is_pointwise(l->nodes[at]) &&
           !p->shape.addend_height && !p->shortcut.channels &&
           !l->nodes[at]->out[DC_HOPPER_CHAINED];
}

/* An addend that is itself a product is never written: its channels go on where x's end. */
static void join_shortcut(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    const dc_tensor *addend = node->in[DC_PRODUCT_ADDEND];
    const int from = addend ? dc_producer(l, addend) : -1;
    if (own_conv(l, at)->x.format || !is_plain_product(l, from) || own_conv(l, from)->relu ||
        l->nodes[from]->out[0] != addend || dc_only_reader(l, addend) != at ||
        !can_move_reads(l, from, at, DC_PRODUCT_FIRST, DC_PRODUCT_BIAS))
        return;
    dc_hopper_problem *p = own_conv(l, at);
    p->shortcut = own_conv(l, from)->shape.source;
    p->shape.addend_height = p->shape.addend_width = 0;
    node->in[DC_PRODUCT_ADDEND] = NULL;
    for (int i = 0; i < 3; i++)
        node->in[DC_HOPPER_SHORTCUT_X + i] = l->nodes[from]->in[DC_PRODUCT_FIRST + i];
    dc_drop_node(l, from);
}

static void join_upsampled(dc_lowering *l, int at) {
    dc_hopper_problem *p = own_conv(l, at);
    if (!p->relu)
        dc_take_upsampled_sum(l, at, DC_PRODUCT_ADDEND, &p->shape.addend_height,
                              &p->shape.addend_width);
}

/* Whether node `next` is a narrow product of y's rows: a bottleneck's first, or a predictor. */
static bool can_chain(const dc_lowering *l, int at, int next) {
    const dc_node *node = l->nodes[next];
    const dc_conv_problem *c = library_conv(l, next);
    const bool gives_floats = c && c->pass == DC_CONV_FORWARD && dc_conv_is_product(c) &&
                              c->result_dtype == DC_F32 && !c->has_addend && !c->relu;
    return (gives_floats ||
            (is_plain_product(l, next) && own_conv(l, next)->shape.source.stride == 1)) &&
           node->in[DC_PRODUCT_FIRST] == l->nodes[at]->out[0] && is_pointwise(node) &&
           dc_spec_columns(node->out[0]->spec) <= DC_HOPPER_MOST_CHAINED &&
           can_move_reads(l, next, at, DC_PRODUCT_SECOND, DC_PRODUCT_BIAS);
}

static void join_chained(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    dc_hopper_problem *p = own_conv(l, at);
    if (p->shape.out != DC_HOPPER_CHAINED_IN || p->y.format) return;
    int next = dc_next_reader(l, node->out[0], at);
    while (next >= 0 && !can_chain(l, at, next)) next = dc_next_reader(l, node->out[0], next);
    if (next < 0) return;
    if (dc_only_reader(l, node->out[0]) == next) node->out[DC_HOPPER_Y] = NULL;
    node->in[DC_HOPPER_CHAINED_WEIGHT] = l->nodes[next]->in[DC_PRODUCT_SECOND];
    node->in[DC_HOPPER_CHAINED_BIAS] = l->nodes[next]->in[DC_PRODUCT_BIAS];
    node->out[DC_HOPPER_CHAINED] = l->nodes[next]->out[0];
    p->chained_relu = own_conv(l, next) && own_conv(l, next)->relu;
    dc_drop_node(l, next);
}

/* The last layer in 16 bits rounds its result for the quantized ones. */
static void join_rounding(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    dc_hopper_problem *p = own_conv(l, at);
    if (p->x.format || p->dtype != DC_BF16 || node->out[DC_HOPPER_CHAINED] ||
        p->shape.out % DC_QUANTIZED_MULTIPLE)
        return;
    const int next = dc_only_reader(l, node->out[0]);
    if (next < 0 || !dc_quantization_by(l->nodes[next])) return;
    p->y = *dc_quantization_by(l->nodes[next]);
    dc_absorb_node(l, at, next);
}

/* Joining its neighbours in a backward pass */

/* Those of a result of ours that has so many columns, or NULL. */
static dc_tensor *signs_of(dc_lowering *l, const dc_tensor *y, int columns) {
    const int from = dc_producer(l, y);
    const dc_hopper_problem *p = own_conv(l, from);
    if (!p || p->transposed || dc_spec_columns(y->storage->spec) != columns) return NULL;
    dc_tensor **out = l->nodes[from]->out;
    dc_tensor **signs =
        &out[y->storage == out[DC_HOPPER_Y] ? DC_HOPPER_SIGNS : DC_HOPPER_CHAINED_SIGNS];
    if (!*signs)
        *signs = dc_lowering_tensor(
            l, DC_SPEC(DC_I32, DC_CEIL_DIV(dc_conv_rows(&p->shape), 16), 16 * columns / 32));
    return *signs;
}

/* Takes over a node's last output, the sums of slices of our result. */
static void take_sums(dc_lowering *l, int at, int from) {
    const dc_hopper_problem *p = own_conv(l, at);
    dc_tensor **sums = &l->nodes[at]->out[DC_HOPPER_SUMS];
    const int slices = p->tiling.blocks / (p->shape.out / p->tiling.columns);
    if (!*sums) *sums = dc_lowering_tensor(l, DC_SPEC(DC_F32, slices, p->shape.out));
    dc_replace_reads(l, l->nodes[from]->out[l->nodes[from]->out_count - 1], *sums);
    dc_drop_node(l, from);
}

static bool takes_our_rows(const dc_lowering *l, int at, int next, const dc_op *op) {
    const dc_tensor *dy = next >= 0 && l->nodes[next]->op == op ? l->nodes[next]->in[0] : NULL;
    return dy && dy->storage == l->nodes[at]->out[0] &&
           dc_spec_columns(dy->spec) == own_conv(l, at)->shape.out;
}

static void join_relu_backward(dc_lowering *l, int at) {
    dc_node *node = l->nodes[at];
    const int next = dc_only_reader(l, node->out[0]);
    if (!takes_our_rows(l, at, next, &dc_relu_backward_op) || !can_move_reads(l, next, at, 1, 1))
        return;
    node->in[DC_HOPPER_MASK] = signs_of(l, l->nodes[next]->in[1], own_conv(l, at)->shape.out);
    if (!node->in[DC_HOPPER_MASK]) return;
    node->out[0] = l->nodes[next]->out[0];
    take_sums(l, at, next);
}

static void join_sums(dc_lowering *l, int at) {
    for (int next = at; (next = dc_next_reader(l, l->nodes[at]->out[0], next)) >= 0;)
        if (takes_our_rows(l, at, next, &dc_slice_sums_op)) take_sums(l, at, next);
}

/* The rows that were written last are still in the cache, so they are read first. */
static void lay_out(dc_lowering *l, int at) {
    dc_hopper_problem *p = own_conv(l, at);
    const dc_node *node = l->nodes[at];
    const dc_hopper_problem *before = own_conv(l, dc_producer(l, node->in[DC_PRODUCT_FIRST]));
    p->backwards = !(before && before->backwards);
    const dc_tensor *chained = node->out[DC_HOPPER_CHAINED];
    p->by_winograd =
        dc_hopper_suits_winograd(p, processors(l)) && (!chained || chained->spec.dtype == DC_F32);
    p->tiling = dc_hopper_tiling_for(p, chained != NULL, processors_to_fill(l));
}

/* Returns the node's place, which may have moved. */
static int give_to_winograd(dc_lowering *l, int at) {
    static const dc_op ops[] = {{.name = "own_conv", .cuda = dc_hopper_winograd_cuda},
                                {.name = "own_conv_input_grad", .cuda = dc_hopper_winograd_cuda}};
    static const dc_op weight_op = {.name = "winograd_weight",
                                    .cuda = dc_hopper_winograd_weight_cuda};
    const dc_hopper_problem *p = own_conv(l, at);
    const dc_spec weight =
        DC_SPEC(p->dtype, p->shape.out, DC_WINOGRAD_TAPS, p->shape.source.channels);
    l->nodes[at]->op = &ops[p->transposed];
    return dc_convert_input(l, at, DC_PRODUCT_SECOND, &weight_op, weight, DC_ATTRS(p->transposed));
}

/* At a small batch a layer spends much of its time waiting for its weight. */
static void prefetch_weights(dc_lowering *l) {
    dc_tensor *next = NULL;
    for (int at = l->count - 1; at >= 0; at--) {
        dc_node *node = l->nodes[at];
        if (!own_conv(l, at)) continue;
        if (next && next->storage->buffer) node->in[DC_HOPPER_NEXT_WEIGHT] = next;
        next = node->in[DC_PRODUCT_SECOND];
    }
}

static void for_each(dc_lowering *l, bool transposed, void (*join)(dc_lowering *l, int at)) {
    for (int at = 0; at < l->count && dc_tape_ok(l->tape); at++)
        if (own_conv(l, at) && own_conv(l, at)->transposed == transposed) join(l, at);
}

bool dc_conv_lower_cuda(dc_lowering *l) {
    if (!dc_uses_hopper_kernels(dc_tape_device(l->tape))) return false;
    bool took = false;
    for (int at = 0; at < l->count; at++) took |= take(l, at);
    for_each(l, false, join_subsampling);
    for_each(l, false, join_shortcut);
    for_each(l, false, join_upsampled);
    for_each(l, false, join_chained);
    for_each(l, false, join_rounding);
    for_each(l, false, lay_out);
    for_each(l, true, lay_out);
    for_each(l, true, join_relu_backward);
    for_each(l, true, join_sums);
    for (int at = 0; at < l->count && dc_tape_ok(l->tape); at++)
        if (own_conv(l, at) && own_conv(l, at)->by_winograd) at = give_to_winograd(l, at);
    prefetch_weights(l);
    return took;
}
