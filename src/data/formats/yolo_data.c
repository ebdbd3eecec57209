#include "data/formats/yolo_data.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/dataset.h"
#include "data/dataset/listing.h"
#include "data/formats/split_list.h"

enum { MAX_YAML_DEPTH = 32, MAX_YAML_ANCHORS = 1000, MAX_SPLIT_PATHS = 10000 };

typedef struct {
    dc_ctx *ctx;
    dc_pool *pool;
    dc_yolo_data *data;
    yaml_document_t document;
    int stated_classes; /* or -1 */
} reader;

bool dc_is_yaml(const char *path) {
    return dc_has_extension(path, ".yaml") || dc_has_extension(path, ".yml");
}

bool dc_has_key(const char *text, const char *key) {
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *before = at, *after = at + strlen(key);
        while (before > text && strchr(" \t\"'", before[-1])) before--;
        after += strspn(after, " \t\"'");
        if ((before == text || strchr("\r\n{,", before[-1])) && (*after == ':' || *after == '='))
            return true;
    }
    return false;
}

static dc_split_role role_of_key(const char *key) {
    if (strcmp(key, "valid") == 0 || strcmp(key, "validation") == 0) return DC_VAL_SPLIT;
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (strcmp(key, dc_split_names[role]) == 0) return role;
    return DC_UNNAMED_SPLIT;
}

/* -1 unless it is a whole number under DC_MAX_CLASSES + 1. */
static int whole(const char *text) {
    double number;
    bool fits = text && dc_text_number(text, &number) && number >= 0 && number <= DC_MAX_CLASSES;
    return fits && number == (int)number ? (int)number : -1;
}

static char *copy_path(reader *r, const char *text) {
    char *path = dc_pool_format(r->ctx, r->pool, "%s", text);
    if (!path) return NULL;
    dc_fix_slashes(path);
    path = dc_text_trim(path);
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';) path[--end] = '\0';
    return path;
}

static void read_class_list(dc_ctx *ctx, dc_pool *pool, const char *path, dc_class_list *list) {
    size_t size, capacity = 0;
    char *text = dc_text_read(ctx, path, DC_MAX_DESCRIPTION_BYTES, &size);
    if (!text) return;
    if (strlen(text) != size) dc_fail(ctx, DC_ERR_DATA, "%s: expected a name on each line", path);
    const char *line_end = strchr(text, '\n') ? "\n" : "\r", **names = NULL;
    int count = 0, line = 0;
    for (char *rest = text; rest && dc_ok(ctx); line++) {
        const char *name = dc_text_trim(dc_strsep(&rest, line_end));
        if (!*name) continue;
        if (line > count)
            dc_fail(ctx, DC_ERR_DATA,
                    "%s:%d: this line is blank, which leaves the numbers of later classes in "
                    "doubt; remove it, or put a name there",
                    path, count + 1);
        else if (count == DC_MAX_CLASSES)
            dc_fail(ctx, DC_ERR_DATA, "%s: there are more classes than the limit of %d", path,
                    DC_MAX_CLASSES);
        else if (dc_grow(ctx, &names, &capacity, (size_t)count + 1, sizeof *names))
            names[count++] = dc_pool_format(ctx, pool, "%s", name);
    }
    if (count)
        *list = (dc_class_list){dc_pool_format(ctx, pool, "%s", path),
                                dc_pool_copy(ctx, pool, names, count * sizeof *names), count};
    free(names);
    free(text);
}

static void read_names_file(reader *r, const char *written) {
    bool is_moved;
    const char *own = copy_path(r, written);
    const char *path = own ? dc_yolo_data_find(r->ctx, r->pool, r->data, own, &is_moved) : NULL;
    if (path)
        read_class_list(r->ctx, r->pool, path, &r->data->classes);
    else
        dc_fail(r->ctx, DC_ERR_DATA, "%s: cannot find %.200s, which should have the names",
                r->data->file, written);
}

static void read_darknet(reader *r, const char *text) {
    dc_yolo_data *data = r->data;
    dc_split_list lines = {.rest = dc_pool_format(r->ctx, r->pool, "%s", text)};
    for (char *value; dc_ok(r->ctx) && (value = dc_split_list_next(&lines));) {
        const char *key = dc_text_trim(dc_strsep(&value, "="));
        if (!value) continue;
        value = dc_text_trim(value);
        dc_split_role role = role_of_key(key);
        if (strcmp(key, "classes") == 0) r->stated_classes = whole(value);
        if (strcmp(key, "names") == 0) read_names_file(r, value);
        if (role == DC_UNNAMED_SPLIT || !*value) continue;
        if (data->splits[role].count)
            dc_fail(r->ctx, DC_ERR_DATA, "%s:%d: %s is given twice; keep one", data->file,
                    lines.line, key);
        const char *path = copy_path(r, value);
        data->splits[role].paths = dc_pool_copy(r->ctx, r->pool, &path, sizeof path);
        data->splits[role].count = 1;
    }
}

