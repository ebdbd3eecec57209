/* Joins the classes that a source has to the classes that are wanted, by name. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "data/formats/voc.h"

static const char *const voc_names[] = {
    "aeroplane", "bicycle",     "bird",  "boat",        "bottle", "bus",      "car",
    "cat",       "chair",       "cow",   "diningtable", "dog",    "horse",    "motorbike",
    "person",    "pottedplant", "sheep", "sofa",        "train",  "tvmonitor"};

const char *dc_voc_class_name(int index) {
    return index >= 0 && index < DC_COUNT(voc_names) ? voc_names[index] : NULL;
}

/* One of the source's classes. */
typedef struct {
    const char *name; /* after renaming; NULL if it is excluded */
    dc_id id;
    int objects, first_image;
    int label; /* among the wanted classes, or -1 */
} found_class;

typedef struct {
    const char *const *names;
    int count;
    dc_id_entry *exact, *folded;
} name_list;

static char *trimmed(dc_draft *draft, const char *name) {
    char *copy = dc_pool_format(draft->ctx, &draft->scratch, "%s", name);
    return copy ? dc_text_trim(copy) : NULL;
}

/* The name without what does not tell classes apart: case and surrounding spaces. */
static dc_id fold(dc_draft *draft, const char *name) {
    char *folded = dc_utf8_fold(draft->ctx, &draft->scratch, name);
    return (dc_id){.text = folded ? dc_text_trim(folded) : NULL};
}

static dc_id_entry *new_entries(dc_draft *draft, int count) {
    return dc_pool_alloc(draft->ctx, &draft->scratch, count, sizeof(dc_id_entry));
}

static name_list index_names(dc_draft *draft, const char *const *names, int count) {
    name_list list = {names, count, new_entries(draft, count), new_entries(draft, count)};
    if (!list.exact || !list.folded) return (name_list){0};
    for (int k = 0; k < count; k++) {
        list.exact[k] = (dc_id_entry){{.text = names[k]}, k};
        list.folded[k] = (dc_id_entry){fold(draft, names[k]), k};
    }
    dc_id_sort(list.folded, count);
    const dc_id_entry *repeat = dc_id_sort(list.exact, count);
    if (repeat)
        dc_fail(draft->ctx, DC_ERR_CONFIG,
                "%s: cannot match classes by name, since \"%s\" is listed twice",
                draft->set->source, repeat->id.text);
    return list;
}

static int find_name(dc_draft *draft, const name_list *list, const char *name) {
    int matches, exact = dc_id_find(list->exact, list->count, (dc_id){.text = name});
    if (exact < 0)
        exact = dc_id_find(list->exact, list->count, (dc_id){.text = trimmed(draft, name)});
    if (exact >= 0) return exact;
    const dc_id_entry *alike =
        dc_id_find_all(list->folded, list->count, fold(draft, name), &matches);
    return matches == 1 ? alike->index : -1;
}

static const char *renamed(dc_draft *draft, const char *name) {
    const dc_dataset_options *options = draft->options;
    if (!options->rename_count) return name;
    for (int i = 0; i < options->rename_count; i++)
        if (strcmp(name, options->renames[i].from) == 0) return options->renames[i].to;
    dc_id folded = fold(draft, name);
    for (int i = 0; i < options->rename_count; i++)
        if (dc_id_compare(folded, fold(draft, options->renames[i].from)) == 0)
            return options->renames[i].to;
    return name;
}

