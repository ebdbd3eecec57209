/* A recursive-descent parser. After an error the tokens end and nodes are a spare one, so the rules
 * need no checks of their own. */
#include "script/code/syntax.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/system.h"
#include "script/code/tokens.h"

typedef struct {
    dc_tokens in;
    dc_script_code *code;
    dc_memo variables; /* the places of the function's, by name */
    int depth;
    dc_syntax *spare;
} parser;

static bool is_sound(const parser *p) {
    return dc_ok(p->in.source->ctx);
}

static dc_syntax *make(parser *p, dc_syntax contents) {
    dc_syntax *node = dc_source_alloc(p->in.source, 1, sizeof *node);
    if (!node) return p->spare;
    *node = contents;
    return node;
}

/* Returns where the next item goes. */
static dc_syntax **append(dc_syntax *parent, dc_syntax **end, dc_syntax *item) {
    *end = item;
    parent->count++;
    return &item->next;
}

static void descend(parser *p) {
    if (++p->depth > DC_SYNTAX_MAX_DEPTH)
        dc_tokens_fail(&p->in, "the code passes the limit of %d levels", DC_SYNTAX_MAX_DEPTH);
}

static const char *take_name(parser *p) {
    if (p->in.kind != DC_TOKEN_NAME) dc_tokens_fail(&p->in, "expected a name");
    const char *name = dc_token_text(&p->in);
    dc_next_token(&p->in);
    return name;
}

static const char *join(parser *p, const char *scope, const char *name) {
    dc_weight_source *source = p->in.source;
    if (strlen(scope) + 1 + strlen(name) >= DC_WEIGHT_NAME_SIZE)
        dc_tokens_fail(&p->in, "a name passes the limit of %d bytes", DC_WEIGHT_NAME_SIZE - 1);
    const char *whole =
        is_sound(p) ? dc_pool_format(source->ctx, &source->pool, "%s.%s", scope, name) : NULL;
    return whole ? whole : "";
}

static int declare(parser *p, const char *name) {
    const int *known = dc_memo_find(&p->variables, name, strlen(name));
    if (known) return *known;
    const int place = (int)p->variables.count;
    dc_memo_add(p->in.source->ctx, &p->variables, name, strlen(name), &place, sizeof place, NULL);
    return place;
}

/* Expressions */

static dc_syntax *expression(parser *p);

bool dc_syntax_is_name(const dc_syntax *node, const char *name) {
    return node && node->kind == DC_SYNTAX_GLOBAL && strcmp(node->text, name) == 0;
}

static bool at_keyword(const parser *p) {
    return p->in.kind == DC_TOKEN_NAME && *p->in.next == '=';
}

/* Up to a closing bracket. Returns whether there was a comma. */
static bool items(parser *p, dc_syntax *parent, const char *closing) {
    bool has_comma = false;
    dc_syntax **end = &parent->items;
    while (is_sound(p) && !dc_token_is(&p->in, closing)) {
        const char *keyword = parent->kind == DC_SYNTAX_CALL && at_keyword(p) ? take_name(p) : NULL;
        if (keyword) dc_expect_token(&p->in, "=");
        dc_syntax *item = expression(p);
        item->keyword = keyword;
        end = append(parent, end, item);
        if (parent->kind == DC_SYNTAX_DICT) {
            dc_expect_token(&p->in, ":");
            end = append(parent, end, expression(p));
        }
        if (!dc_accept_token(&p->in, ",")) break;
        has_comma = true;
    }
    dc_expect_token(&p->in, closing);
    return has_comma;
}

static dc_syntax *number(parser *p, bool is_negative) {
    char text[DC_WEIGHT_NAME_SIZE + 1] = "-", *start = text + !is_negative, *end = start;
    dc_syntax node = {.kind = DC_SYNTAX_FLOAT};
    if (p->in.kind == DC_TOKEN_NUMBER || p->in.kind == DC_TOKEN_NAME)
        memcpy(text + 1, p->in.text, p->in.length);
    errno = 0;
    if (strspn(text + 1, "0123456789") == p->in.length) {
        node = (dc_syntax){DC_SYNTAX_INT, .integer = strtoll(start, &end, 10)};
    } else {
        node.number = strtod(start, &end);
        errno = 0;
    }
    if (end == start || *end || errno) dc_tokens_fail(&p->in, "\"%.40s\" is no number", start);
    dc_next_token(&p->in);
    return make(p, node);
}

