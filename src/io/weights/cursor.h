/* Reads bytes in order without passing their end. An overrun sticks and yields NULL or 0 from
 * then on, so a parser may read a whole record and check once. */
#ifndef DC_IO_WEIGHTS_CURSOR_H
#define DC_IO_WEIGHTS_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensor data is copied as it lies");

typedef struct {
    const uint8_t *at;
    size_t left;
    bool overrun;
} dc_cursor;

static inline const uint8_t *dc_cursor_take(dc_cursor *cursor, uint64_t size) {
    if (size > cursor->left) cursor->overrun = true;
    if (cursor->overrun) return NULL;
    const uint8_t *start = cursor->at;
    if (size > 0) cursor->at += size; /* an empty cursor may be at NULL */
    cursor->left -= size;
    return start;
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t dc_cursor_uint(dc_cursor *cursor, int width) {
    const uint8_t *bytes = dc_cursor_take(cursor, width);
    uint64_t value = 0;
    for (int i = 0; bytes && i < width; i++) value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

/* Takes `size` bytes as a cursor of their own. */
static inline dc_cursor dc_cursor_split(dc_cursor *cursor, uint64_t size) {
    const uint8_t *start = dc_cursor_take(cursor, size);
    return (dc_cursor){start, start ? size : 0, cursor->overrun};
}

#endif
