/* The files that tools/oracles/weight_fixtures.py writes, and what PyTorch says is in them. */
#ifndef DC_TESTS_WEIGHT_FIXTURES_H
#define DC_TESTS_WEIGHT_FIXTURES_H

#include "io/weight_file.h"
#include "io/weights/checkpoint.h"

typedef struct {
    const char *name, *set;
    dc_weight_origin origin;
    bool has_checksums;
} weight_fixture;

/* Ends with a NULL name. */
extern const weight_fixture weight_fixtures[];

typedef struct {
    dc_host_tensor tensors[16];
    int count;
} weight_set;

/* All that these return lasts until the test ends. */

weight_set *weight_set_read(const char *set);
uint8_t *weight_fixture_bytes(const char *name, size_t *size);
/* Both return NULL, with an error, for a file that does not open. */
dc_weight_file *weight_fixture_open(const char *name);
dc_weight_file *weight_path_open(const char *path);

/* Whether the group is exactly the set, bit for bit. A failed read leaves its error. */
bool weights_equal(dc_weight_file *file, dc_weight_group group, const weight_set *set);

#endif
