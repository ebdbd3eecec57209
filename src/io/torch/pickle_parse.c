/* Pickle's stack machine. After an error each helper does nothing or yields a spare value, and
 * the main loop stops, so the opcodes need no checks of their own. */
#include "io/torch/pickle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/torch/pickle_opcodes.h"

typedef struct {
    dc_weight_source *source;
    dc_cursor *in;
    dc_pickle *ids;
    dc_pickle **stack, **memo; /* NULL on the stack is a mark */
    size_t depth, stack_capacity, memo_count, memo_capacity;
    dc_pickle *spare;
} machine;

static void fail(machine *m, const char *cause) {
    if (m->in->overrun) return; /* that is the real cause, and is reported at the end */
    dc_source_damaged(m->source, "its pickle %s, at byte %td", cause, m->in->at - m->source->bytes);
}

static dc_pickle *spare(machine *m) {
    *m->spare = (dc_pickle){.kind = DC_PICKLE_OTHER};
    return m->spare;
}

static void push(machine *m, dc_pickle *value) {
    if (dc_grow(m->source->ctx, &m->stack, &m->stack_capacity, m->depth + 1, sizeof(void *)))
        m->stack[m->depth++] = value;
}

static dc_pickle *make(machine *m, dc_pickle contents) {
    dc_pickle *value = dc_source_alloc(m->source, 1, sizeof *value);
    if (!value) return spare(m);
    *value = contents;
    return value;
}

static void push_new(machine *m, dc_pickle contents) {
    push(m, make(m, contents));
}

static dc_pickle *top(machine *m) {
    if (m->depth > 0 && m->stack[m->depth - 1]) return m->stack[m->depth - 1];
    fail(m, "lacks a value");
    return spare(m);
}

static dc_pickle *pop(machine *m) {
    dc_pickle *value = top(m);
    if (m->depth > 0) m->depth--;
    return value;
}

static void add_item(machine *m, dc_pickle *container, dc_pickle *item) {
    if (!dc_source_step(m->source)) return;
    if (container->count == container->capacity) {
        int capacity = 2 * container->capacity + 2;
        dc_pickle **items = dc_source_alloc(m->source, capacity, sizeof(void *));
        if (!items) return;
        for (int i = 0; i < container->count; i++) items[i] = container->items[i];
        container->items = items;
        container->capacity = capacity;
    }
    container->items[container->count++] = item;
}

/* Pops the last `count` values, or those since the last mark, into a new sequence. */
enum { TO_MARK = -1 };
static dc_pickle *pop_items(machine *m, int count) {
    size_t first = m->depth;
    while (first > 0 && m->stack[first - 1] && (int)(m->depth - first) != count) first--;
    if (count == TO_MARK ? first == 0 : (int)(m->depth - first) != count) {
        fail(m, "lacks a container's items");
        return spare(m);
    }
    dc_pickle *sequence = make(m, (dc_pickle){.kind = DC_PICKLE_SEQUENCE});
    for (size_t i = first; i < m->depth; i++) add_item(m, sequence, m->stack[i]);
    m->depth = first - (count == TO_MARK);
    return sequence;
}

/* `kind` is what the opcode adds to, though an opaque object may be any container. */
static void extend(machine *m, dc_pickle_kind kind, int count) {
    const dc_pickle *items = pop_items(m, count);
    dc_pickle *container = top(m);
    if (container->kind != kind && container->kind != DC_PICKLE_OBJECT)
        fail(m, "adds items to what cannot hold them");
    if (kind == DC_PICKLE_DICT && items->count % 2) fail(m, "has a key without a value");
    for (int i = 0; i < items->count; i++) add_item(m, container, items->items[i]);
}

static void push_int(machine *m, int64_t integer) {
    push_new(m, (dc_pickle){.kind = DC_PICKLE_INT, .integer = integer});
}

static void push_other(machine *m, uint64_t size) {
    dc_cursor_take(m->in, size);
    push_new(m, (dc_pickle){.kind = DC_PICKLE_OTHER});
}

static void push_float(machine *m) {
    uint64_t bits = 0; /* the one big-endian number */
    for (int i = 0; i < 8; i++) bits = bits << 8 | dc_cursor_uint(m->in, 1);
    push_new(m, (dc_pickle){.kind = DC_PICKLE_FLOAT, .integer = (int64_t)bits});
}

static void push_signed(machine *m, int width) {
    if (width > 8) {
        push_other(m, width);
        return;
    }
    uint64_t bits = dc_cursor_uint(m->in, width);
    if (width > 0 && width < 8 && bits >> (8 * width - 1)) bits |= UINT64_MAX << 8 * width;
    push_int(m, (int64_t)bits);
}

