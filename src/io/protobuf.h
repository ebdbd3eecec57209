/* Writing protobuf messages. A field's number comes from the schema, which the caller knows. */
#ifndef DC_IO_PROTOBUF_H
#define DC_IO_PROTOBUF_H

#include <stdint.h>

#include "base/context.h"

enum { DC_VARINT_SIZE = 10 };

/* Writes up to DC_VARINT_SIZE bytes, and returns how many. */
size_t dc_varint_put(uint8_t *to, uint64_t value);

/* A message that grows. A zeroed one with a context is empty; after an error it stays as it is. */
typedef struct {
    dc_ctx *ctx;
    uint8_t *bytes; /* for free() */
    size_t size, capacity;
} dc_proto;

/* Each appends a field. A repeated field is appended once for each item. */
void dc_proto_int(dc_proto *m, int field, int64_t value);
void dc_proto_float(dc_proto *m, int field, float value);
void dc_proto_bytes(dc_proto *m, int field, const void *bytes, size_t size);
void dc_proto_text(dc_proto *m, int field, const char *text);
/* Frees the child's bytes, and leaves it empty. */
void dc_proto_move(dc_proto *m, int field, dc_proto *child);
/* Starts a field whose `size` bytes the caller will write after the message, to save a copy. */
void dc_proto_announce(dc_proto *m, int field, size_t size);

#endif
