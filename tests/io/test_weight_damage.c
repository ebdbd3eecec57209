/* Damaged and hostile files. These tests show most in a build with the sanitizers. */
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "io/weight_fixtures.h"

typedef enum { REFUSED, INTACT, ALTERED } outcome;

static void read_small_tensors(dc_weight_file *file) {
    float values[1024];
    for (int i = 0; i < dc_weight_file_count(file, DC_WEIGHTS_MODEL); i++) {
        const dc_weight *weight = dc_weight_file_at(file, DC_WEIGHTS_MODEL, i);
        if (weight->count <= DC_COUNT(values) && dc_weight_file_read(file, weight, values)) return;
    }
}

/* Works on a copy of the exact size, so that AddressSanitizer sees a read past the end. */
static outcome load(const uint8_t *bytes, size_t size, const weight_set *expected) {
    dc_clear_error(test_ctx());
    uint8_t *copy = memcpy(dc_alloc(test_ctx(), size, 1), bytes, size);
    dc_weight_file *file;
    bool equal = false;
    if (dc_weight_file_open_memory(test_ctx(), &file, "w.pt", copy, size) == DC_OK) {
        equal = weights_equal(file, DC_WEIGHTS_MODEL, expected);
        read_small_tensors(file);
    }
    dc_weight_file_free(file);
    free(copy);
    if (!dc_ok(test_ctx())) return REFUSED;
    return equal ? INTACT : ALTERED;
}

static void expect_refusal(const void *bytes, size_t size, const char *cause) {
    ck_assert_int_eq(load(bytes, size, &(weight_set){.count = 0}), REFUSED);
    test_expect_error(cause);
}

START_TEST(every_truncation_is_called_one) {
    for (const weight_fixture *f = weight_fixtures; f->name; f++) {
        size_t size;
        const uint8_t *bytes = weight_fixture_bytes(f->name, &size);
        const weight_set *set = weight_set_read(f->set);
        bool is_tar =
            strstr(f->name, "_tar"); /* its signature comes late, and it ends in padding */
        for (size_t kept = 0; kept < size; kept++) {
            outcome result = load(bytes, kept, set);
            bool recognisable = kept >= (is_tar ? 262 : 15);
            bool right = result == REFUSED
                             ? !recognisable || strstr(dc_error(test_ctx()), "cut short")
                             : result == INTACT && is_tar;
            if (!right) ck_abort_msg("%s at %zu bytes: %s", f->name, kept, dc_error(test_ctx()));
        }
        dc_clear_error(test_ctx());
    }
}
END_TEST

START_TEST(a_half_downloaded_file_gives_both_sizes) {
    const char *const exact[] = {"layouts_legacy.pt", "layouts.safetensors"};
    for (int i = 0; i < DC_COUNT(exact); i++) {
        size_t size;
        const uint8_t *bytes = weight_fixture_bytes(exact[i], &size);
        char sizes[80];
        snprintf(sizes, sizeof sizes, "has %zu bytes, and should have at least %zu;", size - 50,
                 size);
        expect_refusal(bytes, size - 50, sizes);
    }
    static const float zeros[250000];
    dc_host_tensor megabyte = {.name = "x", .rank = 1, .shape = {250000}, .values = zeros};
    const char *path = test_path("w.pt");
    dc_checkpoint_write(test_ctx(), path, &(dc_checkpoint){.model = &megabyte, .model_count = 1});
    test_resize(path, 500000);
    ck_assert_ptr_null(weight_path_open(path));
    test_expect_error("has 500000 bytes, and should have at least 1000");
}
END_TEST

START_TEST(corruption_is_survived_and_caught_wherever_there_are_checksums) {
    for (const weight_fixture *f = weight_fixtures; f->name; f++) {
        size_t size;
        const uint8_t *bytes = weight_fixture_bytes(f->name, &size);
        const weight_set *set = weight_set_read(f->set);
        uint8_t *changed = test_alloc(size, 1);
        for (int seed = 0; seed < 2000; seed++) {
            memcpy(changed, bytes, size);
            for (int i = 0; i <= seed % 3; i++)
                changed[dc_random_key(seed, 2 * i) % size] = dc_random_key(seed, 2 * i + 1);
            outcome result = load(changed, size, set);
            if ((result == ALTERED && f->has_checksums) ||
                (result == REFUSED && !dc_starts_with(dc_error(test_ctx()), "w.pt: ")))
                ck_abort_msg("%s with seed %d: %s", f->name, seed, dc_error(test_ctx()));
        }
        dc_clear_error(test_ctx());
    }
}
END_TEST

static void expect_header_refused(const char *entry, const char *cause) {
    char file[256] = "";
    int header_size =
        snprintf(file + 8, sizeof file - 8, "{\"x\": {\"dtype\": \"F32\", %s}}", entry);
    file[0] = (char)header_size;
    expect_refusal(file, 8 + header_size + 16, cause);
}

START_TEST(a_shape_must_agree_with_its_data) {
    expect_header_refused("\"shape\": [5], \"data_offsets\": [0, 16]", "x reaches outside");
    expect_header_refused("\"shape\": [3], \"data_offsets\": [0, 16]", "x has more data");
    expect_header_refused("\"shape\": [-1], \"data_offsets\": [0, 16]", "x has a negative size");
    expect_header_refused("\"shape\": [4294967296, 4294967296], \"data_offsets\": [0, 0]", "limit");
    expect_header_refused("\"shape\": [1], \"data_offsets\": [8, 4]", "x needs a dtype");
}
END_TEST

/* A legacy file whose object is `start`, then `repeated` many times, then `end`. Opcodes are
 * spelt as the letters that they are: see io/torch/pickle_opcodes.h. */
static void expect_pickle_refused(const char *start, const char *repeated, int times,
                                  const char *end, const char *cause) {
    char *file = test_alloc(100 + strlen(start) + times * strlen(repeated) + strlen(end), 1);
    char *at = test_put(file, "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.N.N.");
    at = test_put(at, start);
    for (int i = 0; i < times; i++) at = test_put(at, repeated);
    at = test_put(test_put(at, end), ".].");
    expect_refusal(file, at - file, cause);
}

START_TEST(a_pickle_cannot_ask_for_unbounded_work) {
    expect_pickle_refused("", "(", 4000000, "N", "limit of 4000000 objects");
    expect_pickle_refused("Nr\xFF\xFF\xFF\x7F", "", 0, "", "numbers its values out of order");
    /* Each round puts the dict so far into a new one: once to be deep, twice to be 2^50 paths. */
    expect_pickle_refused("}q\1", "}U\1ah\1sq\1", 100, "", "limit of 64 levels");
    expect_pickle_refused("}q\1", "}U\1ah\1sU\1bh\1sq\1", 50, "", "limit of 4000000 objects");
}
END_TEST

START_TEST(a_call_in_a_pickle_is_only_a_value) {
    const char *target = test_path("made");
    char call[512];
    snprintf(call, sizeof call, "cos\nmkdir\nU%c%s\x85R", (int)strlen(target), target);
    expect_pickle_refused(call, "", 0, "", "holds no named tensors");
    ck_assert(!dc_is_folder(target));
}
END_TEST

TEST_SUITE(weight_damage, every_truncation_is_called_one, a_half_downloaded_file_gives_both_sizes,
           corruption_is_survived_and_caught_wherever_there_are_checksums,
           a_shape_must_agree_with_its_data, a_pickle_cannot_ask_for_unbounded_work,
           a_call_in_a_pickle_is_only_a_value)
