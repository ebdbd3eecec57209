#include "nn/sparse/sites_kernels.h"

/* As on a GPU, a site outside the grid is reported before a repeat, and each at its first row. The
 * hash table is left with the first candidate of each site. */
static dc_fault insert_all(const dc_launch *k) {
    const dc_unique *u = k->attrs;
    const dc_site *candidates = k->in[0], none = dc_no_site();
    const int rows = k->in_spec[0].dim[0], count = k->in[1] ? *(const int32_t *)k->in[1] : rows;
    const int capacity = k->out_spec[0].dim[0];
    const uint32_t mask = k->out_spec[2].dim[0] - 1;
    int32_t *hash = k->out[2];
    if (count < 0 || count > rows) return dc_sites_fault(u, DC_BAD_COUNT, count, rows, none);
    for (int i = 0; i < count; i++)
        if ((u->given || candidates[i].sample != -1) && !dc_is_within(candidates[i], u->shape))
            return dc_sites_fault(u, DC_OUTSIDE_GRID, i, 0, candidates[i]);
    int found = 0;
    for (int i = 0; i < count; i++) {
        if (candidates[i].sample == -1) continue;
        int32_t *slot = &hash[dc_find_slot(hash, mask, candidates, candidates[i])];
        if (*slot != DC_NO_ROW) {
            if (u->given) return dc_sites_fault(u, DC_REPEATED_SITE, *slot, i, candidates[i]);
            continue;
        }
        *slot = i;
        if (found < capacity) ((dc_site *)k->out[0])[found] = candidates[i];
        if (++found > dc_most_counted(mask))
            return dc_sites_fault(u, DC_FAR_OVER_CAPACITY, found - 1, capacity, none);
    }
    *(int32_t *)k->out[1] = found;
    return dc_sites_fault(u, found > capacity ? DC_OVER_CAPACITY : 0, found, capacity, none);
}

void dc_unique_sites_cpu(const dc_launch *k) {
    const uint32_t mask = k->out_spec[2].dim[0] - 1;
    int32_t *count = k->out[1], *hash = memset(k->out[2], 0xFF, dc_spec_size(k->out_spec[2]));
    dc_site *sites = k->out[0];
    const dc_fault fault = insert_all(k);
    if (fault.kind) {
        fault.report(k->device->ctx, &fault);
        *count = 0;
    }
    memset(hash, 0xFF, dc_spec_size(k->out_spec[2]));
    for (int row = 0; row < *count; row++) hash[dc_find_slot(hash, mask, sites, sites[row])] = row;
    for (int row = *count; row < k->out_spec[0].dim[0]; row++) sites[row] = dc_no_site();
}

void dc_first_points_cpu(const dc_launch *k) {
    const int32_t *voxels = k->in[0];
    const int most = k->out_spec[0].dim[1];
    int32_t *lists = memset(k->out[0], 0xFF, dc_spec_size(k->out_spec[0]));
    for (int point = 0; point < dc_spec_count(k->in_spec[0]); point++) {
        if (voxels[point] == DC_NO_ROW) continue;
        int32_t *list = lists + (int64_t)voxels[point] * most;
        if (list[most - 1] != DC_NO_ROW) continue;
        while (*list != DC_NO_ROW) list++;
        *list = point;
    }
}
