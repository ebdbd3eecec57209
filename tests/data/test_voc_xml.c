#include "voc_text.h"

#include "base/text/text.h"

#define FOUR(text) text text text text
#define SIZED(...) sized((const char *[]){__VA_ARGS__, NULL})

/* The folder of one annotation, made of a size and these parts. */
static const char *sized(const char *const *parts) {
    char xml[4096] = "<annotation>" SIZE(64, 48);
    for (; *parts; parts++) dc_append(xml, sizeof xml, "%s", *parts);
    dc_append(xml, sizeof xml, "</annotation>");
    return voc_folder(xml);
}

START_TEST(boxes_count_from_one_and_include_both_ends) {
    const dc_dataset *set = sample_open(SIZED(OBJECT("dog", BOX(48, 240, 195, 371))), NULL);
    expect_objects(set, "1/dog 47 239 148 132;");
    ck_assert_double_eq(set->objects[0].area, 19536);
    ck_assert_int_eq(set->images[0].width, 64);
    ck_assert_int_eq(set->images[0].height, 48);
    expect_objects(sample_open(SIZED(OBJECT("dog", BOX(1.5, 0, 10.25, 2e1))), NULL),
                   "1/dog 0.5 -1 9.75 21;");
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(difficult_objects_are_kept_and_flagged) {
    const char *folder =
        SIZED(NAMED("a"), OBJECT("a", "<difficult> 1 </difficult>" BOX(1, 1, 9, 9)),
              OBJECT("a", "<difficult>False</difficult>" BOX(1, 1, 9, 9)),
              OBJECT("a", "<difficult>True</difficult>" BOX(1, 1, 9, 9)));
    const dc_dataset *set = sample_open(folder, NULL);
    ck_assert_int_eq(set->object_count, 4);
    for (int i = 0; i < 4; i++) ck_assert_int_eq(set->objects[i].difficult, i % 2);
}
END_TEST

START_TEST(only_direct_children_count) {
    const char *folder =
        SIZED("<source>" ANNOTATION(NAMED("cat")) "</source>", "<object>",
              "<attributes><attribute><name>pose</name></attribute></attributes>",
              "<part><name>hand</name>" BOX(1, 1, 5, 5) "</part>", BOX(11, 21, 30, 40),
              "<part><name>foot</name>" BOX(2, 2, 6, 6) "</part>", "<name>dog</name></object>");
    expect_objects(sample_open(folder, NULL), "1/dog 10 20 20 20;");
}
END_TEST

START_TEST(every_box_of_an_object_is_taken) {
    expect_objects(sample_open(SIZED(OBJECT("dog", BOX(1, 1, 5, 5) BOX(3, 3, 9, 9))), NULL),
                   "1/dog 0 0 5 5;1/dog 2 2 7 7;");
    expect_refusal(SIZED("\n" OBJECT("dog", "<polygon><x1>3</x1></polygon>")), NULL,
                   "1.xml:2: this <object> has no <bndbox>");
}
END_TEST

START_TEST(a_missing_size_comes_from_the_image) {
    sample_jpeg("JPEGImages/1.jpg", 40, 32);
    const char *const files[] = {ANNOTATION(SIZE(0, 0)), ANNOTATION(""), ANNOTATION(SIZE(, ))};
    for (int i = 0; i < DC_COUNT(files); i++) {
        const dc_dataset *set = sample_open(voc_folder(files[i]), NULL);
        ck_assert_int_eq(set->images[0].width, 40);
        ck_assert_int_eq(set->images[0].height, 32);
    }
    expect_note("read from the image files: 1 (first: 1.jpg)");
}
END_TEST

START_TEST(a_few_swapped_boxes_are_repaired_and_many_are_refused) {
    expect_objects(sample_open(SIZED(OBJECT("dog", BOX(30, 40, 11, 21))), NULL),
                   "1/dog 10 20 20 20;");
    expect_note("swapped back: 1 (first: ");
    expect_refusal(SIZED(FOUR(OBJECT("dog", BOX(30, 21, 20, 20)) NAMED("dog"))), NULL,
                   "4 of 8 boxes have a minimum above their maximum");
}
END_TEST

START_TEST(flat_and_nan_boxes_are_dropped) {
    const char *folder = SIZED(OBJECT("dog", "\n" BOX(5, 1, 5, 9) BOX(1, 5, 9, 5)),
                               OBJECT("dog", BOX(nan, 1, 5, 9)), NAMED("dog"));
    expect_objects(sample_open(folder, NULL), "1/dog 10 20 20 20;");
    expect_note("no width or height, dropped: 2 (first: ");
    expect_note("1.xml:2, a \"dog\")");
    expect_note("not finite numbers, dropped: 1");
}
END_TEST

START_TEST(encodings_give_the_same_names) {
    const char *const files[] = {
        "\xEF\xBB\xBF\r\n\r\n<?xml version='1.0'?>\r\n" ANNOTATION(NAMED("caf\xC3\xA9")),
        "<?xml version='1.0' encoding='ISO-8859-1'?>" ANNOTATION(NAMED("caf\xE9")),
        ANNOTATION(NAMED("<![CDATA[caf]]>&#233;")),
    };
    for (int i = 0; i < DC_COUNT(files); i++)
        expect_objects(sample_open(voc_folder(files[i]), NULL), "1/caf\xC3\xA9 10 20 20 20;");
}
END_TEST

START_TEST(a_wrong_encoding_is_named) {
    expect_refusal(voc_folder(ANNOTATION("<folder>\xCF\xE4</folder>")), NULL,
                   "1.xml: its bytes do not fit the encoding UTF-8; save it as UTF-8");
    expect_refusal(voc_folder("<?xml version='1.0' encoding='GB2312'?>" ANNOTATION(
                       "<folder>\x86\xB4</folder>")),
                   NULL, "1.xml: its bytes do not fit the encoding GB2312; save it as UTF-8");
}
END_TEST

#define ATTRIBUTE(name, value)                                                                     \
    "<attributes><attribute><name>" name "</name><value>" value "</value></attribute></"           \
    "attributes>"

START_TEST(a_rotated_box_becomes_the_upright_one_around_it) {
    const char *folder = SIZED(OBJECT("dog", BOX(11, 21, 50, 30) ATTRIBUTE("rotation", "270.0")),
                               OBJECT("dog", BOX(11, 21, 50, 30) ATTRIBUTE("rotation", "0.0")));
    expect_objects(sample_open(folder, NULL), "1/dog 25 5 10 40;1/dog 10 20 40 10;");
    expect_note("upright box around each: 1 (first: ");
}
END_TEST

START_TEST(what_is_not_understood_is_noted) {
    sample_open(SIZED("<database/><image/>",
                      OBJECT("dog", "<pose>Left</pose><truncated>1</truncated><deleted>0</deleted>"
                                    "<difficult>Unspecified</difficult>" BOX(1, 1, 9, 9))),
                NULL);
    ck_assert_str_eq(test_notes(), "");
    static const char *const cases[][2] = {
        {OBJECT("a", "<difficult>hard</difficult>" BOX(1, 1, 9, 9)), "is \"hard\", taken as 0"},
        {OBJECT("a", "<difficult>2</difficult>" BOX(1, 1, 9, 9)), "is \"2\", taken as 1"},
        {OBJECT("a", "<deleted>1</deleted>" BOX(1, 1, 9, 9)), "1.xml:1, deleted is \"1\""},
        {OBJECT("a", "<name>b</name>" BOX(1, 1, 9, 9)), "a second <name> is \"b\""},
        {OBJECT("a", BOX(1, 1, 9, 9) NAMED("b")), "object is \"...\""},
        {OBJECT("a", BOX(1, 1, 9, 9) ATTRIBUTE("rotation", "left")), "rotation is \"left\""},
        {"<objects>" NAMED("a") "</objects>", "1.xml:1, <objects>"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        sample_open(SIZED(cases[i][0]), NULL);
        expect_note(cases[i][1]);
    }
    sample_open(voc_folder(ANNOTATION(SIZE(64px, 48))), NULL);
    expect_note("<width> is \"64px\", taken as missing");
    expect_refusal(SIZED("<image><box/></image>"), NULL, "this XML is not VOC's");
}
END_TEST

START_TEST(errors_name_the_line_and_the_cause) {
    expect_refusal(voc_folder("\n<?xml version='1.0'?>\n<annotation>\n<a></b>\n\n"), NULL,
                   "1.xml:4: this is not valid XML: Opening and ending tag mismatch");
    expect_refusal(voc_folder(""), NULL, "1.xml");
    expect_refusal(voc_folder("<annotations/>"), NULL, "CVAT's own format");
    expect_refusal(voc_folder("<svg/>"), NULL, "whose root is <annotation>");
    expect_refusal(SIZED(OBJECT("dog", BOX(1, 1, 9px, 9))), NULL, "number in <xmax>, not \"9px\"");
    expect_refusal(SIZED(OBJECT("dog", "<bndbox/>")), NULL, "needs a number in <xmin>");
    expect_refusal(SIZED(NAMED(" ")), NULL, "has no <name>");
}
END_TEST

START_TEST(entities_are_refused) {
    test_write("name.txt", "dog");
    char xml[8192];
    snprintf(xml, sizeof xml, "<!DOCTYPE annotation [<!ENTITY e SYSTEM '%s'>]>%s",
             test_path("name.txt"), ANNOTATION(NAMED("&e;")));
    expect_refusal(voc_folder(xml), NULL, "entities are not supported");
}
END_TEST

static const char *repeated(const char *start, const char *part, int count, const char *end) {
    char *text = test_alloc(strlen(start) + count * strlen(part) + strlen(end) + 1, 1);
    char *at = test_put(text, start);
    for (int i = 0; i < count; i++) at = test_put(at, part);
    test_put(at, end);
    return text;
}

START_TEST(limits_are_named) {
    expect_refusal(voc_folder(repeated("<annotation>", "<a>", 1000, "")), NULL, "depth");
    expect_refusal(voc_folder(ANNOTATION(SIZE(1e12, 10))), NULL, "limit of 65500 a side");
    expect_refusal(voc_folder(repeated("<annotation><object><name>a</name>", BOX(1, 1, 9, 9),
                                       DC_MAX_IMAGE_OBJECTS + 1, "</object></annotation>")),
                   NULL, "100001 boxes, past the limit of 100000");
    test_resize(test_path("Annotations/1.xml"), 65 << 20);
    expect_refusal(test_path("Annotations"), NULL, "larger than the limit of 64 MiB");
}
END_TEST

TEST_SUITE(voc_xml, boxes_count_from_one_and_include_both_ends,
           difficult_objects_are_kept_and_flagged, only_direct_children_count,
           every_box_of_an_object_is_taken, a_missing_size_comes_from_the_image,
           a_few_swapped_boxes_are_repaired_and_many_are_refused, flat_and_nan_boxes_are_dropped,
           encodings_give_the_same_names, errors_name_the_line_and_the_cause, entities_are_refused,
           limits_are_named, a_wrong_encoding_is_named,
           a_rotated_box_becomes_the_upright_one_around_it, what_is_not_understood_is_noted)
