#include "support/test.h"

#include <stdlib.h>

#include "base/os/file.h"
#include "draw/draw.h"
#include "report/chart.h"

#define MARKUP "</title><script>alert('&amp;\"%s')</script>\n\xFF猫"
#define ESCAPED                                                                                    \
    "&lt;/title&gt;&lt;script&gt;alert(&#39;&amp;amp;&quot;%s&#39;)&lt;/script&gt;\uFFFD\uFFFD猫"

/* One black image of 200 x 100, with an object of each class in the same place. */
static dc_dataset *make_set(int class_count, const char *name) {
    dc_dataset *set = test_alloc(1, sizeof *set);
    *set = (dc_dataset){.source = name,
                        .classes = test_alloc(class_count, sizeof(dc_class)),
                        .images = test_alloc(1, sizeof(dc_dataset_image)),
                        .objects = test_alloc(class_count, sizeof(dc_object)),
                        .class_count = class_count,
                        .image_count = 1,
                        .object_count = class_count,
                        .classes_by_id = test_alloc(class_count, sizeof(dc_id_entry)),
                        .images_by_id = test_alloc(1, sizeof(dc_id_entry))};
    for (int k = 0; k < class_count; k++) {
        set->classes[k].name = name;
        set->classes_by_id[k].index = k;
        set->objects[k] = (dc_object){20, 25, 100, 50, 5000, .label = k};
    }
    set->images[0] = (dc_dataset_image){.path = test_path("image.png"),
                                        .file_name = name,
                                        .width = 200,
                                        .height = 100,
                                        .object_count = class_count};
    dc_image black = {.pixels = test_alloc(200 * 100, 3), .width = 200, .height = 100};
    dc_image_save(test_ctx(), &black, set->images[0].path);
    return set;
}

