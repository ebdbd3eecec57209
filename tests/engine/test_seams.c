#include "engine/infer/seams.h"

#include "base/random.h"
#include "support/test.h"

enum { MOST = 64, SIDE = 8 };

/* What one tile found. Every cell of an object's grid has the object's score. */
typedef struct {
    int32_t count, label[MOST], size[2];
    float xyxy[MOST][4], score[MOST], cells[MOST][SIDE * SIDE];
} tile_results;

static void release(void *sightings) {
    dc_sightings_release(sightings);
}

static dc_sightings *start(int width, int height, double overlap) {
    dc_sightings *s = test_defer(release, test_alloc(1, sizeof *s));
    s->tiles = dc_tile_grid_of(&(dc_tiling){{100, 80}, .overlap = overlap}, width, height);
    return s;
}

static void put(tile_results *r, dc_box box, int label, float score) {
    memcpy(r->xyxy[r->count], &box, sizeof box);
    for (int i = 0; i < SIDE * SIDE; i++) r->cells[r->count][i] = score;
    r->label[r->count] = label;
    r->score[r->count++] = score;
}

static void add(dc_sightings *s, int tile, const tile_results *r) {
    const dc_predictions p = {1,
                              MOST,
                              &r->count,
                              r->label,
                              *r->xyxy,
                              r->score,
                              {*r->cells, SIDE, SIDE, 0.5f},
                              .size = r->size};
    dc_sightings_add(test_ctx(), s, tile, &p, 0);
}

static void add_one(dc_sightings *s, int tile, dc_box box, int label, float score) {
    tile_results r = {.size = {100, 80}};
    put(&r, box, label, score);
    add(s, tile, &r);
}

static bool is_near(dc_box a, dc_box b) {
    return fabsf(a.x1 - b.x1) + fabsf(a.y1 - b.y1) + fabsf(a.x2 - b.x2) + fabsf(a.y2 - b.y2) <
           1e-3f;
}

/* A faultless detector, which finds the part of each object that it is shown. */
static void detect(dc_sightings *s, const dc_box *objects, int count, uint64_t key) {
    for (int tile = 0; tile < dc_tile_count(s->tiles); tile++) {
        const float x = (float)dc_tile_start(s->tiles.across, tile % s->tiles.across.count);
        const float y = (float)dc_tile_start(s->tiles.down, tile / s->tiles.across.count);
        tile_results r = {.size = {100, 80}};
        for (int i = 0; i < count; i++) {
            const dc_box o = objects[i];
            const dc_box part =
                dc_box_clip((dc_box){o.x1 - x, o.y1 - y, o.x2 - x, o.y2 - y}, 100, 80);
            if (!dc_box_is_empty(part))
                put(&r, part, 0, (float)dc_random_uniform(key, MOST * tile + i));
        }
        add(s, tile, &r);
    }
}

/* Up to MOST boxes of 4 to 260 pixels a side, at least 4 apart, in an image of 500 x 400. */
static int scatter(dc_box *objects, uint64_t key) {
    int count = 0;
    for (int i = 0; i < MOST; i++) {
        float r[4];
        for (int j = 0; j < 4; j++) r[j] = (float)dc_random_uniform(key, 4 * i + j);
        const float w = floorf(4 + 256 * powf(r[0], 4)), h = floorf(4 + 256 * powf(r[1], 4));
        const float x = floorf(r[2] * (500 - w)), y = floorf(r[3] * (400 - h));
        bool is_free = true;
        for (int j = 0; j < count; j++)
            is_free &= !dc_box_touches(objects[j], (dc_box){x - 4, y - 4, x + w + 4, y + h + 4});
        if (is_free) objects[count++] = (dc_box){x, y, x + w, y + h};
    }
    return count;
}

START_TEST(every_object_is_found_once_and_whole) {
    for (int seed = 0; seed < 200; seed++) {
        dc_box objects[MOST];
        const int count = scatter(objects, seed);
        dc_sightings *s = start(500, 400, (const double[]){0, 0.1, 0.2, 0.5}[seed % 4]);
        detect(s, objects, count, seed);
        dc_sightings_join(test_ctx(), s);
        ck_assert_msg(s->count == count, "seed %d gives %d of %d", seed, s->count, count);
        int found = 0;
        for (int i = 0; i < count * count; i++)
            found += is_near(objects[i / count], s->items[i % count].box);
        ck_assert_msg(found == count, "seed %d gives %d of %d whole", seed, found, count);
        for (int i = 1; i < count; i++) ck_assert(s->items[i - 1].score >= s->items[i].score);
    }
}
END_TEST

