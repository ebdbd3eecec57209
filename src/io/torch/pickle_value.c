#include "io/torch/pickle.h"

#include <string.h>

bool dc_pickle_is(const dc_pickle *value, dc_pickle_kind kind) {
    return value && value->kind == kind;
}

int dc_pickle_length(const dc_pickle *sequence) {
    return dc_pickle_is(sequence, DC_PICKLE_SEQUENCE) ? sequence->count : 0;
}

const dc_pickle *dc_pickle_item(const dc_pickle *sequence, int index) {
    return sequence && index < dc_pickle_length(sequence) ? sequence->items[index] : NULL;
}

const dc_pickle *dc_pickle_get(const dc_pickle *dict, const char *key) {
    if (!dc_pickle_is(dict, DC_PICKLE_DICT) && !dc_pickle_is(dict, DC_PICKLE_OBJECT)) return NULL;
    for (int i = 0; i + 1 < dict->count; i += 2) {
        const char *text = dc_pickle_text(dict->items[i]);
        if (text && strcmp(text, key) == 0) return dict->items[i + 1];
    }
    return NULL;
}

int64_t dc_pickle_natural(const dc_pickle *value) {
    return dc_pickle_is(value, DC_PICKLE_INT) && value->integer >= 0 ? value->integer : -1;
}

double dc_pickle_float(const dc_pickle *value) {
    double number = 0;
    if (dc_pickle_is(value, DC_PICKLE_FLOAT)) memcpy(&number, &value->integer, sizeof number);
    return number;
}

const char *dc_pickle_text(const dc_pickle *value) {
    return dc_pickle_is(value, DC_PICKLE_TEXT) ? value->text : NULL;
}

const char *dc_pickle_name(const dc_pickle *value) {
    const char *text = dc_pickle_text(value);
    return text && strnlen(text, DC_WEIGHT_NAME_SIZE) < DC_WEIGHT_NAME_SIZE ? text : NULL;
}
