/* Which of a stored detector's classes each of a model's is. They go by name. */
#ifndef DC_ENGINE_SETUP_CLASS_MAP_H
#define DC_ENGINE_SETUP_CLASS_MAP_H

#include "data/dataset/dataset.h"
#include "io/weight_file.h"
#include "models/model.h"

typedef struct {
    int count, stored_count;
    int *stored_as; /* [count]: an index among the stored classes, or -1; for free() */
    bool named;     /* a file without names has the same classes if it has as many, or else none */
} dc_class_map;

/* `stored_as` is NULL on failure. */
dc_class_map dc_class_map_new(const dc_model *model, const dc_class *classes,
                              const dc_weight_file *file);
/* Says in a line which classes are kept, and which start afresh. */
void dc_class_map_note(dc_ctx *ctx, const dc_class_map *map, const dc_class *classes,
                       const char *path);

#endif
