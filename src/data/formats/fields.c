#include "data/formats/draft.h"

#include <math.h>
#include <string.h>

#include "base/text/text.h"

static bool is_among(const char *text, const char *const *words, int count) {
    text += strspn(text, DC_SPACES);
    size_t length = strcspn(text, DC_SPACES);
    if (text[length + strspn(text + length, DC_SPACES)]) return false;
    for (int i = 0; i < count; i++)
        if (strlen(words[i]) == length && dc_strncasecmp(words[i], text, length) == 0) return true;
    return false;
}

dc_flag dc_flag_of(const char *text) {
    static const char *const on[] = {"true", "yes"};
    static const char *const off[] = {"", "false", "no", "none", "null", "unspecified"};
    double number;
    if (dc_text_number(text, &number))
        return number == 0 ? DC_FLAG_OFF : number == 1 ? DC_FLAG_ON : DC_FLAG_ODD;
    if (is_among(text, on, DC_COUNT(on))) return DC_FLAG_ON;
    return is_among(text, off, DC_COUNT(off)) ? DC_FLAG_OFF : DC_FLAG_ODD;
}

bool dc_is_harmless_field(const char *name) {
    static const char *const names[] = {"id",       "pose",      "truncated",    "occluded",
                                        "part",     "point",     "actions",      "track_id",
                                        "keyframe", "keypoints", "num_keypoints"};
    return is_among(name, names, DC_COUNT(names));
}

bool dc_set_flag(dc_object *object, const char *name, const char *value) {
    static const char *const crowds[] = {"iscrowd", "is_crowd", "crowd", "IsGroupOf"};
    dc_flag flag = dc_flag_of(value);
    bool *own = is_among(name, crowds, DC_COUNT(crowds)) ? &object->crowd
                : dc_strcasecmp(name, "difficult") == 0  ? &object->difficult
                : dc_strcasecmp(name, "ignore") == 0     ? &object->ignore
                                                         : NULL;
    if (own) *own |= flag == DC_FLAG_ON;
    return flag == DC_FLAG_OFF || (own ? flag == DC_FLAG_ON : dc_is_harmless_field(name));
}

void dc_read_attribute(dc_draft *draft, int image, dc_object *object, const char *name,
                       const char *value) {
    if (dc_set_flag(object, name, value) || !dc_draft_is_first_unread(draft, name)) return;
    char more[256];
    snprintf(more, sizeof more, " whose %.80s is \"%.80s\"", name, value);
    dc_found_object(&draft->findings, DC_FOUND_UNREAD, draft->set, &draft->set->images[image],
                    object, more);
}

bool dc_rotate_box(dc_object *box, double degrees) {
    degrees = fabs(fmod(degrees, 180));
    if (degrees == 0) return false;
    double sine = sin(degrees * M_PI / 180);
    double cosine = degrees == 90 ? 0 : fabs(cos(degrees * M_PI / 180));
    double w = box->w * cosine + box->h * sine, h = box->w * sine + box->h * cosine;
    box->x += (box->w - w) / 2;
    box->y += (box->h - h) / 2;
    box->w = w;
    box->h = h;
    return true;
}
