/* A record is a length, a protobuf Event, and a checksum after each. */
#include "io/logs/run_log.h"

#include <string.h>

#include "io/protobuf.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are written as they lie");

/* Short enough that every length within an event is one byte. */
enum { LONGEST_TAG = 100 };

/* Each field's number and wire type, as protobuf's first byte has them. */
enum {
    EVENT_TIME = 0x09,
    EVENT_STEP = 0x10,
    EVENT_VERSION = 0x1A,
    EVENT_SUMMARY = 0x2A,
    EVENT_SESSION = 0x3A,
    SUMMARY_VALUE = 0x0A,
    VALUE_TAG = 0x0A,
    VALUE_FLOAT = 0x15,
    SESSION_STATUS = 0x08
};
enum { STATUS_START = 1 };

typedef struct {
    uint8_t bytes[LONGEST_TAG + 64];
    size_t size;
} message;

static void add_fixed(message *m, uint8_t field, const void *bytes, size_t size) {
    m->bytes[m->size++] = field;
    memcpy(m->bytes + m->size, bytes, size);
    m->size += size;
}

static void add_varint(message *m, uint8_t field, uint64_t value) {
    m->bytes[m->size++] = field;
    m->size += dc_varint_put(m->bytes + m->size, value);
}

static void add_sized(message *m, uint8_t field, const void *bytes, size_t size) {
    add_varint(m, field, size);
    memcpy(m->bytes + m->size, bytes, size);
    m->size += size;
}

static message new_event(double time, int64_t step) {
    message event = {.size = 0};
    add_fixed(&event, EVENT_TIME, &time, sizeof time);
    if (step) add_varint(&event, EVENT_STEP, step);
    return event;
}

/* The checksum is CRC-32C, which is not zlib's, rotated and offset. */
static void put_checked(FILE *stream, const void *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
    }
    uint32_t masked = (~crc >> 15 | ~crc << 17) + 0xA282EAD8;
    fwrite(bytes, 1, size, stream);
    fwrite(&masked, sizeof masked, 1, stream);
}

static void put_record(FILE *stream, const message *event) {
    put_checked(stream, &(uint64_t){event->size}, sizeof(uint64_t));
    put_checked(stream, event->bytes, event->size);
}

void dc_events_put_header(FILE *stream, double time) {
    static const char version[] = "brain.Event:2";
    message event = new_event(time, 0);
    add_sized(&event, EVENT_VERSION, version, strlen(version));
    put_record(stream, &event);
}

void dc_events_put_start(FILE *stream, double time, int64_t step) {
    message event = new_event(time, step), session = {.size = 0};
    add_varint(&session, SESSION_STATUS, STATUS_START);
    add_sized(&event, EVENT_SESSION, session.bytes, session.size);
    put_record(stream, &event);
}

void dc_events_put_scalar(FILE *stream, double time, int64_t step, const char *tag, float value) {
    message event = new_event(time, step), summary = {.size = 0}, item = {.size = 0};
    add_sized(&item, VALUE_TAG, tag, strnlen(tag, LONGEST_TAG));
    add_fixed(&item, VALUE_FLOAT, &value, sizeof value);
    add_sized(&summary, SUMMARY_VALUE, item.bytes, item.size);
    add_sized(&event, EVENT_SUMMARY, summary.bytes, summary.size);
    put_record(stream, &event);
}