/* In these, the two tiles span 0 to 100 and 60 to 160. */

START_TEST(a_whole_sighting_gives_the_box_and_the_best_gives_the_score) {
    dc_sightings *s = start(160, 80, 0.2);
    add_one(s, 0, (dc_box){40, 10, 90, 30}, 0, 0.6f);
    add_one(s, 1, (dc_box){0, 11, 38, 31}, 0, 0.9f);
    dc_sightings_join(test_ctx(), s);
    ck_assert_int_eq(s->count, 1);
    ck_assert(is_near(s->items->box, (dc_box){40, 10, 90, 30}) && s->items->score == 0.9f);
    ck_assert(s->cells[s->items->grid * SIDE * SIDE] == 0.6f);
}
END_TEST

START_TEST(other_classes_and_neighbours_in_one_tile_stay_apart) {
    dc_sightings *s = start(160, 80, 0.2);
    add_one(s, 0, (dc_box){70, 10, 90, 30}, 0, 0.9f);
    add_one(s, 0, (dc_box){72, 10, 92, 30}, 0, 0.8f);
    add_one(s, 1, (dc_box){10, 10, 30, 30}, 1, 0.7f);
    add_one(s, 1, (dc_box){11, 10, 31, 30}, 0, 0.6f);
    dc_sightings_join(test_ctx(), s);
    ck_assert_int_eq(s->count, 3);
    ck_assert(s->items[1].score == 0.8f && s->items[2].label == 1);
}
END_TEST

START_TEST(a_sliver_that_the_next_tile_does_not_confirm_is_dropped) {
    dc_sightings *s = start(160, 80, 0.2);
    add_one(s, 0, (dc_box){90, 10, 100, 30}, 0, 0.9f);
    add_one(s, 1, (dc_box){90, 10, 100, 30}, 0, 0.5f); /* at the image's edge */
    dc_sightings_join(test_ctx(), s);
    ck_assert_int_eq(s->count, 1);
    ck_assert(is_near(s->items->box, (dc_box){150, 10, 160, 30}));
}
END_TEST

/* The columns' middles are at 10, 30 and so on, and five of the eight are in the first tile. */
START_TEST(the_parts_of_a_mask_are_joined) {
    dc_sightings *s = start(160, 80, 0.2);
    add_one(s, 0, (dc_box){0, 10, 100, 30}, 0, 0.9f);
    add_one(s, 1, (dc_box){0, 10, 100, 30}, 0, 0.6f);
    dc_sightings_join(test_ctx(), s);
    ck_assert_int_eq(s->count, 1);
    for (int i = 0; i < SIDE * SIDE; i++)
        ck_assert(s->cells[s->items->grid * SIDE * SIDE + i] == (i % SIDE < 5 ? 0.9f : 0.6f));
}
END_TEST

START_TEST(the_whole_image_adds_only_large_objects) {
    dc_sightings *s = start(160, 80, 0.2);
    add_one(s, 0, (dc_box){20, 10, 100, 50}, 0, 0.9f);
    tile_results half_size = {.size = {80, 40}};
    put(&half_size, (dc_box){10, 5, 70, 25}, 0, 0.8f);
    put(&half_size, (dc_box){10, 30, 18, 38}, 0, 0.7f);
    add(s, 2, &half_size);
    dc_sightings_join(test_ctx(), s);
    ck_assert_int_eq(s->count, 1);
    ck_assert(is_near(s->items->box, (dc_box){20, 10, 140, 50}));
}
END_TEST

TEST_SUITE(seams, every_object_is_found_once_and_whole,
           a_whole_sighting_gives_the_box_and_the_best_gives_the_score,
           other_classes_and_neighbours_in_one_tile_stay_apart,
           a_sliver_that_the_next_tile_does_not_confirm_is_dropped, the_parts_of_a_mask_are_joined,
           the_whole_image_adds_only_large_objects)
