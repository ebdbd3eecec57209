#include "cvops/maps.h"

#include "autograd/ops/ops.h"
#include "base/random.h"
#include "cvops/roi/roi.h"

enum { SHAPES = 3 };

typedef struct {
    test_maps maps;
    int size, slots;
    const int *count;
    const dc_anchor_place *places; /* [N,slots] */
} patch_case;

static dc_tensor *apply(dc_tape *t, const patch_case *c, dc_pyramid maps) {
    const test_maps *m = &c->maps;
    dc_anchor_grid grid = {.levels = m->levels, .shapes = SHAPES};
    for (int level = 0; level < m->levels; level++) {
        grid.rows[level] = m->rows[level];
        grid.columns[level] = m->columns[level];
        grid.first[level + 1] = grid.first[level] + m->rows[level] * m->columns[level] * SHAPES;
    }
    int *index = test_alloc((size_t)m->images * c->slots, sizeof *index);
    for (int i = 0; i < m->images * c->slots; i++) {
        dc_anchor_place p = c->places[i];
        index[i] =
            grid.first[p.level] + (p.row * m->columns[p.level] + p.column) * SHAPES + p.shape;
    }
    dc_samples samples = {.boxes.count = test_input(t, DC_SPEC(DC_I32, m->images), c->count),
                          .index = test_input(t, DC_SPEC(DC_I32, m->images, c->slots), index)};
    return dc_gather_patches(t, maps, &grid, samples, c->size);
}

static patch_case random_case(test_maps maps, int size, int slots, const int *count) {
    dc_anchor_place *places = test_alloc((size_t)maps.images * slots, sizeof *places);
    for (int i = 0; i < maps.images * slots; i++) {
        int level = (int)(dc_random_key(1, i) % maps.levels);
        places[i] = (dc_anchor_place){level, (int)(dc_random_key(2, i) % maps.rows[level]),
                                      (int)(dc_random_key(3, i) % maps.columns[level]), i % SHAPES};
    }
    return (patch_case){maps, size, slots, count, places};
}

/* Returns the patches, and adds the gradient for dy to the maps' grads. */
static float *reference(const patch_case *c, const float *dy, int count) {
    const test_maps *m = &c->maps;
    float *y = test_alloc(count, sizeof *y);
    for (int i = 0; i < count; i++) {
        int cell = i / m->channels, slot = cell / (c->size * c->size), image = slot / c->slots;
        dc_anchor_place p = c->places[slot];
        int row = p.row + cell / c->size % c->size - c->size / 2;
        int column = p.column + cell % c->size - c->size / 2;
        if (slot % c->slots >= c->count[image] || DC_MIN(row, column) < 0 ||
            row >= m->rows[p.level] || column >= m->columns[p.level])
            continue;
        int at = test_maps_at(m, p.level, image, row, column) + i % m->channels;
        y[i] = m->values[p.level][at];
        m->grads[p.level][at] += dy[i];
    }
    return y;
}

/* The op is applied twice, so one gradient starts from zeros and the other adds to it. */
static void expect_reference(patch_case c, int frozen) {
    int count = c.maps.images * c.slots * c.size * c.size * c.maps.channels;
    const float *dy = test_random(count, 5), *expected = reference(&c, dy, count);
    TEST_EACH_DTYPE (dtype) {
        dc_tape *t = test_tape(dtype);
        dc_pyramid maps = test_maps_record(t, &c.maps, dtype, frozen);
        dc_tensor *y = apply(t, &c, maps);
        dc_backward_from(t, dc_add(t, y, apply(t, &c, maps)), test_input(t, y->spec, dy));
        test_expect_near(t, y, expected, 0);
        test_maps_expect_grads(t, maps, &c.maps, 2, test_tolerance(dtype));
    }
}

START_TEST(a_corner_window_is_padded_with_zeros) {
    const dc_anchor_place top_right = {.level = 1, .row = 0, .column = 1, .shape = 2};
    patch_case c = {test_maps_new(2, 1, 4, 4, 8), 3, 1, (int[]){1}, &top_right};
    for (int i = 0; i < 4 * 8; i++) c.maps.values[1][i] = (i >> 3) + 1;
    const float window[] = {0, 0, 0, 1, 2, 0, 3, 4, 0};
    dc_tape *t = test_tape(DC_F32);
    const float *y = test_read(t, apply(t, &c, test_maps_record(t, &c.maps, DC_F32, -1)));
    for (int i = 0; i < 9 * 8; i++) ck_assert_float_eq(y[i], window[i / 8]);
}
END_TEST

START_TEST(small_cases_match_the_reference) {
    expect_reference(random_case(test_maps_new(3, 3, 9, 7, 8), 3, 20, (int[]){20, 0, 7}), 1);
    expect_reference(random_case(test_maps_new(2, 1, 6, 5, 264), 5, 6, (int[]){5}), -1);
    expect_reference(random_case(test_maps_new(1, 2, 3, 4, 16), 1, 30, (int[]){30, 11}), -1);
}
END_TEST

START_TEST(many_samples_share_each_cell) {
    expect_reference(random_case(test_maps_new(4, 1, 24, 20, 8), 3, 1100, (int[]){1090}), -1);
}
END_TEST

START_TEST(the_size_of_training_matches_the_reference) {
    expect_reference(random_case(test_maps_new(5, 1, 152, 200, 256), 3, 256, (int[]){256}), -1);
}
END_TEST

static dc_tensor *of_two_levels(dc_tape *t, dc_tensor **x, const void *user) {
    return apply(t, user, (dc_pyramid){2, {x[0], x[1]}});
}

START_TEST(gradients_match_finite_differences) {
    patch_case c = random_case(test_maps_new(2, 2, 4, 5, 8), 3, 5, (int[]){5, 3});
    test_maps_expect_slopes(of_two_levels, &c, &c.maps, 0.125f);
}
END_TEST

START_TEST(an_even_size_or_another_grid_is_refused) {
    patch_case c = random_case(test_maps_new(1, 1, 4, 5, 8), 2, 1, (int[]){1});
    dc_tape *t = test_tape(DC_F32);
    dc_pyramid maps = test_maps_record(t, &c.maps, DC_F32, -1);
    apply(t, &c, maps);
    test_expect_error("odd, not 2");
    c.maps.rows[0] = 6;
    apply(t, &c, maps);
    test_expect_error("expected f32[1,6,5,8], not f32[1,4,5,8]");
}
END_TEST

TEST_SUITE(patches, a_corner_window_is_padded_with_zeros, small_cases_match_the_reference,
           many_samples_share_each_cell, the_size_of_training_matches_the_reference,
           gradients_match_finite_differences, an_even_size_or_another_grid_is_refused)
