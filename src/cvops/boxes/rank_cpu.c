#include "cvops/boxes/rank.h"

#include <stdlib.h>

int dc_key_compare(const void *a, const void *b) {
    dc_key first = *(const dc_key *)a, second = *(const dc_key *)b;
    return (first > second) - (first < second);
}

/* Whenever twice too many have gathered, the worse half goes, and sets the bar for the rest. */
int dc_keep_best_keys(dc_key *keys, int count, int most) {
    if (most == 0) return 0;
    dc_key bar = dc_key_of(DC_NO_ORDER, 0);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (keys[i] >= bar) continue;
        keys[kept++] = keys[i];
        if (kept - most < most) continue;
        qsort(keys, kept, sizeof *keys, dc_key_compare);
        kept = most;
        bar = keys[kept];
    }
    qsort(keys, kept, sizeof *keys, dc_key_compare);
    return DC_MIN(kept, most);
}
