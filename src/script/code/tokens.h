/* Cuts TorchScript's Python into tokens. After an error there are only ends of the text. */
#ifndef DC_SCRIPT_CODE_TOKENS_H
#define DC_SCRIPT_CODE_TOKENS_H

#include "io/weights/weight_source.h"

typedef enum {
    DC_TOKEN_END,
    DC_TOKEN_NEWLINE, /* outside brackets */
    DC_TOKEN_NAME,
    DC_TOKEN_NUMBER,
    DC_TOKEN_STRING, /* with its quotes */
    DC_TOKEN_SIGN
} dc_token_kind;

typedef struct {
    dc_weight_source *source;
    const char *record; /* for messages */
    const char *next;
    int line, brackets;
    int indent; /* of the line that the token is in; after a newline or the end, of what follows */
    dc_token_kind kind;
    const char *text;
    size_t length;
} dc_tokens;

/* At the first token of `text`, which ends with a NUL. */
dc_tokens dc_tokens_of(dc_weight_source *source, const char *record, const char *text);
void dc_next_token(dc_tokens *in);
/* Whether the token is this name or sign. */
bool dc_token_is(const dc_tokens *in, const char *text);
/* The same, and if it is, it moves on. */
bool dc_accept_token(dc_tokens *in, const char *text);
void dc_expect_token(dc_tokens *in, const char *text);
/* The token's text, or a string's value. The source owns it; it is "" after an error. */
const char *dc_token_text(dc_tokens *in);
/* Fails with the place, and ends the text. */
DC_PRINTF(2) void dc_tokens_fail(dc_tokens *in, const char *format, ...);

#endif
