#include "samples.h"

#define BOX "<box label='dog' occluded='0' xtl='10' ytl='20' xbr='30' ybr='40.5' z_order='0'/>"
#define IMAGE(more, shapes)                                                                        \
    "<image id='0' name='a.jpg' width='200' height='100' " more ">" shapes "</image>"
#define FILE_OF(body)                                                                              \
    "<annotations><version>1.1</version><meta><task><labels><label><name>dog</name></label>"       \
    "<label><name>cat</name></label></labels><original_size><width>200</width><height>100</"       \
    "height></original_size></task></meta>\r\n" body "</annotations>"
#define WITH(body) test_write("annotations.xml", FILE_OF(body))
#define BOX_READ "\"a\"/dog 10 20 20 20.5;"

static const dc_dataset_options masks = {.with_masks = true};

START_TEST(each_shape_gives_its_box) {
    const dc_dataset *set = sample_open(
        WITH(IMAGE("",
                   BOX "<polygon label='cat' points='0,0;2.00,0;2,1;0,1'/>"
                       "<mask label='dog' rle='1, 2, 2, 1' left='5' top='7' width='3' height='2'/>"
                       "<ellipse label='dog' cx='50' cy='50' rx='20' ry='10' rotation='90'/>"
                       "<box label='dog' xtl='40' ytl='45' xbr='60' ybr='55' "
                       "rotation='90'/>\n<polyline label='dog' points='1,1;2,2'/>")),
        &masks);
    expect_objects(
        set, BOX_READ
        "\"a\"/cat 0 0 2 1;\"a\"/dog 6 7 2 2;\"a\"/dog 40 30 20 40;\"a\"/dog 45 40 10 20;");
    ck_assert_str_eq(set->classes[0].name, "dog");
    ck_assert_str_eq(sample_pixels(set, 1), "0,0 1,0 ");
    ck_assert_str_eq(sample_pixels(set, 2), "6,7 7,7 7,8 ");
    expect_note("rotated boxes, replaced by the upright box around each: 1");
    expect_note("annotations.xml:3, a <polyline>");
}
END_TEST

START_TEST(attributes_are_flags_or_noted) {
    const dc_dataset *set =
        sample_open(WITH(IMAGE("", "<box label='dog' xtl='1' ytl='1' xbr='9' ybr='9'><attribute "
                                   "name='is_crowd'>true</attribute><attribute name='coat'>red "
                                   "&amp; white</attribute></box>")),
                    NULL);
    ck_assert(set->objects->crowd);
    expect_note("whose coat is \"red & white\"");
}
END_TEST

START_TEST(a_project_has_subsets) {
    sample_jpeg("images/Train/a.jpg", 200, 100);
    const char *image = sample_jpeg("images/day 2/a.jpg", 200, 100);
    const char *path = WITH(IMAGE("subset='Train'", "") IMAGE("subset='day 2'", BOX));
    const dc_dataset *set = sample_open(test_path("annotations.xml#day 2"), NULL);
    expect_objects(set, BOX_READ);
    ck_assert_str_eq(set->images->path, image);
    expect_refusal(test_path("annotations.xml#val"), NULL,
                   "name one of its subsets (#Train, #day 2)");
    expect_refusal(path, NULL, "name one of its subsets");
}
END_TEST

START_TEST(tracks_give_frames) {
    sample_jpeg("images/frame_000012.PNG", 200, 100);
    const dc_dataset *set =
        sample_open(WITH("<track id='0' label='cat'><box frame='12' outside='0' xtl='1' ytl='2' "
                         "xbr='4' ybr='8'/>"
                         "<box frame='13' outside='1' xtl='1' ytl='2' xbr='4' ybr='8'/></track>"),
                    NULL);
    expect_objects(set, "\"frame_000012\"/cat 1 2 3 6;");
    ck_assert_str_eq(set->images->file_name, "frame_000012.PNG");
    ck_assert(set->image_count == 2 && set->images[1].width == 200);
}
END_TEST

START_TEST(windows_files_are_read) {
    expect_objects(sample_open(sample_utf16("annotations.xml", FILE_OF(IMAGE("", BOX))), NULL),
                   BOX_READ);
    test_write("annotations.xml", "\uFEFF\r\n<?xml version='1.0'?>" FILE_OF(IMAGE("", BOX)));
    expect_objects(sample_open(test_path("."), NULL), BOX_READ);
}
END_TEST

START_TEST(faults_are_named) {
    expect_refusal(WITH(IMAGE("", "<box label='dog' xtl='1,5'/>")), NULL,
                   "annotations.xml:2: <box> needs a number in xtl, not \"1,5\"");
    expect_refusal(WITH(IMAGE("", "<polygon label='dog' points='1,5,2,5;3'/>")), NULL,
                   "needs x,y;x,y;... in points");
    expect_refusal(
        WITH(IMAGE("", "<mask label='dog' rle='1, 9' left='0' top='0' width='2' height='2'/>")),
        NULL, "counts that add up");
    expect_refusal(
        WITH(
            IMAGE("", "<mask label='dog' rle='1' left='0' top='0' width='60000' height='60000'/>")),
        NULL, "must fit its image");
    expect_refusal(WITH(IMAGE("", BOX) "<image"), NULL, "this is not valid XML");
    expect_refusal(test_write("annotations.xml", "<!DOCTYPE a [<!ENTITY e 'x'>]>" FILE_OF("")),
                   NULL, "entities are not supported");
}
END_TEST

START_TEST(lines_count_past_65535) {
    enum { BLANKS = 70000 };
    char *text = test_alloc(BLANKS + 256, 1), *end = test_put(text, "<annotations>");
    memset(end, '\n', BLANKS);
    test_put(end + BLANKS, IMAGE("", "<box label='dog'/>") "</annotations>");
    expect_refusal(test_write("annotations.xml", text), NULL, "annotations.xml:70001: <box>");
}
END_TEST

TEST_SUITE(cvat, each_shape_gives_its_box, attributes_are_flags_or_noted, a_project_has_subsets,
           tracks_give_frames, windows_files_are_read, faults_are_named, lines_count_past_65535)