static void push_text(machine *m, int length_width) {
    dc_cursor bytes = dc_cursor_split(m->in, dc_cursor_uint(m->in, length_width));
    const char *text = dc_source_text(m->source, bytes.at, bytes.left);
    push_new(m, (dc_pickle){.kind = DC_PICKLE_TEXT, .text = text});
}

static const char *read_line(machine *m) {
    const uint8_t *end = memchr(m->in->at, '\n', m->in->left);
    size_t length = end ? (size_t)(end - m->in->at) : m->in->left;
    return dc_source_text(m->source, dc_cursor_take(m->in, length + 1), end ? length : 0);
}

/* Protocol 1 writes bools, and integers of over 32 bits, as a line of digits. */
static void push_decimal(machine *m) {
    const char *line = read_line(m);
    errno = 0;
    int64_t integer = line ? strtoll(line, NULL, 10) : 0;
    if (errno == ERANGE)
        push_other(m, 0);
    else
        push_int(m, integer);
}

/* Each part is cut to `limit` bytes. */
static void push_global(machine *m, const char *module, const char *name, int limit) {
    if (!module || !name) {
        fail(m, "has a global without a name");
        return;
    }
    char *text =
        dc_pool_format(m->source->ctx, &m->source->pool, "%.*s.%.*s", limit, module, limit, name);
    push_new(m, (dc_pickle){.kind = DC_PICKLE_GLOBAL, .text = text});
}

/* TorchScript names its classes so, and at length. */
static void read_global(machine *m) {
    const char *module = read_line(m);
    push_global(m, module, read_line(m), DC_WEIGHT_NAME_SIZE - 1);
}

/* These names may be recalled at two bytes a time, so they are kept short. */
static void pop_global(machine *m) {
    const char *name = dc_pickle_text(pop(m));
    push_global(m, dc_pickle_text(pop(m)), name, 64);
}

/* Python 2 passes an OrderedDict its items as a list of pairs, where Python 3 sets them later. */
static void push_ordered_dict(machine *m, const dc_pickle *pairs) {
    dc_pickle *dict = make(m, (dc_pickle){.kind = DC_PICKLE_DICT});
    for (int i = 0; i < dc_pickle_length(pairs); i++) {
        const dc_pickle *pair = pairs->items[i];
        if (dc_pickle_length(pair) != 2) {
            fail(m, "has a key without a value");
            return;
        }
        add_item(m, dict, pair->items[0]);
        add_item(m, dict, pair->items[1]);
    }
    push(m, dict);
}

static void push_object(machine *m) {
    const dc_pickle *arguments = pop(m);
    const dc_pickle *maker = pop(m);
    const char *name = maker->kind == DC_PICKLE_GLOBAL ? maker->text : "";
    if (strcmp(name, "collections.OrderedDict") == 0)
        push_ordered_dict(m, dc_pickle_item(arguments, 0));
    else
        push_new(m, (dc_pickle){.kind = DC_PICKLE_OBJECT, .text = name, .arguments = arguments});
}

static void set_state(machine *m) {
    const dc_pickle *state = pop(m);
    top(m)->state = state;
}

static void push_reference(machine *m) {
    dc_pickle *id = pop(m);
    if (m->ids) add_item(m, m->ids, id);
    push_new(m, (dc_pickle){.kind = DC_PICKLE_REFERENCE, .arguments = id});
}

/* Writers number the memo in order, from 0 or 1, so no index can make it large by itself. */
static void remember(machine *m, uint64_t index) {
    if (index > m->memo_count + 1) {
        fail(m, "numbers its values out of order");
    } else if (dc_grow(m->source->ctx, &m->memo, &m->memo_capacity, index + 1, sizeof(void *))) {
        m->memo[index] = top(m);
        m->memo_count = DC_MAX(m->memo_count, index + 1);
    }
}

static void recall(machine *m, uint64_t index) {
    if (index < m->memo_count && m->memo[index])
        push(m, m->memo[index]);
    else
        fail(m, "refers to a value that it never made");
}

