/* A table with a row for each box: TensorFlow's columns, Open Images', VoTT's and their like. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/formats/format.h"
#include "data/formats/named_images.h"
#include "data/formats/shapes.h"
#include "data/formats/table.h"

enum { IMAGE, CLASS, XMIN, YMIN, XMAX, YMAX, WIDTH, HEIGHT, ROLES, MOST_TITLE_ROWS = 20 };

/* In lower case, and without anything but letters and digits. The first that a table has is used.
 */
static const char *const titles[ROLES][14] = {
    [IMAGE] = {"filename", "imagename", "imagepath", "imagefile", "filepath", "image", "file",
               "path", "img", "imageid", "frame"},
    [CLASS] = {"classname", "labelname", "categoryname", "class", "label", "category", "tag",
               "name", "type", "classid", "labelid", "categoryid"},
    [XMIN] = {"xmin", "x1", "minx", "left", "xtl"},
    [YMIN] = {"ymin", "y1", "miny", "top", "ytl"},
    [XMAX] = {"xmax", "x2", "maxx", "right", "xbr"},
    [YMAX] = {"ymax", "y2", "maxy", "bottom", "ybr"},
    [WIDTH] = {"width", "w", "imagewidth", "imgwidth"},
    [HEIGHT] = {"height", "h", "imageheight", "imgheight"}};

typedef struct {
    const char *start; /* of its row, in the text */
    char separator;
    int line, count;
    int column[ROLES]; /* -1 for one that is missing */
    bool is_open_images, has_box_size;
} header;

typedef struct {
    const char *cells[ROLES];
    int image, line;
    bool crowd, difficult, ignore;
} row;

typedef struct {
    dc_draft *draft;
    header header;
    const char *titles[DC_MAX_COLUMNS], *flag_names[DC_MAX_COLUMNS];
    row *rows;
    const char **names; /* of the images */
    size_t row_count, row_capacity, name_count, name_capacity;
    dc_memo image_of;      /* a name gives its index */
    dc_memo display_names; /* Open Images' words for its classes' codes */
    dc_decimal_marks marks;
} csv_reader;

static bool is_title(const char *cell, const char *title) {
    for (; *cell; cell++)
        if ((isalnum((uint8_t)*cell) || *cell & 0x80) && tolower((uint8_t)*cell) != *title++)
            return false;
    return !*title;
}

static int find_column(const dc_table *t, const char *title) {
    for (int i = 0; i < t->count; i++)
        if (is_title(t->cells[i], title)) return i;
    return -1;
}

static bool match_titles(const dc_table *t, header *h) {
    for (int role = 0; role < ROLES; role++) {
        h->column[role] = -1;
        for (int i = 0; titles[role][i] && h->column[role] < 0; i++)
            h->column[role] = find_column(t, titles[role][i]);
    }
    h->count = t->count;
    h->is_open_images = find_column(t, "imageid") >= 0 && find_column(t, "labelname") >= 0 &&
                        (find_column(t, "isgroupof") >= 0 || h->column[XMAX] < h->column[YMIN]);
    h->has_box_size = h->column[XMAX] < 0 && h->column[YMAX] < 0 && h->column[WIDTH] >= 0 &&
                      h->column[HEIGHT] >= 0 && !strpbrk(t->cells[h->column[WIDTH]], "mM");
    return h->column[XMIN] >= 0 && h->column[YMIN] >= 0;
}

/* Spreadsheets may put a title, or "sep=;", above it. */
static bool find_header(const char *text, header *h) {
    char copy[4 * DC_PATH_SIZE];
    for (h->line = 1; h->line <= MOST_TITLE_ROWS && *text; h->line++) {
        size_t length = strcspn(text, "\r\n");
        h->start = text;
        for (const char *separator = ",;\t|"; *separator && length < sizeof copy; separator++) {
            snprintf(copy, sizeof copy, "%.*s", (int)length, text);
            dc_table t = {.rest = copy, .separator = h->separator = *separator};
            if (dc_table_next(&t) && match_titles(&t, h)) return true;
        }
        text += length + (dc_starts_with(text + length, "\r\n") ? 2 : text[length] != '\0');
    }
    return false;
}

