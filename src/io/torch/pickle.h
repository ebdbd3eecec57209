/* Parses a Python pickle into plain values. Nothing is called: where Python would run a function
 * or make an instance, the result is an object that remembers the name and the arguments. */
#ifndef DC_IO_TORCH_PICKLE_H
#define DC_IO_TORCH_PICKLE_H

#include "io/weights/weight_source.h"

typedef enum {
    DC_PICKLE_OTHER,    /* None, an integer of over 64 bits */
    DC_PICKLE_FLOAT,    /* `integer` holds its bits */
    DC_PICKLE_INT,      /* or a bool */
    DC_PICKLE_TEXT,     /* or bytes */
    DC_PICKLE_GLOBAL,   /* `text` is "module.name" */
    DC_PICKLE_SEQUENCE, /* a tuple, a list or a set */
    DC_PICKLE_DICT,     /* or an OrderedDict: `items` are key, value, key, value... */
    DC_PICKLE_OBJECT,   /* `text` names its maker; it has `items` if it is a container */
    DC_PICKLE_REFERENCE /* a persistent id, held in `arguments`: something outside the pickle */
} dc_pickle_kind;

/* Values may be shared, and may form cycles. */
typedef struct dc_pickle {
    dc_pickle_kind kind;
    int count, capacity; /* of items */
    struct dc_pickle **items;
    int64_t integer;
    const char *text;
    const struct dc_pickle *arguments, *state;
} dc_pickle;

/* Reads one pickle, and leaves the cursor after it. Returns a value that the source owns, or NULL
 * with an error. Unless it is NULL, `ids` receives a sequence of all the persistent ids. */
const dc_pickle *dc_pickle_parse(dc_weight_source *source, dc_cursor *cursor, dc_pickle *ids);

/* These accept NULL and values of the wrong kind, so a path can be followed and checked once. */

bool dc_pickle_is(const dc_pickle *value, dc_pickle_kind kind);
/* A sequence's length, or 0. */
int dc_pickle_length(const dc_pickle *sequence);
const dc_pickle *dc_pickle_item(const dc_pickle *sequence, int index);
const dc_pickle *dc_pickle_get(const dc_pickle *dict, const char *key);
/* An integer that is not negative, or -1. */
int64_t dc_pickle_natural(const dc_pickle *value);
/* A float, or 0. */
double dc_pickle_float(const dc_pickle *value);
const char *dc_pickle_text(const dc_pickle *value);
/* Text that is shorter than DC_WEIGHT_NAME_SIZE, and so is cheap to hash and to copy. */
const char *dc_pickle_name(const dc_pickle *value);

#endif