static void execute(machine *m, dc_pickle_opcode opcode) {
    switch (opcode) {
    case PICKLE_PROTO: dc_cursor_take(m->in, 1); break;
    case PICKLE_FRAME: dc_cursor_take(m->in, 8); break;
    case PICKLE_MARK: push(m, NULL); break;
    case PICKLE_BINPUT: remember(m, dc_cursor_uint(m->in, 1)); break;
    case PICKLE_LONG_BINPUT: remember(m, dc_cursor_uint(m->in, 4)); break;
    case PICKLE_MEMOIZE: remember(m, m->memo_count); break;
    case PICKLE_BINGET: recall(m, dc_cursor_uint(m->in, 1)); break;
    case PICKLE_LONG_BINGET: recall(m, dc_cursor_uint(m->in, 4)); break;
    case PICKLE_POP: pop(m); break; /* these two undo a tuple that turned out to hold itself */
    case PICKLE_POP_MARK: pop_items(m, TO_MARK); break;

    case PICKLE_NONE: push_other(m, 0); break;
    case PICKLE_BINFLOAT: push_float(m); break;
    case PICKLE_NEWFALSE: push_int(m, 0); break;
    case PICKLE_NEWTRUE: push_int(m, 1); break;
    case PICKLE_BININT1: push_int(m, (int64_t)dc_cursor_uint(m->in, 1)); break;
    case PICKLE_BININT2: push_int(m, (int64_t)dc_cursor_uint(m->in, 2)); break;
    case PICKLE_BININT: push_signed(m, 4); break;
    case PICKLE_LONG1: push_signed(m, (int)dc_cursor_uint(m->in, 1)); break;
    case PICKLE_INT:
    case PICKLE_LONG: push_decimal(m); break;
    case PICKLE_SHORT_BINUNICODE:
    case PICKLE_SHORT_BINSTRING:
    case PICKLE_SHORT_BINBYTES: push_text(m, 1); break;
    case PICKLE_BINUNICODE:
    case PICKLE_BINSTRING:
    case PICKLE_BINBYTES: push_text(m, 4); break;
    case PICKLE_BYTEARRAY8: push_text(m, 8); break;

    case PICKLE_EMPTY_TUPLE:
    case PICKLE_EMPTY_LIST:
    case PICKLE_EMPTY_SET: push(m, pop_items(m, 0)); break;
    case PICKLE_TUPLE1: push(m, pop_items(m, 1)); break;
    case PICKLE_TUPLE2: push(m, pop_items(m, 2)); break;
    case PICKLE_TUPLE3: push(m, pop_items(m, 3)); break;
    case PICKLE_TUPLE:
    case PICKLE_FROZENSET: push(m, pop_items(m, TO_MARK)); break;
    case PICKLE_APPEND: extend(m, DC_PICKLE_SEQUENCE, 1); break;
    case PICKLE_APPENDS:
    case PICKLE_ADDITEMS: extend(m, DC_PICKLE_SEQUENCE, TO_MARK); break;
    case PICKLE_EMPTY_DICT: push_new(m, (dc_pickle){.kind = DC_PICKLE_DICT}); break;
    case PICKLE_SETITEM: extend(m, DC_PICKLE_DICT, 2); break;
    case PICKLE_SETITEMS: extend(m, DC_PICKLE_DICT, TO_MARK); break;

    case PICKLE_GLOBAL: read_global(m); break;
    case PICKLE_STACK_GLOBAL: pop_global(m); break;
    case PICKLE_REDUCE:
    case PICKLE_NEWOBJ: push_object(m); break;
    case PICKLE_NEWOBJ_EX:
        pop(m); /* the keyword arguments */
        push_object(m);
        break;
    case PICKLE_BUILD: set_state(m); break;
    case PICKLE_BINPERSID: push_reference(m); break;
    default: fail(m, "has an unknown opcode");
    }
}

const dc_pickle *dc_pickle_parse(dc_weight_source *source, dc_cursor *cursor, dc_pickle *ids) {
    machine m = {.source = source, .in = cursor, .ids = ids};
    m.spare = dc_source_alloc(source, 1, sizeof *m.spare);
    if (!m.spare) return NULL;
    if (ids) *ids = (dc_pickle){.kind = DC_PICKLE_SEQUENCE};
    while (!cursor->overrun && dc_source_step(source)) {
        dc_pickle_opcode opcode = dc_cursor_uint(cursor, 1);
        if (opcode == PICKLE_STOP) break;
        execute(&m, opcode);
    }
    const dc_pickle *result = top(&m);
    free(m.stack);
    free(m.memo);
    if (cursor->overrun && cursor->at + cursor->left == source->bytes + source->size)
        dc_source_cut_short(source, 0);
    if (cursor->overrun) dc_source_damaged(source, "its pickle has no end");
    return dc_ok(source->ctx) ? result : NULL;
}