static dc_syntax *name(parser *p) {
    const int *place = dc_memo_find(&p->variables, p->in.text, p->in.length);
    const char *text = take_name(p);
    if (place) return make(p, (dc_syntax){DC_SYNTAX_LOCAL, .text = text, .integer = *place});
    char whole[DC_WEIGHT_NAME_SIZE] = "";
    size_t length = strlen(text);
    memcpy(whole, text, length + 1);
    while (dc_accept_token(&p->in, ".")) {
        if (p->in.kind != DC_TOKEN_NAME || length + 1 + p->in.length >= sizeof whole) {
            dc_tokens_fail(&p->in, "expected a name, of at most %zu bytes", sizeof whole - 1);
            break;
        }
        whole[length++] = '.';
        memcpy(whole + length, p->in.text, p->in.length);
        length += p->in.length;
        dc_next_token(&p->in);
    }
    text = dc_source_text(p->in.source, whole, length);
    return make(p, (dc_syntax){DC_SYNTAX_GLOBAL, .text = text ? text : ""});
}

static dc_syntax *atom(parser *p) {
    dc_tokens *in = &p->in;
    if (dc_accept_token(in, "-")) return number(p, true);
    if (in->kind == DC_TOKEN_NUMBER || dc_token_is(in, "inf") || dc_token_is(in, "nan"))
        return number(p, false);
    if (dc_accept_token(in, "None")) return make(p, (dc_syntax){.kind = DC_SYNTAX_NONE});
    if (dc_accept_token(in, "True")) return make(p, (dc_syntax){DC_SYNTAX_INT, .integer = 1});
    if (dc_accept_token(in, "False")) return make(p, (dc_syntax){DC_SYNTAX_INT, .integer = 0});
    if (in->kind == DC_TOKEN_NAME) return name(p);
    dc_syntax *node = make(p, (dc_syntax){.kind = DC_SYNTAX_LIST});
    if (in->kind == DC_TOKEN_STRING) {
        *node = (dc_syntax){DC_SYNTAX_TEXT, .text = dc_token_text(in)};
        dc_next_token(in);
    } else if (dc_accept_token(in, "[")) {
        items(p, node, "]");
    } else if (dc_accept_token(in, "{")) {
        node->kind = DC_SYNTAX_DICT;
        items(p, node, "}");
    } else if (dc_accept_token(in, "(")) {
        if (!items(p, node, ")") && node->count == 1) return node->items;
    } else {
        dc_tokens_fail(in, "expected a value, not \"%.*s\"", (int)in->length, in->text);
    }
    return node;
}

/* Some calls only tell TorchScript's compiler of a type, or spell an attribute. */
static dc_syntax *simplify(dc_syntax *call) {
    const dc_syntax *f = call->head;
    dc_syntax *first = call->items, *second = first && call->count == 2 ? first->next : NULL;
    if (second && (dc_syntax_is_name(f, "annotate") || dc_syntax_is_name(f, "unchecked_cast")))
        return second;
    if (dc_syntax_is_name(f, "uninitialized")) *call = (dc_syntax){.kind = DC_SYNTAX_NONE};
    if (second && dc_syntax_is_name(f, "getattr") && second->kind == DC_SYNTAX_TEXT &&
        strlen(second->text) < DC_WEIGHT_NAME_SIZE) {
        first->next = NULL;
        *call = (dc_syntax){DC_SYNTAX_ATTRIBUTE, .head = first, .text = second->text};
    }
    return call;
}

/* A chain such as a.b.c is as deep a tree as brackets are, so each link counts as a level. */
static dc_syntax *expression(parser *p) {
    const int depth = p->depth;
    descend(p);
    dc_syntax *node = atom(p);
    for (;; descend(p)) {
        if (dc_accept_token(&p->in, ".")) {
            node = make(p, (dc_syntax){DC_SYNTAX_ATTRIBUTE, .head = node, .text = take_name(p)});
        } else if (dc_accept_token(&p->in, "[")) {
            node = make(p, (dc_syntax){DC_SYNTAX_SUBSCRIPT, .head = node});
            items(p, node, "]");
        } else if (dc_accept_token(&p->in, "(")) {
            node = make(p, (dc_syntax){DC_SYNTAX_CALL, .head = node});
            items(p, node, ")");
            if (is_sound(p)) node = simplify(node);
        } else {
            break;
        }
    }
    p->depth = depth;
    return node;
}

