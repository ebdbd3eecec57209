/* What a parser finds in a weight file. A zeroed table is empty. */
#ifndef DC_IO_WEIGHTS_WEIGHT_TABLE_H
#define DC_IO_WEIGHTS_WEIGHT_TABLE_H

#include "io/weights/stored_tensor.h"

typedef struct {
    dc_stored_tensor *items; /* for free() */
    size_t count, capacity;
} dc_weight_list;

typedef struct {
    dc_weight_list model, optimizer;
    dc_checkpoint_meta meta;
    int version;
    bool has_code; /* it is TorchScript */
} dc_weight_table;

/* Checks the tensor, and adds it under a copy of `name`. */
void dc_weight_list_add(dc_weight_source *source, dc_weight_list *list, const char *name,
                        dc_stored_tensor tensor);
/* Notes a tensor that we cannot read. That is an error only to a caller who then misses it. */
void dc_weight_left_out(dc_weight_source *source, const char *name);
/* False, with an error, for a format of ours that is newer than this code. */
bool dc_weight_table_set_version(dc_weight_source *source, dc_weight_table *table, int64_t version);

/* One parser for each kind of weight file. Each fills a table, or leaves an error. */

void dc_parse_torch_zip(dc_weight_source *source, dc_weight_table *table); /* and TorchScript */
void dc_parse_torch_legacy(dc_weight_source *source, dc_weight_table *table);
void dc_parse_torch_tar(dc_weight_source *source, dc_weight_table *table);
void dc_parse_safetensors(dc_weight_source *source, dc_weight_table *table);

/* Other projects' names for the same parameters. */

/* Gives the tensors mmdetection's names, drops those that have no place in a detector, and says
 * whose names they had. */
dc_weight_origin dc_normalise_names(dc_weight_source *source, dc_weight_list *list);

/* Gives the tensors of an RF-DETR, under our names, our shapes too, and names COCO's classes. */
void dc_reshape_rf_detr(dc_weight_source *source, dc_weight_table *table);

/* Gives a vector or a matrix a storage of its own, whose row i is its row from[i], or holds `fill`
 * where that is negative. */
void dc_pick_rows(dc_weight_source *source, dc_stored_tensor *tensor, const int *from, int count,
                  float fill);

/* COCO's category ids, of which 80 have objects. Sorting puts those first, and keeps the order. */
enum { DC_COCO_IDS = 91 };
void dc_sort_coco_ids(int ids[DC_COCO_IDS]);
void dc_name_coco_classes(dc_weight_source *source, dc_checkpoint_meta *meta);

/* If the tensors whose names start with `layer` have a row for each of COCO's category ids and then
 * `extra_rows` more, this drops the rows of the unused ids, and names the table's classes. */
void dc_keep_coco_classes(dc_weight_source *source, dc_weight_table *table, const char *layer,
                          int extra_rows);

/* Finding the model among all that a trainer saved. */

/* Keeps the tensors of one ResNet or detector, without the prefix that they had, and notes what it
 * chose. Fails if there are several, and nothing tells which was trained. */
void dc_unwrap_model(dc_weight_source *source, dc_weight_list *list);

/* Whether a name has a word, such as "ema", by which trainers mark a second copy of the model. */
bool dc_names_extra_copy(const char *name);

#endif
