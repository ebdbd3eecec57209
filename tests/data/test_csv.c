#include "samples.h"

#define TITLES "filename,width,height,class,xmin,ymin,xmax,ymax\n"
#define WITH(text) test_write("labels.csv", text)
#define BOX_READ "\"a\"/dog 10 20 1224 20.5;"

START_TEST(any_locale_gives_the_same) {
    static const char *const texts[] = {
        TITLES "a.jpg,2000,100,dog,10,20,1234,40.5",
        "\uFEFFsep=;\r\nBoxes;;\r\n;;\r\nFile Name;Label;X min;Y min;X max;Y "
        "max;\r\na.jpg;dog;10;20;1.234;40,5;\r\n;;;\r\n",
        "\"image\",\"xmin\",\"ymin\",\"xmax\",\"ymax\",\"label\"\r\"a.jpg\",10,20,\"1,234.0\",40.5,"
        "\"dog\"\r",
        "filename,class,xmin,ymin,xmax,ymax\na.jpg, dog, 10, 20, \"1\u202F234\", \"40,50\"\n",
        ",path,cell_type,xmin,xmax,ymin,ymax\n0,a.jpg,dog,1.0E+01,\"1,234\",20,40.5\n",
        "image_name,label_name,x1,y1,w,h\na.jpg,dog,10,20,1224,20.5"};
    for (int i = 0; i < DC_COUNT(texts); i++)
        expect_objects(sample_open(WITH(texts[i]), NULL), BOX_READ);
    expect_objects(
        sample_open(
            sample_utf16(
                "labels.txt",
                "filename\tclass\txmin\tymin\txmax\tymax\r\na.jpg\tdog\t10\t20\t1234\t40,5\r\n"),
            NULL),
        BOX_READ);
    ck_assert_str_eq(test_notes(), "");
}
END_TEST

START_TEST(rows_group_by_image) {
    const dc_dataset *set =
        sample_open(WITH("filename,class,xmin,ymin,xmax,ymax,difficult,who\n"
                         "2.jpg,\"a "
                         "\"\"b\"\",\nc\",1,1,2,2,TRUE\n3.jpg,,,,,\n1.jpg,dog,3,3,1,4,0,"
                         "me\nfilename,class,xmin,ymin,xmax,ymax\n2.jpg,dog,5,5,6,6\n"),
                    NULL);
    expect_objects(set, "2/a \"b\",\nc 1 1 1 1;2/dog 5 5 1 1;1/dog 1 3 2 1;");
    ck_assert(set->image_count == 3 && set->objects->difficult);
    expect_note("labels.csv:5, who is \"me\"");
    expect_note("swapped back: 1");
}
END_TEST

START_TEST(open_images_has_fractions_and_codes) {
    sample_jpeg("images/0a.jpg", 200, 100);
    test_write("class-descriptions-boxable.csv", "/m/1,\"Dog, tame\"\n");
    const dc_dataset *set = sample_open(
        WITH("ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,Is Group Of\n"
             "0a,xclick,/m/1,1,0.1,0.5,0.2,0.25,1,1\n0a,xclick,/m/2,1,0,1,0,1,-1,-1\n"),
        NULL);
    expect_objects(set, "\"0a\"/Dog, tame 20 20 80 5;\"0a\"//m/2 0 0 200 100;");
    ck_assert(set->objects[0].crowd && !set->objects[1].crowd);
    expect_note("/m/2 goes by its code");
    ck_assert_ptr_null(strstr(test_notes(), "not read"));
}
END_TEST

START_TEST(doubts_are_errors) {
    static const char *const cases[][2] = {
        {"filename;class;xmin;ymin;xmax;ymax\na.jpg;dog;1;1;1.234;9",
         "labels.csv:2: \"1.234\" under xmax may have a decimal mark or a thousands separator"},
        {TITLES "a.jpg,99,99,dog,1,5,2,9,9", "there are 9 cells under 8 titles"},
        {TITLES "a.jpg,99,99,dog,1,2,#REF!,9", "\"#REF!\" under xmax is not a number"},
        {TITLES "a.jpg,99,99,\"dog,1,2,9,9", "a quote is never closed"},
        {TITLES "a.jpg,99,99,,1,2,9,9", "the box has no class"},
        {TITLES ",99,99,dog,1,2,9,9", "the row names no image"},
        {TITLES "a.jpg,8,7,dog,1,2,9,9\na.jpg,3,3,dog,1,1,4,4",
         "width and height must be the image's"},
        {"filename,xmin,ymin,xmax,ymax\n", "no column has the title \"class\""},
        {"filename,class,xmin,ymin,xmax,ymax,xmin\n", "two columns are titled \"xmin\""},
        {"filename,class,x,y,w,h\n", "could be a corner or the centre"},
        {"a.jpg,1,2,9,9,dog\n", "expected a table with a row of titles"}};
    for (int i = 0; i < DC_COUNT(cases); i++) expect_refusal(WITH(cases[i][0]), NULL, cases[i][1]);
}
END_TEST

START_TEST(columns_have_a_limit) {
    char text[512], *end = test_put(text, TITLES);
    memset(end, ',', 300);
    test_put(end + 300, "x");
    expect_refusal(WITH(text), NULL, "more columns than the limit of 256");
}
END_TEST

TEST_SUITE(csv, any_locale_gives_the_same, rows_group_by_image, open_images_has_fractions_and_codes,
           doubts_are_errors, columns_have_a_limit)
