#include "script/code/tokens.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void end(dc_tokens *in) {
    in->kind = DC_TOKEN_END;
    in->next = in->text = "";
    in->length = 0;
    in->indent = -1;
}

void dc_tokens_fail(dc_tokens *in, const char *format, ...) {
    char cause[256];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    dc_source_fail(in->source, "%s:%d: %s", in->record, in->line, cause);
    end(in);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (unsigned char)c >= 0x80;
}

/* Passes empty lines and comments, and measures the indent of the next line of code. */
static void start_line(dc_tokens *in) {
    for (;; in->next++, in->line++) {
        in->indent = (int)strspn(in->next, " ");
        in->next += in->indent;
        if (*in->next == '#') in->next += strcspn(in->next, "\n");
        if (*in->next != '\n') break;
    }
    if (!*in->next) in->indent = -1;
}

static const char *end_of_number(const char *c) {
    while (is_digit(*c) || *c == '.' || is_letter(*c) || ((*c == '-' || *c == '+') && c[-1] == 'e'))
        c++;
    return c;
}

/* NULL if it has none. */
static const char *end_of_string(const char *start) {
    const char *c = start + 1;
    for (; *c != *start; c++) {
        c += *c == '\\';
        if (!*c || *c == '\n') return NULL;
    }
    return c + 1;
}

void dc_next_token(dc_tokens *in) {
    const char *c = in->next;
    for (; *c == ' ' || (*c == '\n' && in->brackets > 0); c++) in->line += *c == '\n';
    if (!*c || !dc_source_step(in->source)) {
        end(in);
        return;
    }
    in->text = c;
    if (*c == '\n' || *c == '#') {
        in->kind = DC_TOKEN_NEWLINE;
        in->length = 0;
        in->next = c;
        start_line(in);
        return;
    }
    if (is_letter(*c)) {
        in->kind = DC_TOKEN_NAME;
        while (is_letter(*c) || is_digit(*c)) c++;
    } else if (is_digit(*c)) {
        in->kind = DC_TOKEN_NUMBER;
        c = end_of_number(c);
    } else if (*c == '"' || *c == '\'') {
        in->kind = DC_TOKEN_STRING;
        c = end_of_string(c);
    } else {
        in->kind = DC_TOKEN_SIGN;
        in->brackets += (strchr("([{", *c) != NULL) - (strchr(")]}", *c) != NULL);
        c += c[0] == '-' && c[1] == '>' ? 2 : 1;
    }
    if (!c) {
        dc_tokens_fail(in, "a string has no end");
        return;
    }
    in->length = (size_t)(c - in->text);
    in->next = c;
    if (in->kind != DC_TOKEN_STRING && in->length >= DC_WEIGHT_NAME_SIZE)
        dc_tokens_fail(in, "a name passes the limit of %d bytes", DC_WEIGHT_NAME_SIZE - 1);
}

dc_tokens dc_tokens_of(dc_weight_source *source, const char *record, const char *text) {
    dc_tokens in = {source, record, text, .line = 1};
    start_line(&in);
    dc_next_token(&in);
    return in;
}

bool dc_token_is(const dc_tokens *in, const char *text) {
    return in->length == strlen(text) && memcmp(in->text, text, in->length) == 0;
}

bool dc_accept_token(dc_tokens *in, const char *text) {
    if (!dc_token_is(in, text)) return false;
    dc_next_token(in);
    return true;
}

void dc_expect_token(dc_tokens *in, const char *text) {
    if (!dc_accept_token(in, text))
        dc_tokens_fail(in, "expected \"%s\", not \"%.*s\"", text, (int)DC_MIN(in->length, 40),
                       in->text);
}

/* PyTorch writes the bytes that are not printable ASCII in octal. */
static void unescape(char *text) {
    static const char letters[] = "abfnrtv", codes[] = "\a\b\f\n\r\t\v";
    char *out = text;
    for (const char *c = text; *c;) {
        if (*c != '\\' || !c[1]) {
            *out++ = *c++;
        } else if (is_digit(*++c)) {
            int code = 0;
            for (int i = 0; i < 3 && is_digit(*c); i++) code = 8 * code + *c++ - '0';
            *out++ = (char)code;
        } else {
            const char *letter = strchr(letters, *c);
            *out++ = *(letter ? &codes[letter - letters] : c);
            c++;
        }
    }
    *out = '\0';
}

const char *dc_token_text(dc_tokens *in) {
    const size_t quote = in->kind == DC_TOKEN_STRING;
    char *text = dc_source_text(in->source, in->text + quote, in->length - 2 * quote);
    if (text && quote) unescape(text);
    return text ? text : "";
}
