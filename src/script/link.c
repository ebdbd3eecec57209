#include "script/link.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "script/ops/ops.h"
#include "script/options.h"

enum { LIST_SIZE = 900 }; /* what a message has room for */

typedef struct {
    dc_script_archive *archive;
    dc_name_map ops, missing, words;
    dc_script_function **pending;
    size_t pending_count, pending_capacity;
    char list[LIST_SIZE];
    int unlisted;
    int branches; /* that the walk is within; a function of PyTorch's may be called from one */
} linker;

static void list_ops(linker *l) {
    static const dc_script_op *const tables[] = {
        dc_python_ops,    dc_shape_ops,   dc_creation_ops, dc_pointwise_ops,
        dc_reduction_ops, dc_product_ops, dc_layer_ops};
    for (int i = 0; i < DC_COUNT(tables); i++)
        for (const dc_script_op *op = tables[i]; op->name; op++)
            dc_name_map_add(&l->archive->source, &l->ops, op->name, (void *)op);
}

static void miss(linker *l, const char *what) {
    if (dc_name_map_find(&l->missing, what)) return;
    dc_name_map_add(&l->archive->source, &l->missing, what, l);
    if (strlen(l->list) + strlen(what) + 2 >= LIST_SIZE)
        l->unlisted++;
    else
        dc_append(l->list, LIST_SIZE, "%s%s", *l->list ? ", " : "", what);
}

static void reach(linker *l, dc_script_function *f) {
    if (!f || f->is_reached ||
        !dc_grow(l->archive->source.ctx, &l->pending, &l->pending_capacity, l->pending_count + 1,
                 sizeof(void *)))
        return;
    f->is_reached = true;
    l->pending[l->pending_count++] = f;
}

/* The class of an object is known only once the code runs, so a method stands for all of its name.
 */
static void reach_methods(linker *l, const char *word) {
    if (dc_name_map_find(&l->words, word)) return;
    dc_name_map_add(&l->archive->source, &l->words, word, l);
    dc_script_function *f = dc_name_map_find(&l->archive->code.namesakes, word);
    for (; f; f = f->namesake) reach(l, f);
}

static const char *after(const char *text, const char *start) {
    return dc_starts_with(text, start) ? text + strlen(start) : text;
}

static const dc_script_op *find_op(const linker *l, const char *name) {
    const dc_script_op *op = dc_name_map_find(&l->ops, name);
    if (!op) op = dc_name_map_find(&l->ops, after(name, "prim."));
    const size_t length = strlen(name);
    if (op || length < 2 || name[length - 1] != '_') return op;
    char plain[DC_WEIGHT_NAME_SIZE];
    snprintf(plain, sizeof plain, "%.*s", (int)length - 1, name);
    return dc_name_map_find(&l->ops, plain);
}

/* `out` is the interpreter's, and the others say nothing about the values. */
static bool knows_keyword(const dc_script_op *op, const char *keyword) {
    char word[DC_WEIGHT_NAME_SIZE + 2];
    snprintf(word, sizeof word, " %s ", keyword);
    return strstr(" out layout device pin_memory memory_format requires_grad ", word) ||
           (op->keywords && strstr(op->keywords, word));
}

static dc_value refuse(const dc_call *c) {
    dc_fail(c->r->ctx, DC_ERR_DATA, "detc lacks %s", c->syntax->head->text);
    return DC_NONE;
}

/* Scripting keeps every branch of PyTorch's own layers, such as those for training, for volumes and
 * for nested tensors. Their ops are an error only if a branch is taken. */
static const dc_script_op *find_dormant_op(const char *name) {
    static const dc_script_op op = {"a branch", .call = refuse};
    static const char *const starts[] = {"upsample_",         "_upsample_",
                                         "adaptive_avg_pool", "bernoulli_",
                                         "to_padded_tensor",  "_nested_tensor_from_mask"};
    for (int i = 0; i < DC_COUNT(starts); i++)
        if (dc_starts_with(name, starts[i])) return &op;
    return NULL;
}

static void link_call(linker *l, dc_syntax *call) {
    const char *name = after(after(after(call->head->text, "torch."), "ops."), "aten.");
    call->op = find_op(l, name);
    if (!call->op && l->branches) call->op = find_dormant_op(name);
    if (!call->op) miss(l, name);
    const char *option = call->op && !l->branches ? dc_lacking_option(call) : NULL;
    if (option) miss(l, option);
    for (const dc_syntax *item = call->items; item && call->op; item = item->next) {
        if (!item->keyword || knows_keyword(call->op, item->keyword)) continue;
        char text[128];
        snprintf(text, sizeof text, "%.60s(%.60s=)", name, item->keyword);
        miss(l, text);
    }
}

static bool is_own(const dc_syntax *node) {
    return node->kind == DC_SYNTAX_GLOBAL && dc_starts_with(node->text, "__torch__.");
}

static void link_own(linker *l, const char *name) {
    dc_script_function *f = dc_name_map_find(&l->archive->code.functions, name);
    const dc_script_class *c = dc_name_map_find(&l->archive->code.classes, name);
    reach(l, f);
    if (!f && !(c && c->is_tuple)) miss(l, "objects that the code makes itself");
}

static void link_all(linker *l, dc_syntax *first) {
    DC_EACH_SYNTAX(node, first) {
        const bool is_call = node->kind == DC_SYNTAX_CALL;
        if (node->kind == DC_SYNTAX_UNSUPPORTED) miss(l, node->text);
        if (is_own(node)) link_own(l, node->text);
        if (is_call && node->head->kind == DC_SYNTAX_ATTRIBUTE) reach_methods(l, node->head->text);
        if (is_call && node->head->kind == DC_SYNTAX_GLOBAL && !is_own(node->head))
            link_call(l, node);
        link_all(l, node->head);
        l->branches += node->kind == DC_SYNTAX_IF;
        link_all(l, node->items);
        link_all(l, node->rest);
        l->branches -= node->kind == DC_SYNTAX_IF;
    }
}

void dc_script_link(dc_script_archive *a) {
    linker l = {.archive = a};
    list_ops(&l);
    reach(&l, dc_name_map_find(&a->code.functions, a->forward->name));
    for (size_t i = 0; i < l.pending_count && dc_ok(a->source.ctx); i++) {
        DC_EACH_SYNTAX(parameter, l.pending[i]->parameters->items) link_all(&l, parameter->head);
        l.branches = dc_starts_with(l.pending[i]->name, "__torch__.torch.nn.functional.");
        link_all(&l, l.pending[i]->body);
    }
    free(l.pending);
    if (l.unlisted)
        dc_source_fail(&a->source, "it uses what detc lacks: %s, and %d more", l.list, l.unlisted);
    else if (*l.list)
        dc_source_fail(&a->source, "it uses what detc lacks: %s", l.list);
}
