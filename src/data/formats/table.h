/* Tables as programs and spreadsheets save them, in any locale. */
#ifndef DC_DATA_FORMATS_TABLE_H
#define DC_DATA_FORMATS_TABLE_H

#include "base/context.h"

enum { DC_MAX_COLUMNS = 256 };

/* Start with the text, which reading changes, its separator, and zeros. */
typedef struct {
    char *rest;
    char separator;
    int line, lines_read;        /* where the current row starts, and ends */
    char *cells[DC_MAX_COLUMNS]; /* without quotes, and trimmed */
    int count;                   /* up to the last that is not empty */
    const char *fault;           /* what is wrong with the row, or NULL */
} dc_table;

/* Reads the next row that is not empty. False at the end. */
bool dc_table_next(dc_table *table);

/* Which of "." and "," a table's numbers have shown to be their decimal mark. */
typedef struct {
    bool has_point, has_comma;
} dc_decimal_marks;

/* Show it every number of the table before reading any. */
void dc_decimal_marks_add(dc_decimal_marks *marks, const char *cell);
/* Returns what is wrong with the cell, to follow it in a message; or NULL. */
const char *dc_table_number(dc_decimal_marks marks, const char *cell, double *number);

#endif
