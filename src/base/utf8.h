/* Unicode, by utf8proc. Files of text must be UTF-8, but file names often are not. */
#ifndef DC_BASE_UTF8_H
#define DC_BASE_UTF8_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { DC_REPLACEMENT_CHARACTER = 0xFFFD };

/* Returns the character at *text, which is not the final NUL, and moves past it. A byte that starts
 * no valid sequence is passed alone, as the replacement character. */
uint32_t dc_utf8_next(const char **text);
/* The first byte that starts no valid sequence, or NULL if there is none. */
const char *dc_utf8_fault(const char *text, size_t size);

/* Whether a terminal would act on the character, or break or turn around the line at it. */
bool dc_is_control(uint32_t character);
/* For users' text on a terminal. Each control code, and each byte that is not UTF-8, becomes "?":
 * in place, or as the text is printed. */
void dc_utf8_clean(char *text);
void dc_utf8_print(FILE *stream, const char *text);

#endif
