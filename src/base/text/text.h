/* Comparing names, and making messages that people read. */
#ifndef DC_BASE_TEXT_TEXT_H
#define DC_BASE_TEXT_TEXT_H

#include "base/context.h"
#include "base/pool.h"

bool dc_starts_with(const char *text, const char *start);
/* As strcmp and strncmp, but the case of ASCII's letters does not count, in any locale. */
int dc_strcasecmp(const char *a, const char *b);
int dc_strncasecmp(const char *a, const char *b, size_t length);
/* Ends the text at the first of the separators and returns it, leaving in *rest what follows, or
 * NULL if there was no separator. Returns NULL once *rest is. */
char *dc_strsep(char **rest, const char *separators);
/* Whether the whole text fits a shell's pattern, with *, ?, sets such as [!0-9], and backslashes.
 */
bool dc_wildcard_matches(const char *pattern, const char *text);

/* A copy without what does not tell two names apart: case, no-break spaces, and whether accents are
 * written separately. Text that is not UTF-8 is copied as it is. NULL with an error. */
char *dc_utf8_fold(dc_ctx *ctx, dc_pool *pool, const char *text);

/* Single-character edits between two names, ignoring case. Only 127 bytes of each count. */
int dc_edit_distance(const char *a, const char *b);
/* Whether `typed` is close enough to `known` to be a slip for it. */
bool dc_is_near(const char *typed, const char *known);

/* Appends to the string in a buffer of `size` bytes, cutting what does not fit. */
DC_PRINTF(3) void dc_append(char *text, size_t size, const char *format, ...);

typedef struct {
    char text[48];
} dc_duration;
/* Whole seconds as "1d2h5s": parts that are zero are left out. */
dc_duration dc_format_duration(double seconds);

/* Text as other people's programs write it. */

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
