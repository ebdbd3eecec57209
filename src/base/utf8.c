#include "base/utf8.h"

#include <string.h>
#include <utf8proc.h>

#include "base/macros.h"

/* The length of the character at `text`, or 0 if no valid one starts there. */
static int decode(const char *text, size_t size, int32_t *character) {
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size, character);
    return length > 0 ? (int)length : 0;
}

uint32_t dc_utf8_next(const char **text) {
    int32_t character;
    int length = decode(*text, strnlen(*text, 4), &character);
    *text += DC_MAX(length, 1);
    return length ? (uint32_t)character : DC_REPLACEMENT_CHARACTER;
}

const char *dc_utf8_fault(const char *text, size_t size) {
    for (const char *end = text + size; text < end;) {
        int32_t character;
        int length = (uint8_t)*text < 0x80 ? 1 : decode(text, (size_t)(end - text), &character);
        if (!length) return text;
        text += length;
    }
    return NULL;
}

bool dc_is_control(uint32_t c) {
    utf8proc_category_t category = utf8proc_category((int32_t)c);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP || (c >= 0x202A && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

/* Moves past a character, and returns the bytes to show for it, and their count. */
static const char *next_shown(const char **text, int *length) {
    int32_t character;
    const char *start = *text;
    *length = decode(start, strnlen(start, 4), &character);
    *text += DC_MAX(*length, 1);
    if (*length && !dc_is_control((uint32_t)character)) return start;
    *length = 1;
    return "?";
}

void dc_utf8_clean(char *text) {
    int length;
    for (const char *rest = text; *rest; text += length) {
        const char *shown = next_shown(&rest, &length);
        memmove(text, shown, (size_t)length);
    }
    *text = '\0';
}

void dc_utf8_print(FILE *stream, const char *text) {
    while (*text) {
        int length;
        const char *shown = next_shown(&text, &length);
        fwrite(shown, 1, (size_t)length, stream);
    }
}
