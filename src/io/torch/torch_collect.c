/* Where people keep weights, class names and progress in a pickled object. */
#include "io/torch/torch_object.h"

#include <stdio.h>
#include <string.h>

#include "io/weights/weight_table.h"

enum { MAX_DEPTH = 64 };

typedef struct {
    const dc_torch_data *data;
    dc_weight_list *list;
    const dc_pickle *parents[MAX_DEPTH];
    int depth;
} walk;

/* A pickled nn.Module files its contents under these, which are no part of their names. */
static bool is_module_section(const char *key) {
    return strcmp(key, "_parameters") == 0 || strcmp(key, "_buffers") == 0 ||
           strcmp(key, "_modules") == 0;
}

static bool is_container(const dc_pickle *value) {
    return dc_pickle_is(value, DC_PICKLE_DICT) || dc_pickle_is(value, DC_PICKLE_OBJECT);
}

static bool is_parent(const walk *w, const dc_pickle *dict) {
    for (int i = 0; i < w->depth; i++)
        if (w->parents[i] == dict) return true;
    return false;
}

static void visit(walk *w, const dc_pickle *value, const char *name);

static void visit_entry(walk *w, const char *parent_name, const char *key, const dc_pickle *value) {
    char name[DC_WEIGHT_NAME_SIZE];
    if (is_module_section(key))
        visit(w, value, parent_name);
    else if (snprintf(name, sizeof name, "%s%s%s", parent_name, *parent_name ? "." : "", key) <
             (int)sizeof name)
        visit(w, value, name);
}

/* A dict's entries, or an object's: its own if it is a kind of dict, or else its attributes. */
static void visit_children(walk *w, const dc_pickle *value, const char *name) {
    const dc_pickle *dict = value->kind == DC_PICKLE_OBJECT && !value->count ? value->state : value;
    if (!is_container(dict) || is_parent(w, dict)) return;
    if (w->depth == MAX_DEPTH) {
        dc_source_fail(w->data->source, "its objects pass the limit of %d levels", MAX_DEPTH);
        return;
    }
    w->parents[w->depth++] = dict;
    for (int i = 0; i + 1 < dict->count && dc_source_step(w->data->source); i += 2) {
        const char *key = dc_pickle_name(dict->items[i]);
        if (key) visit_entry(w, name, key, dict->items[i + 1]);
    }
    w->depth--;
}

static void visit(walk *w, const dc_pickle *value, const char *name) {
    dc_stored_tensor tensor;
    switch (dc_torch_tensor(w->data, value, &tensor)) {
    case DC_TORCH_TENSOR: dc_weight_list_add(w->data->source, w->list, name, tensor); break;
    case DC_TORCH_UNREADABLE_TENSOR: dc_weight_left_out(w->data->source, name); break;
    case DC_TORCH_NO_TENSOR: visit_children(w, value, name); break;
    }
}

/* Lists the tensors under `root`, joining keys and attribute names with dots. */
static void list_tensors(const dc_torch_data *data, const dc_pickle *root, dc_weight_list *list) {
    if (root) visit_children(&(walk){.data = data, .list = list}, root, "");
}

static void note_average(dc_weight_source *source, const dc_pickle *root, const char *taken) {
    for (int i = 0; i + 1 < root->count; i += 2) {
        const char *key = dc_pickle_name(root->items[i]);
        if (!key || !dc_names_extra_copy(key) || !is_container(root->items[i + 1])) continue;
        dc_note(source->ctx, "%s: taking \"%s\"; passing over \"%s\"", source->name, taken, key);
        return;
    }
}

static const dc_pickle *find_model(dc_weight_source *source, const dc_pickle *root) {
    static const char *const keys[] = {"state_dict", "model_state_dict", "model"};
    for (int i = 0; i < DC_COUNT(keys); i++) {
        const dc_pickle *model = dc_pickle_get(root, keys[i]);
        if (!is_container(model)) continue;
        note_average(source, root, keys[i]);
        return model;
    }
    return root;
}

/* `rfdetr` keeps its options in a dict, or in a Namespace. */
static const dc_pickle *find_option(const dc_pickle *root, const char *key) {
    const dc_pickle *options = dc_pickle_get(root, "args");
    if (!options) options = dc_pickle_get(root, "hyper_parameters");
    return dc_pickle_get(dc_pickle_is(options, DC_PICKLE_OBJECT) ? options->state : options, key);
}

static const dc_pickle *find_classes(const dc_pickle *root, const dc_pickle *meta) {
    if (!meta) return find_option(root, "class_names");
    const dc_pickle *dataset = dc_pickle_get(meta, "dataset_meta"); /* mmdetection 3 */
    const dc_pickle *classes = dc_pickle_get(dataset, "classes");
    return classes ? classes : dc_pickle_get(dataset ? dataset : meta, "CLASSES");
}

static void read_classes(dc_weight_source *source, const dc_pickle *classes,
                         dc_checkpoint_meta *meta) {
    bool is_single = dc_pickle_text(classes); /* ("cat") for ("cat",), a common slip */
    int count = is_single ? 1 : dc_pickle_length(classes);
    const char **names = count ? dc_source_alloc(source, count, sizeof *names) : NULL;
    if (!names) return;
    for (int i = 0; i < count; i++) {
        names[i] = dc_pickle_text(is_single ? classes : dc_pickle_item(classes, i));
        if (names[i]) continue;
        dc_note(source->ctx, "%s: its class names are left out, as not all are strings",
                source->name);
        return;
    }
    meta->class_names = names;
    meta->class_count = count;
}

static int64_t counter(const dc_pickle *meta, const char *key) {
    int64_t value = dc_pickle_natural(dc_pickle_get(meta, key));
    return DC_MAX(value, 0);
}

void dc_torch_collect(const dc_torch_data *data, const dc_pickle *root, dc_weight_table *table) {
    if (!dc_ok(data->source->ctx)) return;
    const dc_pickle *meta = dc_pickle_get(root, "meta");
    int64_t version = counter(meta, "detc_format");
    if (!dc_weight_table_set_version(data->source, table, version)) return;
    table->meta.epoch = counter(meta, "epoch");
    table->meta.iter = counter(meta, "iter");
    read_classes(data->source, find_classes(root, meta), &table->meta);
    list_tensors(data, find_model(data->source, root), &table->model);
    const char *config = dc_pickle_text(dc_pickle_get(meta, "config"));
    if (version == 0) { /* mmdetection 2 calls it "config", and 3 "cfg" */
        table->meta.python_config = config ? config : dc_pickle_text(dc_pickle_get(meta, "cfg"));
        return;
    }
    table->meta.config = config;
    table->meta.steps_per_epoch = counter(meta, "steps_per_epoch");
    table->meta.total_batch = counter(meta, "total_batch");
    table->meta.score = dc_pickle_float(dc_pickle_get(meta, "mAP"));
    table->meta.val_hash = counter(meta, "val_hash");
    list_tensors(data, dc_pickle_get(root, "optimizer_state"), &table->optimizer);
}
