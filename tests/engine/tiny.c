#include "tiny.h"

#include <stdio.h>

#include "base/os/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "data/image/image.h"

enum { LONG_SIDE = 64, SHORT_SIDE = 48, BOX_SIDE = 24, MOST_OVERRIDES = 32 };

/* Every fourth image is tall. */
static void write_sample(const char *split, int number) {
    static const char *const channels[] = {"red", "green", "blue"};
    int width = number % 4 ? LONG_SIDE : SHORT_SIDE, height = LONG_SIDE + SHORT_SIDE - width;
    int left = (int)(dc_random_key(number, 0) % (width - BOX_SIDE));
    int top = (int)(dc_random_key(number, 1) % (height - BOX_SIDE)), channel = number % 3;
    dc_image image = {test_alloc((size_t)width * height, 3), width, height, 0};
    for (int y = top; y < top + BOX_SIDE; y++)
        for (int x = left; x < left + BOX_SIDE; x++)
            image.pixels[3 * (y * width + x) + channel] = UINT8_MAX;
    dc_image_write_jpeg(test_ctx(), &image, test_path("%s/%d.jpg", split, number), 90);

    FILE *xml = dc_os_fopen(test_path("%s/%d.xml", split, number), "w");
    ck_assert_ptr_nonnull(xml);
    fprintf(xml,
            "<annotation><size><width>%d</width><height>%d</height></size>"
            "<object><name>%s</name><bndbox><xmin>%d</xmin><ymin>%d</ymin>"
            "<xmax>%d</xmax><ymax>%d</ymax></bndbox></object></annotation>\n",
            width, height, channels[channel], left + 1, top + 1, left + BOX_SIDE, top + BOX_SIDE);
    fclose(xml);
}

/* Returns the override that names the split. */
static const char *write_split(const char *split, int first, int count) {
    const char *folder = test_path("%s", split);
    if (!dc_is_folder(folder))
        for (int i = 0; i < count; i++) write_sample(split, first + i);
    char *text = test_alloc(DC_PATH_SIZE, 1);
    dc_path(test_ctx(), text, "data.%s_ann=%s", split, folder);
    return text;
}

static void free_setup(void *setup) {
    dc_setup_free(setup);
}

dc_setup *tiny_setup_from(const char *const *overrides) {
    const char *all[MOST_OVERRIDES] = {
        write_split("train", 1, TINY_TRAIN_IMAGES),
        write_split("test", 1 + TINY_TRAIN_IMAGES, TINY_TEST_IMAGES)};
    int count = 2;
    for (; *overrides; overrides++) {
        ck_assert_int_lt(count, MOST_OVERRIDES);
        all[count++] = *overrides;
    }
    dc_setup_options options = {.config_path = "tests/engine/tiny.json",
                                .overrides = all,
                                .override_count = count,
                                .gpu = test_on_gpu ? 0 : DC_CPU};
    dc_setup *setup;
    dc_status status = dc_setup_new(test_ctx(), &setup, &options);
    ck_assert_msg(status == DC_OK, "%s", dc_error(test_ctx()));
    return test_defer(free_setup, setup);
}

float *tiny_values_of(const dc_model *model, const char *name) {
    const dc_parameter *p = dc_parameters_find(&model->parameters, name);
    ck_assert_msg(p, "%s", name);
    float *values = test_alloc(dc_spec_count(p->spec), sizeof *values);
    ck_assert_int_eq(dc_parameter_read(p, &p->entry->values, values), DC_OK);
    return values;
}

bool tiny_values_agree(const dc_model *a, const dc_model *b, const char *prefix) {
    bool same = true;
    for (int i = 0; i < a->parameters.count; i++) {
        if (!dc_starts_with(a->parameters.items[i].name, prefix)) continue;
        size_t count = dc_spec_count(a->parameters.items[i].spec);
        float *values = test_alloc(2 * count, sizeof *values);
        dc_parameter_read(&a->parameters.items[i], &a->parameters.items[i].entry->values, values);
        dc_parameter_read(&b->parameters.items[i], &b->parameters.items[i].entry->values,
                          values + count);
        same &= memcmp((char *)values, (char *)(values + count), count * sizeof *values) == 0;
    }
    test_expect_ok();
    return same;
}
