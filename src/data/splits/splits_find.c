/* Decides which of the labels in a folder make each split, and names the rest. */
#include <stdlib.h>

#include "base/os/file.h"
#include "data/dataset/listing.h"
#include "data/splits/search.h"
#include "data/splits/splits.h"

typedef struct {
    dc_ctx *ctx;
    const char *root;
    const dc_label_source *first, *end;
    dc_label_rank rank; /* the best that any has */
    const dc_label_source *chosen[DC_SPLITS];
} choice;

static void fail_on_two(const choice *c, const dc_label_source *a, const dc_label_source *b) {
    dc_fail(c->ctx, DC_ERR_DATA,
            "%s: both %s and %s hold labels, and %s%s; give one of them, or a folder with just one "
            "set",
            c->root, a->path, b->path,
            a->role == DC_UNNAMED_SPLIT ? "their names do not tell which split each is"
                                        : "both are named as the split ",
            a->role == DC_UNNAMED_SPLIT    ? ""
            : a->role == DC_TRAINVAL_SPLIT ? "trainval"
                                           : dc_split_names[a->role]);
}

static bool is_same(const dc_label_source *a, const dc_label_source *b) {
    return a == b || dc_is_same_file(a->path, b->path);
}

/* The one source with this role, or NULL. Those without objects give way. */
static const dc_label_source *only(const choice *c, dc_split_role role) {
    const dc_label_source *one = NULL;
    for (int empty = 0; empty < 2 && !one; empty++) {
        for (const dc_label_source *f = c->first; f < c->end; f++) {
            if (f->role != role || f->rank != c->rank || f->is_empty != empty) continue;
            if (!one)
                one = f;
            else if (!is_same(one, f))
                fail_on_two(c, one, f);
        }
    }
    return one;
}

static void choose(choice *c) {
    const dc_label_source *train = only(c, DC_TRAIN_SPLIT), *val = only(c, DC_VAL_SPLIT);
    const dc_label_source *test = only(c, DC_TEST_SPLIT);
    const dc_label_source *both = train && val ? NULL : only(c, DC_TRAINVAL_SPLIT);
    if (both) val = NULL; /* it is part of that */
    if (both || !train) train = both ? both : only(c, DC_UNNAMED_SPLIT);
    if (!train && val && test)
        dc_fail(c->ctx, DC_ERR_DATA, "%s: it has %s and %s, but no labels to train on", c->root,
                val->path, test->path);
    c->chosen[DC_TRAIN_SPLIT] = train ? train : val ? val : test;
    c->chosen[DC_VAL_SPLIT] = train ? val : NULL;
    c->chosen[DC_TEST_SPLIT] = train ? test : NULL;
}

/* A list is used if its XML is: the check of the XML files then tells what the others lack. */
static bool is_used(const choice *c, const dc_label_source *f) {
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_label_source *chosen = c->chosen[role];
        if (chosen &&
            (is_same(chosen, f) || (f->xml_folder && f->xml_folder == chosen->xml_folder)))
            return true;
    }
    return false;
}

static const char *reason_against(const choice *c, const dc_label_source *f) {
    if (f->rank != c->rank) return f->drawback;
    if (f->role == DC_UNNAMED_SPLIT) return "its name says neither train, val nor test";
    return f->is_empty ? "it has no annotations" : "trainval and its parts overlap";
}

/* A folder may hold other things too, so one of its files stands for it. */
static const char *name_of(const dc_label_source *f) {
    return f->format && f->format->read_folder ? f->file : f->path;
}

static void settle(choice *c, dc_splits *splits) {
    choose(c);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_label_source *chosen = c->chosen[role];
        splits->split[role].labels = chosen ? chosen->path : NULL;
        splits->split[role].xml_folder = chosen ? chosen->xml_folder : NULL;
    }
    dc_findings findings = {.ctx = c->ctx, .log = &splits->unused};
    const dc_label_source *train = c->chosen[DC_TRAIN_SPLIT];
    for (const dc_label_source *f = c->first; f < c->end && train && dc_ok(c->ctx); f++) {
        if (is_used(c, f)) continue;
        /* Only reading a data.yaml or a list tells which of YOLO's files it covers. */
        bool may_be_covered = f->rank != c->rank && f->rank != DC_RANK_NEVER &&
                              dc_are_kindred(f->format, train->format);
        if (may_be_covered && f->format == &dc_yolo_format)
            dc_found(&findings, DC_FOUND_UNLISTED_LABELS, f->path, "%s", f->path);
        else if (!may_be_covered)
            dc_found(&findings, DC_FOUND_UNUSED_LABELS, name_of(f), "%s is left out, since %s",
                     name_of(f), reason_against(c, f));
    }
}

dc_status dc_splits_find(dc_ctx *ctx, dc_splits *splits, const char *source) {
    const char *root = dc_without_end_slashes(ctx, &splits->pool, source);
    if (!dc_ok(ctx) || !root) return dc_ctx_status(ctx);
    splits->split[DC_TRAIN_SPLIT].labels = root;
    bool is_folder = dc_is_folder(root);
    dc_label_search found = is_folder ? dc_search_labels(ctx, &splits->pool, root)
                                      : dc_search_parts(ctx, &splits->pool, root);
    choice c = {ctx, root, found.items, found.items, .rank = DC_RANK_NEVER};
    for (size_t i = 0; i < found.count; i++, c.end++) c.rank = DC_MIN(c.rank, found.items[i].rank);
    if (c.rank != DC_RANK_NEVER)
        settle(&c, splits);
    else if (is_folder && found.count)
        dc_fail(ctx, DC_ERR_DATA, "%s: it has no labels to use; %s is left out, since %s", root,
                found.items->path, found.items->drawback);
    else if (is_folder && !dc_has_yolo_labels(ctx, root))
        dc_fail(ctx, DC_ERR_DATA,
                "%s: there is no VOC XML or COCO JSON in it or below it, and no labels in another "
                "format that detc reads; export them as Pascal VOC or COCO",
                root);
    free(found.items);
    return dc_ctx_status(ctx);
}
