/* Finding the model among all that a trainer saved. */
#ifndef DC_IO_WRAPPERS_H
#define DC_IO_WRAPPERS_H

#include "io/weight_table.h"

/* Keeps the tensors of one ResNet or detector, without the prefix that they had, and notes what it
 * chose. Fails if there are several, and nothing tells which was trained. */
void dc_unwrap_model(dc_weight_source *source, dc_weight_list *list);

/* Whether a name has a word, such as "ema", by which trainers mark a second copy of the model. */
bool dc_names_extra_copy(const char *name);

#endif