/* Statements */

static dc_syntax *statement(parser *p);

static void end_line(parser *p) {
    if (p->in.kind != DC_TOKEN_NEWLINE && p->in.kind != DC_TOKEN_END)
        dc_tokens_fail(&p->in, "expected the end of the line, not \"%.*s\"",
                       (int)DC_MIN(p->in.length, 40), p->in.text);
    dc_next_token(&p->in);
}

/* From a colon, through the lines that are indented further than `indent`. */
static dc_syntax *block(parser *p, int indent) {
    dc_syntax list = {.kind = DC_SYNTAX_LIST}, **end = &list.items;
    dc_expect_token(&p->in, ":");
    end_line(p);
    descend(p);
    while (p->in.indent > indent) end = append(&list, end, statement(p));
    p->depth--;
    return list.items;
}

static dc_syntax *unsupported(parser *p, const char *what) {
    return make(p, (dc_syntax){DC_SYNTAX_UNSUPPORTED, .text = what});
}

static dc_syntax *for_loop(parser *p, int indent) {
    dc_syntax *node = make(p, (dc_syntax){DC_SYNTAX_FOR, .integer = declare(p, take_name(p))});
    dc_expect_token(&p->in, "in");
    dc_expect_token(&p->in, "range");
    dc_expect_token(&p->in, "(");
    node->head = expression(p);
    dc_expect_token(&p->in, ")");
    node->items = block(p, indent);
    return node;
}

/* `a = x`, `a : T = x`, `a, b = x, y`, `a, b, = x`, `a : T`, or an expression alone. */
static dc_syntax *assignment(parser *p) {
    dc_syntax *node = make(p, (dc_syntax){.kind = DC_SYNTAX_ASSIGN}), **end = &node->items;
    do {
        end = append(node, end, expression(p));
        if (!dc_accept_token(&p->in, ",")) break;
        node->integer = true;
    } while (is_sound(p) && !dc_token_is(&p->in, "="));
    const bool has_type = dc_accept_token(&p->in, ":");
    if (has_type) expression(p);
    if (!dc_accept_token(&p->in, "="))
        return has_type ? make(p, (dc_syntax){.kind = DC_SYNTAX_NONE}) : node->items;
    node->head = expression(p);
    if (dc_token_is(&p->in, ",")) {
        dc_syntax *list = make(p, (dc_syntax){.kind = DC_SYNTAX_LIST});
        end = append(list, &list->items, node->head);
        while (dc_accept_token(&p->in, ",") && p->in.kind != DC_TOKEN_NEWLINE)
            end = append(list, end, expression(p));
        node->head = list;
    }
    for (dc_syntax *target = node->items; target && is_sound(p); target = target->next) {
        if (target->kind != DC_SYNTAX_LOCAL && target->kind != DC_SYNTAX_GLOBAL)
            return unsupported(p, "assignment to an attribute");
        target->kind = DC_SYNTAX_LOCAL;
        target->integer = declare(p, target->text);
    }
    return node;
}

static dc_syntax *statement(parser *p) {
    dc_tokens *in = &p->in;
    const int indent = in->indent;
    if (dc_accept_token(in, "for")) return for_loop(p, indent);
    if (dc_accept_token(in, "with")) {
        while (in->kind != DC_TOKEN_END && !dc_token_is(in, ":")) dc_next_token(in);
        block(p, indent);
        return unsupported(p, "the with statement");
    }
    const bool is_if = dc_accept_token(in, "if");
    if (is_if || dc_accept_token(in, "while")) {
        dc_syntax *node =
            make(p, (dc_syntax){is_if ? DC_SYNTAX_IF : DC_SYNTAX_WHILE, .head = expression(p)});
        node->items = block(p, indent);
        if (is_if && in->indent == indent && dc_accept_token(in, "else"))
            node->rest = block(p, indent);
        return node;
    }
    dc_syntax *node;
    if (dc_accept_token(in, "pass"))
        node = make(p, (dc_syntax){.kind = DC_SYNTAX_NONE});
    else if (dc_accept_token(in, "return"))
        node = make(p, (dc_syntax){DC_SYNTAX_RETURN, .head = expression(p)});
    else
        node = assignment(p);
    end_line(p);
    return node;
}

/* Definitions */

