#include "nn/conv/hopper/tiling.h"

static int depth_of(const dc_hopper_problem *p) {
    return p->source.kernel * p->source.kernel * p->source.channels + p->shortcut.channels;
}

bool dc_hopper_is_faster(const dc_hopper_problem *p) {
    return p->out <= 4096 && depth_of(p) <= 8192 && !(p->source.kernel > 1 && p->out < 128);
}

dc_hopper_tiling dc_hopper_tiling_for(const dc_hopper_problem *p, bool chained, int processors) {
    const int rows = dc_hopper_rows(p), steps = depth_of(p) / DC_HOPPER_CHUNK;
    dc_hopper_tiling t = {128, p->out % 256 ? p->out % 128 ? 64 : 128 : 256, 8, 1, 1, 0};
    while (DC_CEIL_DIV(rows, t.rows) * (p->out / t.columns) < processors * 3 / 4) {
        if (t.columns == 256 && !chained)
            t.columns = 128;
        else if (t.rows == 128)
            t.rows = 64;
        else if (t.columns == 128)
            t.columns = 64;
        else
            break;
    }
    const int across = p->out / t.columns;
    const int share =
        t.columns < 256 && DC_CEIL_DIV(rows, t.rows) * across > processors && steps < 16 ? 2 : 1;
    t.slots = p->addend_height ? t.columns / 64 : t.columns == 256 ? 2 : 1;
    t.cluster = steps >= 16 && t.columns > 64 && t.rows == 128 ? 2 : 1;
    while (dc_hopper_shared_bytes(&t) > 233472 / share - 1024) t.stages--;
    const int bands = DC_CEIL_DIV(rows, t.rows * t.cluster);
    t.blocks =
        DC_MIN(bands, DC_MAX(processors * share / t.cluster / across, 1)) * across * t.cluster;
    return t;
}
