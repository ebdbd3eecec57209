#include "data/formats/split_list.h"

#include <string.h>

#include "base/text/text.h"
#include "data/dataset/listing.h"

#define SEPARATORS " \t,;"

char *dc_split_list_next(dc_split_list *list) {
    if (!list->line_end && list->rest) /* some Mac programs end lines with a CR alone */
        list->line_end = strchr(list->rest, '\n') ? "\n" : "\r";
    while (list->rest) {
        char *line = dc_text_trim(dc_strsep(&list->rest, list->line_end));
        list->line++;
        dc_fix_slashes(line);
        if (line[strspn(line, SEPARATORS)]) return line;
    }
    return NULL;
}

bool dc_list_entry_next(dc_list_entry *entry, const char *line) {
    const char *end = entry->end ? entry->end : line + strlen(line);
    while (entry->end && end > line && !strchr(SEPARATORS, end[-1])) end--;
    while (entry->end && end > line && strchr(SEPARATORS, end[-1])) end--;
    if (end == line || end - line >= DC_PATH_SIZE) return false;
    entry->end = end;
    entry->fields = end + strspn(end, SEPARATORS);
    bool quoted = end - line > 2 && strchr("\"'", *line) && end[-1] == *line;
    snprintf(entry->name, sizeof entry->name, "%.*s", (int)(end - line) - 2 * quoted,
             line + quoted);
    return true;
}

bool dc_list_entry_has_flag(const dc_list_entry *entry) {
    const char *digits = entry->fields + (*entry->fields == '-' || *entry->fields == '+');
    return *digits && !digits[strspn(digits, "0123456789")];
}

bool dc_list_entry_is_plain(const dc_list_entry *entry) {
    return !*entry->fields || dc_list_entry_has_flag(entry) ||
           dc_file_kind_of(entry->fields) == DC_FILE_XML;
}

bool dc_is_list_header(const char *line) {
    static const char *const titles[] = {"filename", "file_name", "file",       "name", "id",
                                         "image",    "image_id",  "image_name", "path"};
    line += *line == '"';
    size_t length = strcspn(line, SEPARATORS "\"");
    for (int i = 0; i < DC_COUNT(titles); i++)
        if (strlen(titles[i]) == length && dc_strncasecmp(titles[i], line, length) == 0)
            return true;
    return false;
}
