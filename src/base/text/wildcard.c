/* The patterns of a POSIX shell, as fnmatch reads them with no flags in the C locale. */
#include "base/text/text.h"

#include <ctype.h>
#include <string.h>

/* Reads a class such as [:digit:] at *pattern. False if there is none. */
static bool take_class(const char **pattern, unsigned char c, bool *found) {
    static const struct {
        const char *name;
        int (*holds)(int);
    } classes[] = {{"[:alnum:]", isalnum}, {"[:alpha:]", isalpha}, {"[:blank:]", isblank},
                   {"[:cntrl:]", iscntrl}, {"[:digit:]", isdigit}, {"[:graph:]", isgraph},
                   {"[:lower:]", islower}, {"[:print:]", isprint}, {"[:punct:]", ispunct},
                   {"[:space:]", isspace}, {"[:upper:]", isupper}, {"[:xdigit:]", isxdigit}};
    for (int i = 0; i < DC_COUNT(classes); i++) {
        if (!dc_starts_with(*pattern, classes[i].name)) continue;
        *pattern += strlen(classes[i].name);
        *found |= c < 0x80 && classes[i].holds(c);
        return true;
    }
    return false;
}

static unsigned char take_letter(const char **pattern) {
    if (**pattern == '\\' && (*pattern)[1]) ++*pattern;
    return (unsigned char)*(*pattern)++;
}

/* `set` follows a "[". Returns what follows its "]", or NULL if it has none. */
static const char *read_set(const char *set, unsigned char c, bool *matches) {
    bool is_negated = *set == '!' || *set == '^', found = false;
    set += is_negated;
    do {
        if (!*set) return NULL;
        if (take_class(&set, c, &found)) continue;
        unsigned char first = take_letter(&set), last = first;
        if (set[0] == '-' && set[1] && set[1] != ']') {
            set++;
            last = take_letter(&set);
        }
        found |= first <= c && c <= last;
    } while (*set != ']');
    *matches = found != is_negated;
    return set + 1;
}

/* Returns the rest of the pattern if its first part matches the character, or else NULL. */
static const char *match_one(const char *pattern, unsigned char c) {
    if (!*pattern) return NULL;
    if (*pattern == '?') return pattern + 1;
    bool matches = false;
    const char *rest = *pattern == '[' ? read_set(pattern + 1, c, &matches) : NULL;
    if (rest) return matches ? rest : NULL;
    return take_letter(&pattern) == c ? pattern : NULL;
}

/* Only the latest star is ever given more, so the time is at most the product of the lengths. */
bool dc_wildcard_matches(const char *pattern, const char *text) {
    const char *after_star = NULL, *starred = NULL;
    while (*text) {
        const char *rest;
        if (*pattern == '*') {
            after_star = ++pattern;
            starred = text;
        } else if ((rest = match_one(pattern, (unsigned char)*text))) {
            pattern = rest;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++starred;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}
