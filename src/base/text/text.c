#include "base/text/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

bool dc_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static int lower_case(unsigned char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

int dc_strncasecmp(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++) {
        int order = lower_case(a[i]) - lower_case(b[i]);
        if (order || !a[i]) return order;
    }
    return 0;
}

int dc_strcasecmp(const char *a, const char *b) {
    return dc_strncasecmp(a, b, SIZE_MAX);
}

char *dc_strsep(char **rest, const char *separators) {
    char *text = *rest;
    if (!text) return NULL;
    char *end = text + strcspn(text, separators);
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return text;
}

int dc_edit_distance(const char *a, const char *b) {
    enum { LONGEST = 127 };
    int rows = (int)strnlen(a, LONGEST), columns = (int)strnlen(b, LONGEST);
    int cost[LONGEST + 1] = {0};
    for (int j = 0; j <= columns; j++) cost[j] = j;
    for (int i = 1; i <= rows; i++) {
        int diagonal = cost[0]++;
        for (int j = 1; j <= columns; j++) {
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int replace = diagonal + differ, insert = DC_MIN(cost[j], cost[j - 1]) + 1;
            diagonal = cost[j];
            cost[j] = DC_MIN(replace, insert);
        }
    }
    return cost[columns];
}

bool dc_is_near(const char *typed, const char *known) {
    return dc_edit_distance(typed, known) <= 1 + (int)strlen(known) / 3;
}

void dc_append(char *text, size_t size, const char *format, ...) {
    size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, size - used, format, args);
    va_end(args);
}

dc_duration dc_format_duration(double seconds) {
    static const struct {
        int seconds;
        char suffix;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    long long left = seconds > 0 ? (long long)DC_MIN(seconds, 1e12) : 0;
    if (left == 0) return (dc_duration){"0s"};
    dc_duration result = {""};
    for (int i = 0; i < DC_COUNT(units); i++) {
        long long whole = left / units[i].seconds;
        if (whole) dc_append(result.text, sizeof result.text, "%lld%c", whole, units[i].suffix);
        left %= units[i].seconds;
    }
    return result;
}

static int32_t plain_space(int32_t character, void *unused) {
    (void)unused;
    return utf8proc_category(character) == UTF8PROC_CATEGORY_ZS ? ' ' : character;
}

char *dc_utf8_fold(dc_ctx *ctx, dc_pool *pool, const char *text) {
    uint8_t *folded = NULL;
    utf8proc_map_custom((const uint8_t *)text, 0, &folded,
                        UTF8PROC_NULLTERM | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD, plain_space,
                        NULL);
    char *copy = dc_pool_format(ctx, pool, "%s", folded ? (const char *)folded : text);
    free(folded);
    return copy;
}