static found_class *survey(dc_draft *draft) {
    const dc_dataset *set = draft->set;
    found_class *found =
        dc_pool_alloc(draft->ctx, &draft->scratch, set->class_count, sizeof *found);
    if (!found) return NULL;
    for (int k = 0; k < set->class_count; k++)
        found[k] =
            (found_class){.name = set->classes[k].name, .id = set->classes[k].id, .label = -1};
    for (int i = 0; i < draft->object_count; i++) {
        found_class *class = &found[draft->objects[i].object.label];
        if (!class->objects++) class->first_image = draft->objects[i].image;
    }
    return found;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The names found, sorted. Of several spellings, the one with the most objects stands. */
static name_list list_found_names(dc_draft *draft, const found_class *found, int found_count) {
    dc_id_entry *folded = new_entries(draft, found_count);
    const char **names = dc_pool_alloc(draft->ctx, &draft->scratch, found_count, sizeof *names);
    if (!folded || !names) return (name_list){0};
    int kept = 0, count = 0;
    for (int k = 0; k < found_count; k++)
        if (found[k].name) folded[kept++] = (dc_id_entry){fold(draft, found[k].name), k};
    dc_id_sort(folded, kept);
    for (int first = 0, spellings; first < kept; first += spellings) {
        dc_id_find_all(folded, kept, folded[first].id, &spellings);
        const found_class *best = &found[folded[first].index];
        for (int i = first + 1; i < first + spellings; i++)
            if (found[folded[i].index].objects > best->objects) best = &found[folded[i].index];
        names[count++] = trimmed(draft, best->name);
    }
    if (!dc_ok(draft->ctx)) return (name_list){0};
    qsort(names, (size_t)count, sizeof *names, compare_names);
    return index_names(draft, names, count);
}

/* VOC's twenty if all the names are among them; otherwise the same list. */
static name_list widen_to_voc(dc_draft *draft, name_list own) {
    name_list voc = index_names(draft, voc_names, DC_COUNT(voc_names));
    for (int k = 0; k < own.count; k++)
        if (find_name(draft, &voc, own.names[k]) < 0) return own;
    return voc;
}

/* XML has no ids. These depend on the labels alone, so that whoever reads the labels, with any list
 * of classes or none, means the same class by an id. Returns the names of the ids from 1. */
static name_list number_found_names(dc_draft *draft, found_class *found, int found_count) {
    name_list own = list_found_names(draft, found, found_count);
    name_list numbered = own.count ? widen_to_voc(draft, own) : own;
    for (int k = 0, last_id = numbered.count; k < found_count; k++) {
        bool stands = dc_id_find(own.exact, own.count, (dc_id){.text = found[k].name}) >= 0;
        found[k].id.number = stands ? find_name(draft, &numbered, found[k].name) + 1 : ++last_id;
    }
    return numbered;
}

static name_list list_wanted_names(dc_draft *draft, const found_class *found, int found_count) {
    const dc_dataset_options *options = draft->options;
    if (options->class_names) return index_names(draft, options->class_names, options->class_count);
    name_list own = list_found_names(draft, found, found_count);
    bool widens = draft->may_be_voc && options->class_count == DC_COUNT(voc_names);
    return widens ? widen_to_voc(draft, own) : own;
}

static void fail_unknown(dc_draft *draft, const found_class *class, const name_list *wanted) {
    const char *nearest = "";
    for (int k = 0, least = INT_MAX; k < wanted->count; k++) {
        int distance = dc_edit_distance(class->name, wanted->names[k]);
        if (distance < least) nearest = wanted->names[k];
        least = DC_MIN(least, distance);
    }
    dc_fail(draft->ctx, DC_ERR_DATA,
            "%s: unknown class \"%s\" on %d object%s (first in %s); the nearest class is \"%s\". "
            "Correct it, or put it in data.rename_classes or data.exclude_classes",
            draft->set->source, class->name, class->objects, class->objects == 1 ? "" : "s",
            draft->set->images[class->first_image].file_name, nearest);
}

static void match_names(dc_draft *draft, found_class *found, int count, const name_list *wanted) {
    dc_findings *findings = &draft->findings;
    const char *source = draft->set->source;
    for (int k = 0; k < count && dc_ok(draft->ctx); k++) {
        found_class *class = &found[k];
        if (!class->name) {
            if (!class->objects) continue;
            dc_found(findings, DC_FOUND_EXCLUDED, source, "\"%s\"", draft->set->classes[k].name);
            findings->tallies[DC_FOUND_EXCLUDED].count += class->objects - 1;
            continue;
        }
        class->label = find_name(draft, wanted, class->name);
        if (class->label < 0 && class->objects) {
            fail_unknown(draft, class, wanted);
            dc_found_error(findings, DC_FOUND_UNKNOWN_CLASS, source);
        } else if (class->label >= 0 && strcmp(class->name, wanted->names[class->label]) != 0) {
            dc_found(findings, DC_FOUND_RESPELT, source, "\"%s\" as \"%s\"", class->name,
                     wanted->names[class->label]);
        }
    }
}

/* A class takes the id of the source's class that gives it the most objects. One that the source
 * lacks takes the id that `numbered` holds for it, if no other class has that, or else a new one.
 */
static void replace_classes(dc_draft *draft, const found_class *found, int found_count,
                            const name_list *wanted, const name_list *numbered) {
    const found_class **giver =
        dc_pool_alloc(draft->ctx, &draft->scratch, wanted->count, sizeof(found_class *));
    bool *taken = dc_pool_alloc(draft->ctx, &draft->scratch, numbered->count + 1, sizeof(bool));
    if (!giver || !taken) return;
    int64_t last_id = numbered->count;
    for (const found_class *f = found; f < found + found_count; f++) {
        if (f->label >= 0 && (!giver[f->label] || f->objects > giver[f->label]->objects))
            giver[f->label] = f;
        if (f->id.number > 0 && f->id.number <= numbered->count) taken[f->id.number] = true;
        last_id = DC_MAX(last_id, f->id.number);
    }
    draft->set->class_count = 0;
    for (int k = 0; k < wanted->count; k++) {
        const char *name = wanted->names[k];
        int kept = dc_id_find(numbered->exact, numbered->count, (dc_id){.text = name}) + 1;
        dc_id id = giver[k]                          ? giver[k]->id
                   : kept && !taken[kept]            ? (dc_id){.number = kept}
                   : found_count && found[0].id.text ? (dc_id){.text = name}
                                                     : (dc_id){.number = ++last_id};
        dc_draft_add_class(draft, name, id);
    }
    dc_draft_index_classes(draft);
}

/* Such a source needs no matching, so its names may even repeat. */
static bool declares_wanted_classes(const dc_draft *draft) {
    const dc_dataset_options *options = draft->options;
    if (!draft->declares_classes || options->rename_count) return false;
    if (!options->class_names) return true;
    if (options->class_count != draft->set->class_count) return false;
    for (int k = 0; k < options->class_count; k++)
        if (strcmp(options->class_names[k], draft->set->classes[k].name) != 0) return false;
    return true;
}

/* A source that declares both "a" and "A" may mean two classes, or may have slipped. */
static void report_alike(dc_draft *draft, const found_class *found, int found_count) {
    dc_id_entry *folded = new_entries(draft, found_count);
    if (!folded) return;
    int count = 0;
    for (int k = 0; k < found_count; k++)
        if (found[k].objects) folded[count++] = (dc_id_entry){fold(draft, found[k].name), k};
    dc_id_sort(folded, count);
    for (int i = 1; i < count; i++)
        if (dc_id_compare(folded[i - 1].id, folded[i].id) == 0)
            dc_found(&draft->findings, DC_FOUND_ALIKE_CLASSES, draft->set->source,
                     "\"%s\" and \"%s\"", found[folded[i - 1].index].name,
                     found[folded[i].index].name);
}

void dc_draft_join_classes(dc_draft *draft) {
    int found_count = draft->set->class_count;
    found_class *found = survey(draft);
    if (!found) return;
    if (declares_wanted_classes(draft)) {
        if (!draft->options->class_names) report_alike(draft, found, found_count);
        return;
    }
    name_list numbered = {0};
    if (!draft->declares_classes) numbered = number_found_names(draft, found, found_count);
    for (int k = 0; k < found_count; k++) found[k].name = renamed(draft, found[k].name);
    name_list wanted = list_wanted_names(draft, found, found_count);
    if (!wanted.names) return;
    match_names(draft, found, found_count, &wanted);
    replace_classes(draft, found, found_count, &wanted, &numbered);
    for (int i = 0; i < draft->object_count; i++) {
        dc_object *object = &draft->objects[i].object;
        object->label = found[object->label].label;
    }
}
