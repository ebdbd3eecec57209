#include "data/formats/table.h"

#include <string.h>

#include "base/text/text.h"

#define DIGITS "0123456789"

enum { NUMBER_SIZE = 64 };

/* From an opening quote. Moves the cell's text to `to`, and returns what follows the quotes. */
static char *unquote(dc_table *t, char *at, char **to) {
    for (at++; *at && (*at != '"' || at[1] == '"'); at++) {
        t->lines_read += *at == '\n';
        at += *at == '"';
        *(*to)++ = *at;
    }
    if (!*at) t->fault = "a quote is never closed";
    return at + (*at == '"');
}

/* Returns whether the row goes on. */
static bool read_cell(dc_table *t, int column) {
    char *at = t->rest + strspn(t->rest, " "), *cell = at, *to = at;
    if (*at == '"') at = unquote(t, at, &to);
    while (*at && *at != t->separator && *at != '\r' && *at != '\n') *to++ = *at++;
    char end = *at;
    t->rest = end ? at + 1 + (end == '\r' && at[1] == '\n') : NULL;
    *to = '\0';
    cell = dc_text_trim(cell);
    if (column < DC_MAX_COLUMNS) t->cells[column] = cell;
    if (*cell && column < DC_MAX_COLUMNS) t->count = column + 1;
    if (*cell && column >= DC_MAX_COLUMNS)
        t->fault = "there are more columns than the limit of 256";
    return end && end == t->separator;
}

bool dc_table_next(dc_table *t) {
    for (t->count = 0, t->fault = NULL; t->rest && !t->count && !t->fault;) {
        t->line = ++t->lines_read;
        for (int column = 0; read_cell(t, column);) column += column < DC_MAX_COLUMNS;
    }
    return t->count || t->fault;
}

/* The length of a space or an apostrophe that parts thousands, or 0. */
static size_t gap_at(const char *at) {
    static const char *const gaps[] = {" ", "'", "\u00A0", "\u202F", "\u2019"};
    for (int i = 0; i < DC_COUNT(gaps); i++)
        if (dc_starts_with(at, gaps[i]) && strspn(at + strlen(gaps[i]), DIGITS) == 3)
            return strlen(gaps[i]);
    return 0;
}

/* The cell's last "." or ",", if that can only be a decimal mark, as that of 1,234 need not be. */
static char sure_mark(const char *cell) {
    const char *digits = cell + strspn(cell, "+-"), *first = strpbrk(digits, ".,"), *last = first;
    for (const char *at = first; at; at = strpbrk(at + 1, ".,")) last = at;
    if (!first) return '\0';
    if (first != last) return *first != *last ? *last : '\0';
    size_t before = (size_t)(first - digits);
    bool may_group =
        before >= 1 && before <= 3 && *digits != '0' && strspn(first + 1, DIGITS) == 3 && !first[4];
    /* No image has 100,000 pixels a side. */
    return may_group && before < 3 ? '\0' : *first;
}

void dc_decimal_marks_add(dc_decimal_marks *marks, const char *cell) {
    if (cell[strspn(cell, DIGITS ".,+-eE")]) return;
    marks->has_point |= sure_mark(cell) == '.';
    marks->has_comma |= sure_mark(cell) == ',';
}

const char *dc_table_number(dc_decimal_marks marks, const char *cell, double *number) {
    char text[NUMBER_SIZE], decimal = sure_mark(cell);
    if (strlen(cell) >= sizeof text) return "is not a number";
    if (!decimal && strpbrk(cell, ".,") && marks.has_point == marks.has_comma)
        return "may have a decimal mark or a thousands separator; save the numbers without "
               "separators, or with another count of decimals than three";
    if (!decimal) decimal = marks.has_comma ? ',' : '.';
    size_t length = 0;
    for (const char *at = cell; *at; at++) {
        bool groups = (*at == '.' || *at == ',') && *at != decimal;
        if (groups && strspn(at + 1, DIGITS) != 3) return "is not a number";
        if (length && gap_at(at))
            at += gap_at(at) - 1;
        else if (!groups)
            text[length++] = *at == decimal ? '.' : *at;
    }
    text[length] = '\0';
    return dc_text_number(text, number) ? NULL : "is not a number";
}