static bool is_used(const header *h, int column) {
    for (int role = 0; role < ROLES; role++)
        if (h->column[role] == column) return true;
    return false;
}

static void check_header(csv_reader *reader, const dc_table *t) {
    dc_draft *draft = reader->draft;
    header *h = &reader->header;
    for (int i = 0; i < t->count; i++) {
        const char *title = reader->titles[i] = t->cells[i], *word = strpbrk(title, "_ ");
        bool is_crowd = is_title(title, "isgroupof") || is_title(title, "iscrowd");
        reader->flag_names[i] = is_crowd ? "iscrowd" : title;
        /* As "cell_type". */
        if (h->column[CLASS] < 0 && word && (is_title(word, "type") || is_title(word, "class")))
            h->column[CLASS] = i;
        for (int j = 0; j < i; j++)
            if (is_used(h, j) && strcmp(title, t->cells[j]) == 0)
                dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: two columns are titled \"%s\"; keep one",
                        draft->path, h->line, title);
    }
    for (int role = 0; role < (h->has_box_size ? XMAX : WIDTH); role++)
        if (h->column[role] < 0)
            dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: no column has the title \"%s\" or one like it",
                    draft->path, h->line, role == CLASS ? "class" : titles[role][0]);
}

static int index_of_image(csv_reader *reader, char *name) {
    dc_ctx *ctx = reader->draft->ctx;
    dc_fix_slashes(name);
    const int *known = dc_memo_find(&reader->image_of, name, strlen(name));
    if (known) return *known;
    int index = (int)reader->name_count;
    if (!dc_grow(ctx, &reader->names, &reader->name_capacity, reader->name_count + 1, sizeof name))
        return -1;
    reader->names[reader->name_count++] = name;
    dc_memo_add(ctx, &reader->image_of, name, strlen(name), &index, sizeof index, NULL);
    return index;
}

static void read_other_cells(csv_reader *reader, const dc_table *t, row *made) {
    static const char *const open_images[] = {"source",      "confidence",  "isoccluded",
                                              "istruncated", "isdepiction", "isinside"};
    dc_draft *draft = reader->draft;
    dc_object flags = {0};
    for (int i = 0; i < t->count; i++) {
        const char *title = reader->titles[i], *cell = t->cells[i];
        bool is_known = is_used(&reader->header, i) || (!*title && !i); /* pandas' index */
        for (int j = 0; j < DC_COUNT(open_images) && reader->header.is_open_images; j++)
            is_known |= is_title(title, open_images[j]) || dc_starts_with(title, "XClick") ||
                        strcmp(cell, "-1") == 0;
        if (!is_known && !dc_set_flag(&flags, reader->flag_names[i], cell) &&
            dc_draft_is_first_unread(draft, title))
            dc_found(&draft->findings, DC_FOUND_UNREAD, draft->path, "%s:%d, %s is \"%.80s\"",
                     draft->path, made->line, title, cell);
    }
    made->crowd = flags.crowd;
    made->difficult = flags.difficult;
    made->ignore = flags.ignore;
}

static void keep_row(csv_reader *reader, const dc_table *t) {
    dc_draft *draft = reader->draft;
    const header *h = &reader->header;
    row made = {.line = h->line - 1 + t->line};
    for (int role = 0; role < ROLES; role++)
        made.cells[role] =
            h->column[role] >= 0 && h->column[role] < t->count ? t->cells[h->column[role]] : "";
    if (strcmp(made.cells[XMIN], reader->titles[h->column[XMIN]]) == 0) return; /* joined files */
    if (t->fault)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: %s", draft->path, made.line, t->fault);
    else if (t->count > h->count)
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s:%d: there are %d cells under %d titles; a cell that has a \"%c\" needs quotes",
                draft->path, made.line, t->count, h->count, h->separator);
    else if (!*made.cells[IMAGE])
        dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: the row names no image", draft->path, made.line);
    if (dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, draft->path)) return;
    made.image = index_of_image(reader, t->cells[h->column[IMAGE]]);
    read_other_cells(reader, t, &made);
    for (int role = XMIN; role < ROLES; role++)
        dc_decimal_marks_add(&reader->marks, made.cells[role]);
    if (dc_grow(draft->ctx, &reader->rows, &reader->row_capacity, reader->row_count + 1,
                sizeof made))
        reader->rows[reader->row_count++] = made;
}

