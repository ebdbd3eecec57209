/* The lines of a split list, as programs and people write them. */
#ifndef DC_DATA_FORMATS_SPLIT_LIST_H
#define DC_DATA_FORMATS_SPLIT_LIST_H

#include "base/os/file.h"

/* Start with the text, which reading changes, and zeros. */
typedef struct {
    char *rest;
    const char *line_end;
    int line; /* the number of the last one given */
} dc_split_list;

/* The next line that is not blank, trimmed and with forward slashes; or NULL. */
char *dc_split_list_next(dc_split_list *list);

/* A name may have spaces, so only the files can tell where a line's further fields begin. */
typedef struct {
    char name[DC_PATH_SIZE];  /* without quotes */
    const char *end, *fields; /* in the line: where it ends, and what follows */
} dc_list_entry;

/* Gives the ways to read a line, each with a shorter name than the last, and then false. Start
 * with `end` NULL. */
bool dc_list_entry_next(dc_list_entry *entry, const char *line);
/* Whether the fields are a whole number, as in VOC's lists for a class. */
bool dc_list_entry_has_flag(const dc_list_entry *entry);
/* Whether they are that, the name of an XML file, or nothing. */
bool dc_list_entry_is_plain(const dc_list_entry *entry);

/* Whether the line begins with the title of a column of names, such as "filename". */
bool dc_is_list_header(const char *line);

#endif
