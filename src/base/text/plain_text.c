#include "base/text/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/os/file.h"
#include "base/utf8.h"

static int32_t utf16_unit(const char *at, bool is_big_endian) {
    return (uint8_t)at[!is_big_endian] << 8 | (uint8_t)at[is_big_endian];
}

/* The bytes start with a byte-order mark. */
static char *from_utf16(dc_ctx *ctx, const char *path, const char *bytes, size_t *size) {
    enum { HIGH = 0xD800, LOW = 0xDC00, HALF = 0x400 }; /* the two halves of a surrogate pair */
    char *text = dc_alloc(ctx, *size / 2 * 3 + 1, 1);
    if (!text) return NULL;
    const bool is_big_endian = *bytes == '\xFE';
    size_t at = 2, used = 0;
    while (at + 2 <= *size) {
        int32_t c = utf16_unit(bytes + at, is_big_endian);
        int32_t next = at + 4 <= *size ? utf16_unit(bytes + at + 2, is_big_endian) : 0;
        bool is_pair = c >= HIGH && c < LOW && next >= LOW && next < LOW + HALF;
        if (is_pair) c = 0x10000 + (c - HIGH) * HALF + (next - LOW);
        if (!utf8proc_codepoint_valid(c)) break;
        used += (size_t)utf8proc_encode_char(c, (uint8_t *)text + used);
        at += is_pair ? 4 : 2;
    }
    bool is_whole = at == *size;
    *size = used;
    if (is_whole) return text;
    dc_fail(ctx, DC_ERR_DATA, "%s: cannot read the file as UTF-16; save it as UTF-8", path);
    free(text);
    return NULL;
}

static bool expect_utf8(dc_ctx *ctx, const char *path, const char *text, size_t size) {
    const char *fault = dc_utf8_fault(text, size);
    if (!fault) return true;
    long line = 1;
    for (; text < fault; text++) line += *text == '\n';
    dc_fail(ctx, DC_ERR_DATA,
            "%s:%ld: the byte 0x%02X is not UTF-8; save the file in that encoding", path, line,
            (uint8_t)*fault);
    return false;
}

char *dc_text_read(dc_ctx *ctx, const char *path, size_t limit, size_t *size) {
    char *bytes = dc_file_read(ctx, path, limit, size);
    if (!bytes) return NULL;
    if (dc_starts_with(bytes, "\xFF\xFE") || dc_starts_with(bytes, "\xFE\xFF")) {
        char *text = from_utf16(ctx, path, bytes, size);
        free(bytes);
        return text;
    }
    if (dc_starts_with(bytes, DC_UTF8_MARK)) {
        *size -= 3;
        memmove(bytes, bytes + 3, *size + 1);
    }
    if (expect_utf8(ctx, path, bytes, *size)) return bytes;
    free(bytes);
    return NULL;
}

char *dc_text_trim(char *text) {
    size_t length = strlen(text);
    while (length && strchr(DC_SPACES, text[length - 1])) text[--length] = '\0';
    return text + strspn(text, DC_SPACES);
}

bool dc_text_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && !end[strspn(end, DC_SPACES)];
}