static bool visit_descriptions(void *user, const dc_walked_folder *folder) {
    csv_reader *reader = user;
    dc_ctx *ctx = reader->draft->ctx;
    char path[DC_PATH_SIZE];
    for (int i = 0; i < folder->file_count; i++) {
        const char *name = folder->files[i];
        if (!dc_has_extension(name, ".csv") ||
            !(strstr(name, "class-descriptions") || strcmp(name, "classes.csv") == 0) ||
            !dc_path(ctx, path, "%s/%s", folder->path, name))
            continue;
        size_t size;
        char *text = dc_text_read(ctx, path, DC_MAX_SOURCE_BYTES, &size);
        const char *separator = text ? strpbrk(text, ",;\t") : NULL;
        dc_table t = {.rest = text, .separator = separator ? *separator : ','};
        while (dc_table_next(&t))
            if (t.count >= 2)
                dc_memo_add(ctx, &reader->display_names, t.cells[0], strlen(t.cells[0]), t.cells[1],
                            strlen(t.cells[1]) + 1, NULL);
        free(text);
    }
    return false;
}

static void read_descriptions(csv_reader *reader) {
    dc_draft *draft = reader->draft;
    const char *own = dc_parent_folder(draft->ctx, &draft->scratch, draft->path);
    const char *above = own ? dc_parent_folder(draft->ctx, &draft->scratch, own) : NULL;
    const char *folders[] = {own, above,
                             dc_find_folder(draft->ctx, &draft->scratch, above, "metadata")};
    for (int i = 0; i < DC_COUNT(folders) && !reader->display_names.count; i++)
        if (folders[i]) dc_walk(draft->ctx, folders[i], 0, visit_descriptions, reader);
}

static double number(const csv_reader *reader, const row *r, int role) {
    double value = 0;
    const char *fault = dc_table_number(reader->marks, r->cells[role], &value);
    if (fault)
        dc_fail(reader->draft->ctx, DC_ERR_DATA, "%s:%d: \"%.80s\" under %s %s",
                reader->draft->path, r->line, r->cells[role],
                reader->titles[reader->header.column[role]], fault);
    return value;
}

/* Returns the index of the row's image, or -1 if it is left out. `known` holds that plus 2. */
static int image_for(csv_reader *reader, const row *r, int *known) {
    dc_draft *draft = reader->draft;
    const header *h = &reader->header;
    bool has_size = !h->has_box_size && !h->is_open_images && *r->cells[WIDTH] && *r->cells[HEIGHT];
    double width = has_size ? number(reader, r, WIDTH) : 0;
    double height = has_size ? number(reader, r, HEIGHT) : 0;
    if (!dc_ok(draft->ctx)) return -1;
    if (!*known) {
        int index =
            dc_draft_add_labelled(draft, reader->names[r->image], width, height, draft->path, NULL);
        if (index >= 0 && h->is_open_images && !dc_draft_measure_last(draft)) index = -1;
        *known = index + 2;
    }
    const dc_dataset_image *image = *known > 1 ? &draft->set->images[*known - 2] : NULL;
    if (image && image->width && width >= 1 &&
        !(width - image->width < 1 && width >= image->width && height - image->height < 1 &&
          height >= image->height))
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s:%d: %s is %g x %g here, but %d x %d in an earlier row; beside xmax and ymax, "
                "width and height must be the image's",
                draft->path, r->line, image->file_name, width, height, image->width, image->height);
    return *known - 2;
}

static int label_for(csv_reader *reader, const row *r) {
    dc_draft *draft = reader->draft;
    const char *code = r->cells[CLASS];
    const char *name = dc_memo_find(&reader->display_names, code, strlen(code));
    if (!*code)
        dc_fail(draft->ctx, DC_ERR_DATA, "%s:%d: the box has no class", draft->path, r->line);
    int before = draft->set->class_count;
    int label = dc_ok(draft->ctx) ? dc_draft_label(draft, name ? name : code) : -1;
    if (label == before && !name && dc_starts_with(code, "/m/"))
        dc_found(&draft->findings, DC_FOUND_NO_NAMES, draft->path,
                 "%s goes by its code; put class-descriptions.csv beside the table", code);
    return label;
}

