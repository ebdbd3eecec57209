#include "cvops/preprocess/colour.h"

#include "base/random.h"

enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, SWAP, CONTRAST_IS_EARLY };

static bool toss(uint64_t key, int what) {
    return dc_random_uniform(key, 2 * what) < 0.5;
}

/* Half of the time it is `neutral`. */
static float draw(uint64_t key, int what, float least, float most, float neutral) {
    if (!toss(key, what)) return neutral;
    return (float)(least + (most - least) * dc_random_uniform(key, 2 * what + 1));
}

dc_colour_change dc_colour_draw(const dc_colour_jitter *jitter, uint64_t key) {
    static const int32_t orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                        {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    if (!jitter->on) return (dc_colour_change){0};
    key = dc_random_key(key, DC_RANDOM_COLOUR);
    float contrast = draw(key, CONTRAST, jitter->contrast[0], jitter->contrast[1], 1);
    bool early = toss(key, CONTRAST_IS_EARLY), swaps = jitter->swaps && toss(key, SWAP);
    const int32_t *order = orders[swaps ? dc_random_key(key, 2 * SWAP + 1) % DC_COUNT(orders) : 0];
    return (dc_colour_change){
        .on = 1,
        .brightness = draw(key, BRIGHTNESS, -jitter->brightness, jitter->brightness, 0),
        .early_contrast = early ? contrast : 1,
        .saturation = draw(key, SATURATION, jitter->saturation[0], jitter->saturation[1], 1),
        .hue = draw(key, HUE, -jitter->hue, jitter->hue, 0),
        .late_contrast = early ? 1 : contrast,
        .channel = {order[0], order[1], order[2]},
    };
}