static const yaml_node_t *node_at(reader *r, int index) {
    return yaml_document_get_node(&r->document, index);
}

/* NULL for a list or a mapping. */
static const char *text_of(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = text_of(node);
    return text && (!*text || strcmp(text, "~") == 0 || dc_strcasecmp(text, "null") == 0);
}

static void fail_at(reader *r, const yaml_node_t *node, const char *what) {
    dc_fail(r->ctx, DC_ERR_DATA, "%s:%zu: %s", r->data->file, node->start_mark.line + 1, what);
}

static int item_count(const yaml_node_t *list) {
    return (int)(list->data.sequence.items.top - list->data.sequence.items.start);
}

static const yaml_node_t *item(reader *r, const yaml_node_t *list, int i) {
    return node_at(r, list->data.sequence.items.start[i]);
}

static void set_name(reader *r, int number, const yaml_node_t *node) {
    const char **names = r->data->classes.names, *name = text_of(node);
    if (!name || !*name || strlen(name) >= DC_PATH_SIZE)
        fail_at(r, node, "expected the name of a class");
    else if (names[number])
        fail_at(r, node, "an earlier class has this number too");
    else
        names[number] = dc_pool_format(r->ctx, r->pool, "%s", name);
}

static void read_names(reader *r, const yaml_node_t *node) {
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    const yaml_node_pair_t *pairs = is_list ? NULL : node->data.mapping.pairs.start;
    int entries = is_list ? item_count(node) : (int)(node->data.mapping.pairs.top - pairs);
    int count = is_list ? entries : 0;
    for (int i = 0; pairs && i < entries; i++) {
        int number = whole(text_of(node_at(r, pairs[i].key)));
        if (number < 0)
            fail_at(r, node_at(r, pairs[i].key), "expected a class's number, under 100000");
        count = DC_MAX(count, number + 1);
    }
    if (count > DC_MAX_CLASSES) fail_at(r, node, "there are more classes than the limit of 100000");
    if (!dc_ok(r->ctx) || !count) return;
    r->data->classes = (dc_class_list){
        r->data->file, dc_pool_alloc(r->ctx, r->pool, count, sizeof(char *)), count};
    for (int i = 0; i < entries && dc_ok(r->ctx); i++)
        set_name(r, pairs ? whole(text_of(node_at(r, pairs[i].key))) : i,
                 pairs ? node_at(r, pairs[i].value) : item(r, node, i));
}

static void read_split(reader *r, dc_split_role role, const yaml_node_t *node) {
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    int count = is_list ? item_count(node) : 1;
    if (r->data->splits[role].count) fail_at(r, node, "this split is given twice; keep one");
    if (count > MAX_SPLIT_PATHS) fail_at(r, node, "there are more paths than the limit of 10000");
    const char **paths = dc_pool_alloc(r->ctx, r->pool, count, sizeof *paths);
    for (int i = 0; i < count && dc_ok(r->ctx); i++) {
        const char *text = text_of(is_list ? item(r, node, i) : node);
        if (text && *text && strlen(text) < DC_PATH_SIZE)
            paths[i] = copy_path(r, text);
        else
            fail_at(r, node, "expected the path of a folder or a list of images, or several");
    }
    r->data->splits[role].paths = paths;
    r->data->splits[role].count = count;
}

static void read_keypoints(reader *r, const yaml_node_t *node) {
    bool is_pair = node->type == YAML_SEQUENCE_NODE && item_count(node) == 2;
    int points = is_pair ? whole(text_of(item(r, node, 0))) : 0;
    int values = is_pair ? whole(text_of(item(r, node, 1))) : 0;
    if (points < 1 || values < 2 || values > 3)
        fail_at(r, node, "expected kpt_shape to be [keypoints, 2] or [keypoints, 3]");
    else
        r->data->keypoint_values = points * values;
}

