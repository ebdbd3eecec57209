/* Text as other people's programs write it. */
#ifndef DC_BASE_PLAIN_TEXT_H
#define DC_BASE_PLAIN_TEXT_H

#include "base/context.h"

#define DC_SPACES " \t\r\n"
#define DC_UTF8_MARK "\xEF\xBB\xBF"

/* As dc_file_read, but a byte-order mark is removed, and UTF-16 that has one becomes UTF-8. Any
 * other text must be UTF-8 already. */
char *dc_text_read(dc_ctx *ctx, const char *path, size_t limit, size_t *size);
/* Cuts the spaces off the end in place, and returns the first character that is not one. */
char *dc_text_trim(char *text);
/* Whether the whole text, spaces aside, is a number in the thread's locale. "nan" is one. */
bool dc_text_number(const char *text, double *number);

#endif