/* The page for a hit of class 0, and a false alarm that runs off the image. */
static const char *page_of(const dc_dataset *set, const char *name, const dc_scalars *scalars) {
    dc_ctx *ctx = test_ctx();
    dc_result found[] = {{0, 0, 20, 25, 100, 50, .score = 0.9},
                         {0, 0, 150, 0, 100, 10, .score = 0.75}};
    const dc_results results = {.items = found, .count = 2};
    dc_analysis analysis;
    ck_assert_int_eq(dc_analyse(ctx, &analysis, &results, set, 0.5), DC_OK);
    dc_report report = {.checkpoint = name,
                        .step = 20,
                        .scores = test_defer(free, dc_score(ctx, &results, set, 0)),
                        .analysis = &analysis,
                        .scalars = scalars ? scalars : test_alloc(1, sizeof *scalars)};
    dc_find_label_errors(ctx, &report.label_errors, &results, set);
    dc_report_write(ctx, &report, test_path("report.html"));
    free(report.label_errors.items);
    dc_analysis_release(&analysis);
    if (!dc_ok(ctx)) return NULL;
    return test_defer(free, dc_file_read(ctx, test_path("report.html"), 1 << 24, NULL));
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

#define expect_part(page, part) ck_assert_msg(strstr(page, part), "the page lacks %s", part)

START_TEST(names_stay_text) {
    dc_scalars scalars = {.count = 1};
    scalars.series[0] = (dc_series){"loss" MARKUP, false, &(dc_series_point){1, 1}, 1, 1};
    const char *page = page_of(make_set(2, MARKUP), MARKUP, &scalars);
    ck_assert_int_eq(count_of(page, "<script"), 0);
    ck_assert_int_eq(count_of(page, "alert("), count_of(page, ESCAPED));
    expect_part(page, "<title>" ESCAPED);
    expect_part(page, "loss" ESCAPED);
    expect_part(page, "<figcaption><b><bdi>" ESCAPED);
}
END_TEST

START_TEST(the_page_shows_the_analysis) {
    const char *page = page_of(make_set(2, "cat"), "best.pt", NULL);
    expect_part(page, "Objects hit: 1 of 2. False alarms: 1.");
    expect_part(page, "<b>0.90</b><td>1.000<td>1.000<td>1.000");
    expect_part(page, "never found");
    expect_part(page, "title=\"cat &rarr; not detected: 1\">1");
    expect_part(page, "title=\"Hit\" style=\"left:10.00%;top:25.00%;width:50.00%;height:50.00%");
    expect_part(page, "title=\"Missed\" style=\"left:10.00%;top:25.00%");
    expect_part(page, "title=\"Background\" style=\"left:75.00%;top:0.00%;width:25.00%");
    expect_part(page, "There are no curves");
}
END_TEST

/* The false alarm is 100 wide, so its window is 160: from x = 40, and as high as the image. */
START_TEST(a_label_error_is_shown_in_a_part_of_its_image) {
    const char *section = strstr(page_of(make_set(1, "cat"), "best.pt", NULL), "id=\"labels\"");
    expect_part(section,
                "<b>1. Missing label</b><br>No label; the model sees <bdi>cat</bdi> (0.75)");
    expect_part(section, "--aspect:1.6\"");
    expect_part(section, "\"The detection\" style=\"left:68.75%;top:0.00%;width:31.25%");
    expect_part(section, "\"Another label\" style=\"left:0.00%;top:25.00%;width:50.00%");
    expect_part(section, "<td>0.75<td><bdi>cat</bdi><td>150, 0, 100, 10<td>");
}
END_TEST

START_TEST(a_mask_is_drawn_in_the_pixels_of_the_picture) {
    dc_dataset *set = make_set(2, "cat");
    const uint32_t columns_30_and_31[] = {3025, 3075, 3125, 3175}; /* from row 25 to row 74 */
    set->masks = &(dc_segmentation){200, 100, columns_30_and_31, .word_count = 4};
    set->objects[1].mask = set->mask_count = 1;
    expect_part(page_of(set, "best.pt", NULL),
                "<svg class=\"mask miss\" viewBox=\"0 0 200 100\"><path d=\"M30 25h2v50h-2z\"/>");
}
END_TEST

START_TEST(a_long_run_and_many_classes_make_a_page_of_modest_size) {
    enum { POINTS = 100001 };
    dc_scalars scalars = {.count = 1};
    scalars.series[0] =
        (dc_series){"loss", false, test_alloc(POINTS, sizeof(dc_series_point)), POINTS, POINTS};
    for (int i = 0; i < POINTS; i++) scalars.series[0].points[i] = (dc_series_point){i, i % 2};
    const char *page = page_of(make_set(150, "cat"), "best.pt", &scalars);
    expect_part(page, "The 50 rarest classes are left out");
    expect_part(page, ">0.5</text>"); /* the curve is of means */
    ck_assert_uint_lt(strlen(page), 400000);
}
END_TEST

START_TEST(axes_end_on_round_numbers) {
    const struct {
        double most, least_step;
        dc_axis axis;
    } cases[] = {{12, 1, {12, 6}}, {13, 1, {15, 3}},  {2, 1, {2, 2}},
                 {0, 1, {1, 1}},   {0.93, 0, {1, 5}}, {5011, 1, {6000, 6}}};
    for (int i = 0; i < DC_COUNT(cases); i++) {
        dc_axis axis = dc_axis_up_to(cases[i].most, cases[i].least_step);
        ck_assert_double_eq_tol(axis.most, cases[i].axis.most, 1e-9);
        ck_assert_int_eq(axis.steps, cases[i].axis.steps);
    }
}
END_TEST

START_TEST(base64_is_that_of_rfc_4648) {
    dc_memory_stream memory;
    ck_assert(dc_memory_stream_open(&memory));
    dc_page page = {.stream = memory.stream};
    for (int size = 4; size <= 6; size++)
        dc_page_put_base64(&page, (const uint8_t *)"foobar", size);
    const char *text = test_defer(free, dc_memory_stream_close(&memory));
    ck_assert_str_eq(text, "Zm9vYg==Zm9vYmE=Zm9vYmFy");
}
END_TEST

START_TEST(an_image_that_has_gone_leaves_no_half_page) {
    dc_dataset *set = make_set(1, "cat");
    set->images[0].path = "gone.jpg";
    ck_assert_ptr_null(page_of(set, "best.pt", NULL));
    test_expect_error("gone.jpg: cannot open");
    ck_assert(!dc_is_file(test_path("report.html")));
}
END_TEST

TEST_SUITE(report, a_label_error_is_shown_in_a_part_of_its_image, names_stay_text,
           the_page_shows_the_analysis, a_mask_is_drawn_in_the_pixels_of_the_picture,
           a_long_run_and_many_classes_make_a_page_of_modest_size, axes_end_on_round_numbers,
           base64_is_that_of_rfc_4648, an_image_that_has_gone_leaves_no_half_page)