static void read_mapping(reader *r, const yaml_node_t *root) {
    const yaml_node_t *names = NULL;
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top && dc_ok(r->ctx); pair++) {
        const char *key = text_of(node_at(r, pair->key));
        const yaml_node_t *value = node_at(r, pair->value);
        if (!key || is_null(value)) continue;
        if (role_of_key(key) != DC_UNNAMED_SPLIT) read_split(r, role_of_key(key), value);
        if (strcmp(key, "path") == 0 && text_of(value) && r->data->root)
            fail_at(r, value, "path is given twice; keep one");
        else if (strcmp(key, "path") == 0 && text_of(value))
            r->data->root = copy_path(r, text_of(value));
        if (strcmp(key, "nc") == 0) r->stated_classes = whole(text_of(value));
        if (strcmp(key, "kpt_shape") == 0) read_keypoints(r, value);
        if (strcmp(key, "names") != 0) continue;
        if (names) fail_at(r, value, "names is given twice; keep one");
        names = value;
    }
    if (!names || !dc_ok(r->ctx)) return;
    if (text_of(names))
        read_names_file(r, text_of(names));
    else
        read_names(r, names);
}

/* libyaml takes quadratic time over deep nesting, and over many anchors or directives. */
static void check_limits(reader *r, yaml_parser_t *parser) {
    yaml_token_t token;
    for (int depth = 0, anchors = 0; dc_ok(r->ctx) && yaml_parser_scan(parser, &token);) {
        yaml_token_type_t type = token.type;
        yaml_token_delete(&token);
        if (type == YAML_STREAM_END_TOKEN) break;
        depth += type == YAML_FLOW_SEQUENCE_START_TOKEN || type == YAML_FLOW_MAPPING_START_TOKEN ||
                 type == YAML_BLOCK_SEQUENCE_START_TOKEN || type == YAML_BLOCK_MAPPING_START_TOKEN;
        depth -= depth && (type == YAML_FLOW_SEQUENCE_END_TOKEN ||
                           type == YAML_FLOW_MAPPING_END_TOKEN || type == YAML_BLOCK_END_TOKEN);
        anchors += type == YAML_ANCHOR_TOKEN || type == YAML_ALIAS_TOKEN ||
                   type == YAML_TAG_DIRECTIVE_TOKEN;
        if (depth > MAX_YAML_DEPTH || anchors > MAX_YAML_ANCHORS)
            dc_fail(r->ctx, DC_ERR_DATA,
                    "%s: the YAML passes the limit of %d levels, or that of %d anchors and aliases",
                    r->data->file, MAX_YAML_DEPTH, MAX_YAML_ANCHORS);
    }
}

static void load(reader *r, yaml_parser_t *parser) {
    if (!yaml_parser_load(parser, &r->document)) {
        dc_fail(r->ctx, DC_ERR_DATA, "%s:%zu: this is not valid YAML: %s", r->data->file,
                parser->problem_mark.line + 1, parser->problem ? parser->problem : "out of memory");
        return;
    }
    const yaml_node_t *root = yaml_document_get_root_node(&r->document);
    if (root && root->type == YAML_MAPPING_NODE)
        read_mapping(r, root);
    else
        dc_fail(r->ctx, DC_ERR_DATA, "%s: expected YAML with the keys train, val and names",
                r->data->file);
    yaml_document_delete(&r->document);
}

