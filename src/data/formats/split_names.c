#include "data/formats/folders.h"

#include <string.h>

#include "base/macros.h"
#include "base/text/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

const char *const dc_split_names[DC_SPLITS] = {"train", "val", "test"};

static const struct {
    const char *word;
    dc_split_role role;
} split_words[] = {
    {"train", DC_TRAIN_SPLIT}, {"training", DC_TRAIN_SPLIT}, {"trainval", DC_TRAINVAL_SPLIT},
    {"val", DC_VAL_SPLIT},     {"valid", DC_VAL_SPLIT},      {"validation", DC_VAL_SPLIT},
    {"eval", DC_VAL_SPLIT},    {"validate", DC_VAL_SPLIT},   {"evaluation", DC_VAL_SPLIT},
    {"test", DC_TEST_SPLIT},   {"testing", DC_TEST_SPLIT},   {"minival", DC_VAL_SPLIT}};

/* What people join to a split's word with nothing between. Each may have an "s" after it. */
static const char *const image_words[] = {"image",   "img",     "jpegimage", "pic",
                                          "picture", "photo",   "frame",     "data",
                                          "set",     "dataset", "split"};
static const char *const label_words[] = {"label", "annotation", "annot", "anno",
                                          "ann",   "xml",        "list"};

typedef struct {
    const char *start;
    size_t length;
} word;

static bool is(word w, const char *known) {
    return strlen(known) == w.length && dc_strncasecmp(known, w.start, w.length) == 0;
}

static bool is_among(word w, const char *const *known, int count) {
    bool plural = w.length && strchr("sS", w.start[w.length - 1]);
    for (int i = 0; i < count; i++)
        if (is(w, known[i]) || (plural && is((word){w.start, w.length - 1}, known[i]))) return true;
    return false;
}

static bool may_join(word w, bool images_only) {
    return !w.length || is_among(w, image_words, DC_COUNT(image_words)) ||
           (!images_only && is_among(w, label_words, DC_COUNT(label_words)));
}

static dc_split_role role_of_word(word w, bool images_only) {
    for (int i = 0; i < DC_COUNT(split_words); i++) {
        const char *known = split_words[i].word;
        size_t length = strlen(known);
        if (length > w.length) continue;
        size_t rest = w.length - length;
        if ((is((word){w.start, length}, known) &&
             may_join((word){w.start + length, rest}, images_only)) ||
            (is((word){w.start + rest, length}, known) &&
             may_join((word){w.start, rest}, images_only)))
            return split_words[i].role;
    }
    return DC_UNNAMED_SPLIT;
}

/* The next run of letters, which is empty at the end of the text. */
static word next_word(const char **text) {
    const char *start = *text + strcspn(*text, LOWER UPPER);
    *text = start + strspn(start, LOWER UPPER);
    return (word){start, (size_t)(*text - start)};
}

/* As "myTrainFiles". */
static dc_split_role role_of_camel_case(word w) {
    dc_split_role role = DC_UNNAMED_SPLIT;
    for (const char *at = w.start; at < w.start + w.length;) {
        size_t capitals = strspn(at, UPPER);
        size_t length = capitals + strspn(at + capitals, LOWER);
        if (capitals > 1 && length > capitals) length = capitals - 1; /* "VOC" of "VOCTest" */
        dc_split_role named = role_of_word((word){at, length}, false);
        if (named != DC_UNNAMED_SPLIT) role = named;
        at += length;
    }
    return role;
}

dc_split_role dc_role_of_path(const char *path) {
    dc_split_role role = DC_UNNAMED_SPLIT;
    for (word w; (w = next_word(&path)).length;) {
        dc_split_role named = role_of_word(w, false);
        if (named == DC_UNNAMED_SPLIT) named = role_of_camel_case(w);
        if (named != DC_UNNAMED_SPLIT) role = named;
    }
    return role;
}

bool dc_is_split_word(const char *name) {
    const char *dot = strrchr(name, '.');
    word stem = {name, dot ? (size_t)(dot - name) : strlen(name)};
    for (int i = 0; i < DC_COUNT(split_words); i++)
        if (is(stem, split_words[i].word)) return true;
    return false;
}

bool dc_names_split_images(const char *name) {
    for (word w; (w = next_word(&name)).length;)
        if (!may_join(w, true) && role_of_word(w, true) == DC_UNNAMED_SPLIT) return false;
    return true;
}

bool dc_names_derived_images(const char *name) {
    static const char *const starts[] = {"mask",     "seg",    "label", "ann",  "gt",     "depth",
                                         "panoptic", "stuff",  "vis",   "draw", "result", "pred",
                                         "out",      "detect", "thumb", "crop", "aug",    "resize"};
    for (word w; (w = next_word(&name)).length;)
        for (size_t at = 0; at < w.length; at++) /* a capital may start a word too */
            for (int i = 0; i < DC_COUNT(starts) && (!at || strchr(UPPER, w.start[at])); i++)
                if (dc_strncasecmp(w.start + at, starts[i], strlen(starts[i])) == 0) return true;
    return false;
}