static void add_function(parser *p, dc_script_function contents, const char *word) {
    dc_weight_source *source = p->in.source;
    dc_script_function *f = dc_pool_copy(source->ctx, &source->pool, &contents, sizeof contents);
    if (!is_sound(p) || !dc_name_map_add(source, &p->code->functions, f->name, f)) return;
    dc_script_function *first = dc_name_map_find(&p->code->namesakes, word);
    if (first) {
        f->namesake = first->namesake;
        first->namesake = f;
    } else {
        dc_name_map_add(source, &p->code->namesakes, word, f);
    }
}

static dc_syntax *parameter(parser *p) {
    dc_syntax *node = make(p, (dc_syntax){DC_SYNTAX_LOCAL, .keyword = take_name(p)});
    if (dc_accept_token(&p->in, ":")) node->rest = expression(p);
    if (dc_accept_token(&p->in, "=")) node->head = expression(p);
    return node;
}

static void function(parser *p, const char *scope, int indent) {
    const char *word = take_name(p);
    dc_script_function f = {join(p, scope, word),
                            .parameters = make(p, (dc_syntax){.kind = DC_SYNTAX_LIST})};
    dc_syntax **end = &f.parameters->items;
    dc_memo_release(&p->variables);
    dc_expect_token(&p->in, "(");
    while (is_sound(p) && !dc_token_is(&p->in, ")")) {
        end = append(f.parameters, end, parameter(p));
        if (!dc_accept_token(&p->in, ",")) break;
    }
    dc_expect_token(&p->in, ")");
    if (dc_accept_token(&p->in, "->")) expression(p);
    for (const dc_syntax *a = f.parameters->items; a && is_sound(p); a = a->next)
        declare(p, a->keyword);
    if ((int)p->variables.count != f.parameters->count)
        dc_tokens_fail(&p->in, "two parameters have one name");
    f.body = block(p, indent);
    f.variable_count = (int)p->variables.count;
    dc_memo_release(&p->variables);
    add_function(p, f, word);
}

static void list_parameters(parser *p, dc_script_class *c) {
    dc_expect_token(&p->in, "=");
    const dc_syntax *names = expression(p);
    for (dc_syntax *item = names->items; item && is_sound(p); item = item->next)
        if (item->kind == DC_SYNTAX_TEXT)
            dc_name_map_add(p->in.source, &c->parameters, item->text, item);
}

/* The pickle has the attributes' values, and PyTorch writes constants out where they are used. */
static void skip_line(parser *p) {
    while (p->in.kind != DC_TOKEN_NEWLINE && p->in.kind != DC_TOKEN_END) dc_next_token(&p->in);
    dc_next_token(&p->in);
}

static void class_body(parser *p, const char *scope) {
    dc_script_class *c = dc_source_alloc(p->in.source, 1, sizeof *c);
    const char *whole = join(p, scope, take_name(p));
    if (!is_sound(p)) return;
    dc_name_map_add(p->in.source, &p->code->classes, whole, c);
    c->is_tuple = dc_accept_token(&p->in, "(") && dc_token_is(&p->in, "NamedTuple");
    skip_line(p);
    while (p->in.indent > 0) {
        const int indent = p->in.indent;
        if (dc_accept_token(&p->in, "def")) {
            function(p, whole, indent);
            continue;
        }
        if (dc_accept_token(&p->in, "__parameters__")) list_parameters(p, c);
        skip_line(p);
    }
}

/* "code/a/b.py" defines the names in "a.b". */
static const char *scope_of(dc_weight_source *source, const char *record) {
    char *scope =
        dc_source_text(source, record + strlen("code/"), strlen(record) - strlen("code/.py"));
    for (char *c = scope; c && *c; c++)
        if (*c == '/') *c = '.';
    return scope;
}

void dc_script_parse(dc_weight_source *source, dc_script_code *code, const char *record,
                     const char *text) {
    parser p = {dc_tokens_of(source, record, text), code,
                .spare = dc_source_alloc(source, 1, sizeof *p.spare)};
    const char *scope = scope_of(source, record);
    dc_locale previous = dc_c_locale_begin();
    while (is_sound(&p) && p.in.kind != DC_TOKEN_END) {
        if (dc_accept_token(&p.in, "class"))
            class_body(&p, scope);
        else if (dc_accept_token(&p.in, "def"))
            function(&p, scope, 0);
        else
            skip_line(&p);
    }
    dc_c_locale_end(previous);
    dc_memo_release(&p.variables);
}