static void parse(reader *r, const char *text, void (*pass)(reader *, yaml_parser_t *)) {
    yaml_parser_t parser;
    if (!dc_ok(r->ctx)) return;
    if (!yaml_parser_initialize(&parser)) {
        dc_fail(r->ctx, DC_ERR_MEMORY, "%s: out of memory for the YAML parser", r->data->file);
        return;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    pass(r, &parser);
    yaml_parser_delete(&parser);
}

dc_status dc_yolo_data_read(dc_ctx *ctx, dc_pool *pool, const char *path, const char *text,
                            dc_yolo_data *data) {
    *data = (dc_yolo_data){.file = dc_pool_format(ctx, pool, "%s", path),
                           .folder = dc_parent_folder(ctx, pool, path)};
    reader r = {.ctx = ctx, .pool = pool, .data = data, .stated_classes = -1};
    if (strlen(text) > DC_MAX_DESCRIPTION_BYTES)
        return dc_fail(ctx, DC_ERR_DATA, "%s: the file passes the limit of 16 MiB", path);
    if (dc_is_yaml(path)) {
        parse(&r, text, check_limits);
        parse(&r, text, load);
    } else if (dc_ok(ctx)) {
        read_darknet(&r, text);
    }
    int named = 0, stated = r.stated_classes;
    for (int k = 0; k < data->classes.count && dc_ok(ctx); k++) named += !!data->classes.names[k];
    if (named && stated >= 0 && stated != named && stated != data->classes.count)
        dc_fail(ctx, DC_ERR_DATA, "%s: it says that there are %d classes, but %d have names", path,
                stated, named);
    return dc_ctx_status(ctx);
}

const char *dc_shorter_path(const char *path) {
    const char *slash = strchr(path, '/');
    if (!slash || !slash[1]) return NULL;
    const char *rest = slash + 1;
    bool is_last = !strchr(rest, '/') && !strchr(rest, '.');
    return is_last && dc_role_of_path(rest) != dc_role_of_path(path) ? NULL : rest;
}

static const char *existing(dc_ctx *ctx, dc_pool *pool, const char *folder, const char *name) {
    char path[DC_PATH_SIZE];
    while (dc_starts_with(name, "./")) name += 2;
    if (!*name || strcmp(name, ".") == 0) return dc_is_folder(folder) ? folder : NULL;
    if (dc_is_absolute(name)) folder = "";
    int length = snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", name);
    if (length >= DC_PATH_SIZE || !(dc_is_file(path) || dc_is_folder(path))) return NULL;
    return dc_pool_format(ctx, pool, "%s", path);
}

const char *dc_yolo_data_find(dc_ctx *ctx, dc_pool *pool, const dc_yolo_data *data,
                              const char *path, bool *is_moved) {
    *is_moved = false;
    const char *root = data->root ? existing(ctx, pool, data->folder, data->root) : NULL;
    const char *found = root ? existing(ctx, pool, root, path) : NULL;
    /* Roboflow writes ../train/images for the folder beside the file, and the one above may be
     * another data set's. */
    if (!found && dc_starts_with(path, "../")) {
        const char *own = existing(ctx, pool, data->folder, path + 3);
        const char *above = own ? existing(ctx, pool, data->folder, path) : NULL;
        *is_moved = above && !dc_is_same_file(own, above);
        found = own;
    }
    if (!found) found = existing(ctx, pool, data->folder, path);
    if (found || strlen(path) >= DC_PATH_SIZE) return found;
    /* darknet runs in the folder above its "data", whatever that has since been named. */
    if (dc_starts_with(path, "data/")) found = existing(ctx, pool, data->folder, path + 5);
    *is_moved = !found;
    for (const char *end = data->root; end && !found && !root; end = dc_shorter_path(end)) {
        const char *folder = existing(ctx, pool, data->folder, end);
        if (folder) found = existing(ctx, pool, folder, path);
    }
    for (const char *end = dc_shorter_path(path); end && !found; end = dc_shorter_path(end))
        if (*end != '/') found = existing(ctx, pool, data->folder, end);
    return found;
}

static bool are_alike(const dc_class_list *a, const dc_class_list *b) {
    for (int k = 0; k < DC_MIN(a->count, b->count); k++)
        if (a->names[k] && b->names[k] && strcmp(a->names[k], b->names[k]) != 0) return false;
    return true;
}

static bool visit_names(void *user, const dc_walked_folder *folder) {
    reader *r = user;
    dc_class_list *known = &r->data->classes;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < folder->file_count && dc_ok(r->ctx); i++) {
        const char *name = folder->files[i];
        bool is_list = dc_strcasecmp(name, "classes.txt") == 0 ||
                       dc_has_extension(name, ".names") || strcmp(name, "_darknet.labels") == 0;
        if (!(is_list || dc_is_yaml(name)) || !dc_path(r->ctx, path, "%s/%s", folder->path, name))
            continue;
        dc_yolo_data found = {0};
        char *text = is_list ? NULL : dc_peek(r->ctx, path);
        if (is_list) read_class_list(r->ctx, r->pool, path, &found.classes);
        if (text && dc_has_key(text, "names")) {
            dc_protect(r->ctx, path);
            dc_yolo_data_read(r->ctx, r->pool, path, text, &found);
        }
        free(text);
        if (!dc_ok(r->ctx) || !found.classes.file) continue;
        if (known->file && !are_alike(known, &found.classes))
            dc_fail(r->ctx, DC_ERR_DATA,
                    "%s and %s give the classes different names; keep one of them", known->file,
                    path);
        if (found.classes.count > known->count) *known = found.classes;
        if (found.keypoint_values) r->data->keypoint_values = found.keypoint_values;
    }
    return false;
}

void dc_yolo_add_names(dc_ctx *ctx, dc_pool *pool, const char *folder, dc_yolo_data *data) {
    dc_walk(ctx, folder, 0, visit_names, &(reader){.ctx = ctx, .pool = pool, .data = data});
}

void dc_yolo_find_names(dc_ctx *ctx, dc_pool *pool, const char *folder, dc_yolo_data *data) {
    enum { MOST_FOLDERS = 4 };
    for (int up = 0; up < MOST_FOLDERS && folder && !data->classes.file; up++) {
        dc_yolo_add_names(ctx, pool, folder, data);
        if (up && !dc_is_labels_folder(folder) && !dc_is_images_folder(folder) &&
            dc_role_of_path(dc_base_name(folder)) == DC_UNNAMED_SPLIT)
            break;
        folder = dc_parent_folder(ctx, pool, folder);
    }
}
