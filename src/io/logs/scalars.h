/* Reading scalars.json, which has one JSON object a line. A line of training has the key "iter",
 * and its "step" counts steps. On a line of validation, "step" is the epoch. */
#ifndef DC_IO_LOGS_SCALARS_H
#define DC_IO_LOGS_SCALARS_H

#include <stdint.h>

#include "base/pool.h"

#define DC_SCALARS_NAME "scalars.json"

enum { DC_MAX_SERIES = 64 };

typedef struct {
    double step, value;
} dc_series_point;

typedef struct {
    const char *name;
    bool of_validation;
    dc_series_point *points; /* in the file's order */
    size_t count, capacity;
} dc_series;

/* A zeroed value is empty. */
typedef struct {
    dc_series series[DC_MAX_SERIES]; /* in the order of their first points; no more are read */
    int count;
    dc_pool pool;
} dc_scalars;

/* Lines that cannot be read, such as one that a crash cut short, are skipped with a note. */
dc_status dc_scalars_read(dc_ctx *ctx, dc_scalars *scalars, const char *path);
/* NULL if there is none. A series has at least one point. */
const dc_series *dc_scalars_find(const dc_scalars *scalars, const char *name, bool of_validation);
void dc_scalars_release(dc_scalars *scalars);

/* Leaves in the file only the sound lines of its first `epochs` and `steps`. Returns whether the
 * validation of the next epoch was among those dropped. */
bool dc_scalars_rewind(dc_ctx *ctx, const char *path, int epochs, int64_t steps);

#endif
