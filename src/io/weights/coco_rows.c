/* Models that were trained on COCO's own labels have a row for each of its category ids, though
 * only 80 of the ids from 0 to 90 have any objects. */
#include "io/weights/weight_table.h"

#include <string.h>

#include "base/text/text.h"

enum { IDS = 91, CLASSES = 80, WIDEST = 1 << 14 };

static const char *const categories[IDS] = {NULL,           "person",         "bicycle",
                                            "car",          "motorcycle",     "airplane",
                                            "bus",          "train",          "truck",
                                            "boat",         "traffic light",  "fire hydrant",
                                            NULL,           "stop sign",      "parking meter",
                                            "bench",        "bird",           "cat",
                                            "dog",          "horse",          "sheep",
                                            "cow",          "elephant",       "bear",
                                            "zebra",        "giraffe",        NULL,
                                            "backpack",     "umbrella",       NULL,
                                            NULL,           "handbag",        "tie",
                                            "suitcase",     "frisbee",        "skis",
                                            "snowboard",    "sports ball",    "kite",
                                            "baseball bat", "baseball glove", "skateboard",
                                            "surfboard",    "tennis racket",  "bottle",
                                            NULL,           "wine glass",     "cup",
                                            "fork",         "knife",          "spoon",
                                            "bowl",         "banana",         "apple",
                                            "sandwich",     "orange",         "broccoli",
                                            "carrot",       "hot dog",        "pizza",
                                            "donut",        "cake",           "chair",
                                            "couch",        "potted plant",   "bed",
                                            NULL,           "dining table",   NULL,
                                            NULL,           "toilet",         NULL,
                                            "tv",           "laptop",         "mouse",
                                            "remote",       "keyboard",       "cell phone",
                                            "microwave",    "oven",           "toaster",
                                            "sink",         "refrigerator",   NULL,
                                            "book",         "clock",          "vase",
                                            "scissors",     "teddy bear",     "hair drier",
                                            "toothbrush"};

/* Gives the tensor a storage of its own, with the rows of the classes and those after the ids. */
static void drop_rows(dc_weight_source *source, dc_stored_tensor *tensor) {
    dc_weight *w = &tensor->weight;
    const int64_t rows = w->shape[0], row_size = w->count / rows;
    float *values = dc_source_alloc(source, w->count, sizeof *values), *end = values;
    dc_storage *storage = dc_source_alloc(source, 1, sizeof *storage);
    if (!values || !storage) return;
    dc_stored_tensor_read(source, tensor, values);
    for (int row = 0; row < rows; row++)
        if (row >= IDS || categories[row])
            end = (float *)memmove(end, values + row * row_size, row_size * sizeof *end) + row_size;
    w->shape[0] -= IDS - CLASSES;
    w->count = end - values;
    *storage = (dc_storage){dc_element_type_named("F32"), (const uint8_t *)values,
                            .size = w->count * sizeof *values};
    *tensor = (dc_stored_tensor){*w, storage, .strides = {row_size, 1}};
}

/* The width is limited, since a few bytes can describe a tensor of any size. */
static bool goes_by_id(const dc_weight *w, const char *layer, int extra_rows) {
    return dc_starts_with(w->name, layer) && w->shape[0] == IDS + extra_rows &&
           (w->rank == 1 || (w->rank == 2 && w->shape[1] <= WIDEST));
}

void dc_keep_coco_classes(dc_weight_source *source, dc_weight_table *table, const char *layer,
                          int extra_rows) {
    int found = 0; /* of the weight and the bias */
    for (size_t i = 0; i < table->model.count && found < 2; i++) {
        if (!goes_by_id(&table->model.items[i].weight, layer, extra_rows)) continue;
        drop_rows(source, &table->model.items[i]);
        found++;
    }
    const char **names = found ? dc_source_alloc(source, CLASSES, sizeof *names) : NULL;
    if (!names) return;
    table->meta.class_names = names;
    table->meta.class_count = 0;
    for (int id = 0; id < IDS; id++)
        if (categories[id]) names[table->meta.class_count++] = categories[id];
}
