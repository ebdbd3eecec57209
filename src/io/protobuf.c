#include "io/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum { WIRE_VARINT = 0, WIRE_SIZED = 2, WIRE_FOUR_BYTES = 5 };

size_t dc_varint_put(uint8_t *to, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) to[size++] = (uint8_t)(value | 0x80);
    to[size++] = (uint8_t)value;
    return size;
}

static void append(dc_proto *m, const void *bytes, size_t size) {
    if (!size || !dc_ok(m->ctx) || !dc_grow(m->ctx, &m->bytes, &m->capacity, m->size + size, 1))
        return;
    memcpy(m->bytes + m->size, bytes, size);
    m->size += size;
}

static void append_field(dc_proto *m, int field, int wire_type, uint64_t value) {
    uint8_t bytes[2 * DC_VARINT_SIZE];
    size_t size = dc_varint_put(bytes, (uint64_t)field << 3 | wire_type);
    append(m, bytes, size + dc_varint_put(bytes + size, value));
}

void dc_proto_int(dc_proto *m, int field, int64_t value) {
    append_field(m, field, WIRE_VARINT, value);
}

void dc_proto_float(dc_proto *m, int field, float value) {
    uint8_t key[DC_VARINT_SIZE];
    append(m, key, dc_varint_put(key, (uint64_t)field << 3 | WIRE_FOUR_BYTES));
    append(m, &value, sizeof value);
}

void dc_proto_announce(dc_proto *m, int field, size_t size) {
    append_field(m, field, WIRE_SIZED, size);
}

void dc_proto_bytes(dc_proto *m, int field, const void *bytes, size_t size) {
    dc_proto_announce(m, field, size);
    append(m, bytes, size);
}

void dc_proto_text(dc_proto *m, int field, const char *text) {
    dc_proto_bytes(m, field, text, strlen(text));
}

void dc_proto_move(dc_proto *m, int field, dc_proto *child) {
    dc_proto_bytes(m, field, child->bytes, child->size);
    free(child->bytes);
    *child = (dc_proto){.ctx = child->ctx};
}
