/* The code of a TorchScript archive, as a tree. It is the small part of Python that PyTorch prints:
 * every operator is a call, and there is no break, continue or early return. */
#ifndef DC_SCRIPT_CODE_SYNTAX_H
#define DC_SCRIPT_CODE_SYNTAX_H

#include "io/weights/weight_source.h"

enum { DC_SYNTAX_MAX_DEPTH = 200 };

typedef enum {
    DC_SYNTAX_NONE,
    DC_SYNTAX_INT, /* or a bool */
    DC_SYNTAX_FLOAT,
    DC_SYNTAX_TEXT,
    DC_SYNTAX_LOCAL,     /* `integer` is its place among the function's variables */
    DC_SYNTAX_GLOBAL,    /* `text` is a dotted name, such as "torch.relu" */
    DC_SYNTAX_ATTRIBUTE, /* head.text */
    DC_SYNTAX_SUBSCRIPT, /* head[items] */
    DC_SYNTAX_CALL,      /* head(items) */
    DC_SYNTAX_LIST,      /* or a tuple */
    DC_SYNTAX_DICT,      /* `items` are key, value, key, value... */
    DC_SYNTAX_ASSIGN,    /* items = head, which is unpacked if `integer` is set */
    DC_SYNTAX_IF,        /* if head: items, else: rest */
    DC_SYNTAX_FOR,       /* for the variable `integer` in range(head): items */
    DC_SYNTAX_WHILE,     /* while head: items */
    DC_SYNTAX_RETURN,
    DC_SYNTAX_UNSUPPORTED /* a statement that `text` describes */
} dc_syntax_kind;

typedef struct dc_syntax dc_syntax;
struct dc_syntax {
    dc_syntax_kind kind;
    int count; /* of items */
    dc_syntax *head, *items, *rest;
    dc_syntax *next; /* among its parent's items */
    const char *text;
    const char *keyword; /* of an argument that is passed by name; the name of a parameter */
    union {
        int64_t integer;
        double number;
    };
    const struct dc_script_op *op; /* of a call, once it has been linked */
};

typedef struct dc_script_function dc_script_function;
struct dc_script_function {
    const char *name;      /* in full, as "__torch__.Net.forward" */
    dc_syntax *parameters; /* its items have their default in `head`, and their type in `rest` */
    dc_syntax *body;
    int variable_count;           /* the parameters come first */
    dc_script_function *namesake; /* the next with the same last word in its name */
    bool is_reached;
};

typedef struct {
    bool is_tuple;          /* a NamedTuple */
    dc_name_map parameters; /* has the names of the attributes that train */
} dc_script_class;

/* A zeroed value is empty. The source owns all that it holds. */
typedef struct {
    dc_name_map functions, classes; /* by their full names */
    dc_name_map namesakes;          /* the first function for each last word */
} dc_script_code;

/* Adds the classes and functions of one record, such as "code/__torch__/torch/nn/functional.py". */
void dc_script_parse(dc_weight_source *source, dc_script_code *code, const char *record,
                     const char *text);

/* Whether the node is this global name. Accepts NULL. */
bool dc_syntax_is_name(const dc_syntax *node, const char *name);

#define DC_EACH_SYNTAX(item, first) for (dc_syntax * (item) = (first); item; (item) = (item)->next)

#endif
