/* Does in detc what tools/oracles/parity.py did in mmdetection: some training steps from the same
 * start, and then detection. */
#ifndef DC_TESTS_PARITY_REPLAY_H
#define DC_TESTS_PARITY_REPLAY_H

#include "engine/setup/setup.h"
#include "parity/table.h"

/* Fills an empty table, and leaves the model as it was trained. */
dc_status parity_replay(const dc_setup *setup, const char *oracle_path, parity_table *table);

#endif
