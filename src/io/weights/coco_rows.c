/* Models that were trained on COCO's own labels have a row for each of its category ids, though
 * only 80 of the ids from 0 to 90 have any objects. */
#include "io/weights/weight_table.h"

#include "base/text/text.h"

enum { IDS = DC_COCO_IDS, CLASSES = 80, WIDEST = 1 << 14 };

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

void dc_sort_coco_ids(int ids[DC_COCO_IDS]) {
    for (int id = 0, used = 0, unused = CLASSES; id < IDS; id++)
        ids[categories[id] ? used++ : unused++] = id;
}

void dc_name_coco_classes(dc_weight_source *source, dc_checkpoint_meta *meta) {
    const char **names = dc_source_alloc(source, CLASSES, sizeof *names);
    if (!names) return;
    meta->class_names = names;
    meta->class_count = 0;
    for (int id = 0; id < IDS; id++)
        if (categories[id]) names[meta->class_count++] = categories[id];
}

/* The width is limited, since a few bytes can describe a tensor of any size. */
static bool goes_by_id(const dc_weight *w, const char *layer, int extra_rows) {
    return dc_starts_with(w->name, layer) && w->shape[0] == IDS + extra_rows &&
           (w->rank == 1 || (w->rank == 2 && w->shape[1] <= WIDEST));
}

void dc_keep_coco_classes(dc_weight_source *source, dc_weight_table *table, const char *layer,
                          int extra_rows) {
    int *from = dc_source_alloc(source, IDS + extra_rows, sizeof *from);
    if (!from) return;
    dc_sort_coco_ids(from);
    for (int i = 0; i < extra_rows; i++) from[CLASSES + i] = IDS + i;
    int found = 0; /* of the weight and the bias */
    for (size_t i = 0; i < table->model.count && found < 2; i++) {
        if (!goes_by_id(&table->model.items[i].weight, layer, extra_rows)) continue;
        dc_pick_rows(source, &table->model.items[i], from, CLASSES + extra_rows, 0);
        found++;
    }
    if (found) dc_name_coco_classes(source, &table->meta);
}
