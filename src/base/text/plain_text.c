#include "base/text/text.h"

#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/utf8.h"

static char *from_utf16(dc_ctx *ctx, const char *path, char *bytes, size_t *size) {
    size_t room = *size / 2 * 3;
    char *text = dc_alloc(ctx, room + 1, 1), *end = text;
    if (!text) return NULL;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    bool converted = opened && iconv(converter, &bytes, size, &end, &room) != (size_t)-1;
    if (opened) iconv_close(converter);
    *size = (size_t)(end - text);
    if (converted) return text;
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