/* A row with only an image says that it has no objects. */
static void add_box(csv_reader *reader, const row *r, int image) {
    const header *h = &reader->header;
    if (!*r->cells[CLASS] && !*r->cells[XMIN] && !*r->cells[YMIN] && !*r->cells[XMAX] &&
        !*r->cells[YMAX])
        return;
    double x = number(reader, r, XMIN), y = number(reader, r, YMIN);
    double w = h->has_box_size ? number(reader, r, WIDTH) : number(reader, r, XMAX) - x;
    double height = h->has_box_size ? number(reader, r, HEIGHT) : number(reader, r, YMAX) - y;
    const dc_dataset_image *owner = &reader->draft->set->images[image];
    double sx = h->is_open_images ? owner->width : 1, sy = h->is_open_images ? owner->height : 1;
    if (h->is_open_images && (x + w > 2 || y + height > 2))
        dc_fail(reader->draft->ctx, DC_ERR_DATA,
                "%s:%d: under Open Images' titles, a box must be fractions of its image",
                reader->draft->path, r->line);
    dc_shapes shapes = {reader->draft, .image = image};
    dc_object object = {.label = label_for(reader, r),
                        .place = r->line,
                        .crowd = r->crowd,
                        .difficult = r->difficult,
                        .ignore = r->ignore};
    if (dc_shapes_begin(&shapes, object, NULL))
        dc_shapes_add_box(&shapes, x * sx, y * sy, w * sx, height * sy, 0);
    dc_shapes_end(&shapes);
}

static void add_rows(csv_reader *reader) {
    dc_draft *draft = reader->draft;
    /* Where commas part the cells, only the table's own numbers can say that they part thousands.
     */
    if (reader->header.separator == ',' && !reader->marks.has_comma) reader->marks.has_point = true;
    if (reader->header.is_open_images) read_descriptions(reader);
    dc_find_named_images(draft, reader->names, (int)reader->name_count, (dc_image_hints){0});
    int *known = dc_pool_alloc(draft->ctx, &draft->scratch, reader->name_count, sizeof *known);
    for (size_t i = 0; i < reader->row_count && dc_ok(draft->ctx); i++) {
        const row *r = &reader->rows[i];
        int image = image_for(reader, r, &known[r->image]);
        if (image >= 0 && dc_ok(draft->ctx)) add_box(reader, r, image);
        draft->set->source_boxes +=
            dc_found_error(&draft->findings, DC_FOUND_BAD_OBJECT, draft->path) || image < 0;
    }
}

static void read_csv(dc_draft *draft, char *text, size_t size) {
    csv_reader reader = {.draft = draft};
    if (strlen(text) != size || !find_header(text, &reader.header)) {
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s: expected a table with a row of titles, such as "
                "filename,class,xmin,ymin,xmax,ymax; x and y alone could be a corner or the centre",
                draft->path);
        return;
    }
    dc_table t = {.rest = text + (reader.header.start - text),
                  .separator = reader.header.separator};
    if (dc_table_next(&t) && t.count == reader.header.count && !t.fault)
        check_header(&reader, &t);
    else
        dc_fail(draft->ctx, DC_ERR_DATA,
                "%s:%d: the titles must be on one line, with their quotes closed", draft->path,
                reader.header.line);
    while (dc_ok(draft->ctx) && dc_table_next(&t)) keep_row(&reader, &t);
    if (dc_ok(draft->ctx)) add_rows(&reader);
    dc_draft_check_swaps(draft, "xmax and ymax");
    dc_draft_name_images(draft);
    free(reader.rows);
    free(reader.names);
    dc_memo_release(&reader.image_of);
    dc_memo_release(&reader.display_names);
}

static bool recognises(const char *path, const char *text) {
    header h;
    return (dc_has_extension(path, ".csv") || dc_has_extension(path, ".tsv") ||
            dc_has_extension(path, ".txt")) &&
           find_header(text, &h);
}

const dc_format dc_csv_format = {"CSV", .recognises = recognises, .read_file = read_csv};
