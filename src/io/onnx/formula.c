#include "io/onnx/formula.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/system.h"

enum { LONGEST_FORMULA = 1024, LONGEST_LIST = 32 };

typedef struct {
    dc_onnx_graph *g;
    const char *text, *at;
} parser;

/* A list, or one number without brackets. It is of floats if any item is written as one. */
typedef struct {
    int rank, count;
    bool is_float;
    int64_t ints[LONGEST_LIST];
    float floats[LONGEST_LIST];
} numbers;

static const char *parse_sum(parser *p);

static void fail(parser *p) {
    dc_fail(p->g->ctx, DC_ERR_USAGE, "cannot read the ONNX formula \"%s\" at \"%s\"", p->text,
            p->at);
}

/* After an error the text seems to have ended, which ends every loop. */
static char peek(parser *p) {
    while (*p->at == ' ') p->at++;
    return dc_ok(p->g->ctx) ? *p->at : '\0';
}

static bool take(parser *p, char c) {
    if (peek(p) != c) return false;
    p->at++;
    return true;
}

static void expect(parser *p, char c) {
    if (!take(p, c)) fail(p);
}

static bool at_numbers(parser *p) {
    char c = peek(p);
    return c == '[' || c == '-' || isdigit((unsigned char)c);
}

static numbers parse_numbers(parser *p) {
    numbers n = {.rank = take(p, '[')};
    do {
        char *int_end, *float_end;
        n.ints[n.count] = strtoll(p->at, &int_end, 10);
        n.floats[n.count++] = strtof(p->at, &float_end);
        n.is_float |= float_end != int_end;
        if (float_end == p->at) fail(p);
        p->at = float_end;
    } while (n.rank && n.count < LONGEST_LIST && take(p, ','));
    if (n.rank) expect(p, ']');
    return n;
}

static const char *parse_word(parser *p) {
    int length = 0;
    peek(p);
    for (const char *c = p->at; isalnum((unsigned char)*c) || *c == '_' || *c == '.'; c++) length++;
    if (!length) fail(p);
    const char *word = dc_pool_format(p->g->ctx, &p->g->pool, "%.*s", length, p->at);
    p->at += length;
    return dc_ok(p->g->ctx) ? word : "";
}

static void parse_attribute(parser *p, dc_onnx_node *node) {
    dc_onnx_attribute attribute = {.name = parse_word(p)};
    numbers n = {0};
    expect(p, '=');
    if (at_numbers(p))
        n = parse_numbers(p);
    else
        attribute.text = parse_word(p);
    if (n.is_float && n.rank) fail(p);
    attribute.number = n.floats[0];
    attribute.ints = n.ints;
    attribute.count = n.is_float ? 0 : n.count;
    attribute.is_list = n.rank;
    dc_onnx_node_attribute(p->g, node, attribute);
}

/* The node that a word stands for. A cast has its attribute already. */
static dc_onnx_node resolve(dc_onnx_graph *g, const char *word) {
    static const struct {
        const char *word;
        dc_onnx_type type;
    } casts[] = {
        {"f32", DC_ONNX_F32}, {"f64", DC_ONNX_F64}, {"i32", DC_ONNX_I32}, {"i64", DC_ONNX_I64}};
    dc_onnx_node node = {.op = word};
    for (int i = 0; i < DC_COUNT(casts); i++) {
        if (strcmp(word, casts[i].word) != 0) continue;
        node.op = "Cast";
        dc_onnx_node_int(g, &node, "to", casts[i].type);
    }
    return node;
}

static const char *parse_call(parser *p, const char *word) {
    dc_onnx_node node = resolve(p->g, word);
    if (take(p, ':')) node.out_count = (int)parse_numbers(p).ints[0];
    if (take(p, '<')) {
        do parse_attribute(p, &node);
        while (take(p, ','));
        expect(p, '>');
    }
    expect(p, '(');
    do dc_onnx_node_input(p->g, &node, parse_sum(p));
    while (take(p, ','));
    expect(p, ')');
    return dc_onnx_add_node(p->g, &node);
}

static const char *parse_operand(parser *p) {
    if (at_numbers(p)) {
        numbers n = parse_numbers(p);
        return n.is_float ? dc_onnx_constant(p->g, DC_ONNX_F32, n.rank, &n.count, n.floats)
                          : dc_onnx_constant(p->g, DC_ONNX_I64, n.rank, &n.count, n.ints);
    }
    if (take(p, '(')) {
        const char *value = parse_sum(p);
        expect(p, ')');
        return value;
    }
    const char *word = parse_word(p);
    char next = peek(p);
    if (next == '(' || next == '<' || next == ':') return parse_call(p, word);
    return strcmp(word, "_") == 0 ? "" : word;
}

static const char *combine(parser *p, const char *op, const char *left, const char *right) {
    dc_onnx_node node = {.op = op};
    dc_onnx_node_input(p->g, &node, left);
    dc_onnx_node_input(p->g, &node, right);
    return dc_onnx_add_node(p->g, &node);
}

static const char *parse_product(parser *p) {
    const char *value = parse_operand(p);
    while (peek(p) == '*' || peek(p) == '/') {
        const char *op = *p->at++ == '*' ? "Mul" : "Div";
        value = combine(p, op, value, parse_operand(p));
    }
    return value;
}

static const char *parse_sum(parser *p) {
    const char *value = parse_product(p);
    while (peek(p) == '+' || peek(p) == '-') {
        const char *op = *p->at++ == '+' ? "Add" : "Sub";
        value = combine(p, op, value, parse_product(p));
    }
    return value;
}

const char *dc_onnx(dc_onnx_graph *g, const char *format, ...) {
    char text[LONGEST_FORMULA];
    dc_locale previous = dc_c_locale_begin();
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (length >= LONGEST_FORMULA)
        dc_fail(g->ctx, DC_ERR_USAGE, "the ONNX formula \"%s\" is too long", format);
    parser p = {g, text, text};
    const char *value = parse_sum(&p);
    if (peek(&p)) fail(&p);
    dc_c_locale_end(previous);
    return dc_ok(g->ctx) ? value : "";
}
