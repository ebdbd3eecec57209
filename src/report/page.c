#include "report/page.h"

#include <stdarg.h>
#include <string.h>

#include "base/utf8.h"

const char *const dc_outcome_names[DC_UNCOUNTED] = {"Hit",       "Wrong class", "Loose box",
                                                    "Duplicate", "Background",  "Missed"};

void dc_page_put(dc_page *page, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(page->stream, format, args);
    va_end(args);
}

/* NULL for a character that stands for itself. */
static const char *escape(uint32_t character) {
    switch (character) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    case '\'': return "&#39;";
    default:
        return character < ' ' || character == DC_REPLACEMENT_CHARACTER ? "\xEF\xBF\xBD" : NULL;
    }
}

const char *dc_page_text(dc_page *page, const char *text) {
    char *safe = dc_pool_alloc(page->ctx, &page->pool, strlen(text) + 1, strlen("&quot;"));
    if (!safe) return "";
    for (char *end = safe; *text;) {
        const char *start = text, *escaped = escape(dc_utf8_next(&text));
        end += escaped ? sprintf(end, "%s", escaped)
                       : sprintf(end, "%.*s", (int)(text - start), start);
    }
    return safe;
}

const char *dc_page_class(dc_page *page, int label) {
    return dc_page_text(page, page->set->classes[label].name);
}

void dc_page_put_base64(dc_page *page, const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        int count = (int)DC_MIN(size - at, 3);
        uint32_t group = 0;
        for (int i = 0; i < count; i++) group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (int i = 0; i < 4; i++)
            fputc(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', page->stream);
    }
}

dc_page_number dc_page_score(double score) {
    dc_page_number number = {"&ndash;"};
    if (score != DC_NO_SCORE) snprintf(number.text, sizeof number.text, "%.3f", score);
    return number;
}

dc_page_number dc_page_threshold(double threshold) {
    dc_page_number number;
    snprintf(number.text, sizeof number.text, "%.9f", threshold);
    for (size_t end = strlen(number.text); end > strlen("0.00") && number.text[end - 1] == '0';)
        number.text[--end] = '\0';
    return number;
}
