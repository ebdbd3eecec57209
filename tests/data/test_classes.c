#include "voc_text.h"

#include "base/text/text.h"
#include "data/formats/formats.h"

#define NAMES(...)                                                                                 \
    .class_names = (const char *[]){__VA_ARGS__},                                                  \
    .class_count = DC_COUNT(((const char *[]){__VA_ARGS__}))

/* "id=name " for each class, in the order of the labels. */
static const char *classes_of(const dc_dataset *set) {
    enum { TEXT_SIZE = 1024 };
    char *text = test_alloc(TEXT_SIZE, 1);
    for (int k = 0; k < set->class_count; k++) {
        ck_assert_int_eq(dc_dataset_find_class(set, set->classes[k].id), k);
        dc_append(text, TEXT_SIZE, "%s=%s ", dc_id_format(set->classes[k].id).text,
                  set->classes[k].name);
    }
    return text;
}

/* One box, whose category has the id 7. */
static const char *coco_with(const char *categories) {
    return sample_coco("{'id':1}", categories, "{'image_id':1,'category_id':7,'bbox':[1,2,3,4]}");
}

START_TEST(xml_ids_follow_the_sorted_names_whatever_is_asked_for) {
    const char *folder = voc_folder(ANNOTATION(NAMED("yak") NAMED("cat") NAMED("yak")));
    ck_assert_str_eq(classes_of(sample_open(folder, NULL)), "1=cat 2=yak ");
    dc_dataset_options options = {NAMES("yak", "ant", "cat")};
    const dc_dataset *set = sample_open(folder, &options);
    ck_assert_str_eq(classes_of(set), "2=yak 3=ant 1=cat ");
    ck_assert_int_eq(set->objects[1].label, 2);

    options = (dc_dataset_options){.renames = &(dc_class_rename){"cat", NULL}, .rename_count = 1};
    ck_assert_str_eq(classes_of(sample_open(folder, &options)), "2=yak ");
}
END_TEST

START_TEST(xml_with_only_vocs_names_has_vocs_ids) {
    const char *folder = voc_folder(ANNOTATION(NAMED("Dog") NAMED("cat")));
    ck_assert_str_eq(classes_of(sample_open(folder, NULL)), "12=Dog 8=cat ");
    const dc_dataset_options options = {NAMES("yak", "dog", "bus", "cat")};
    ck_assert_str_eq(classes_of(sample_open(folder, &options)), "21=yak 12=dog 6=bus 8=cat ");
}
END_TEST

START_TEST(twenty_classes_mean_vocs_own) {
    const dc_dataset_options twenty = {.class_count = 20};
    const dc_dataset *set = sample_open(voc_folder(DOG_FILE), &twenty);
    ck_assert_int_eq(set->class_count, 20);
    test_expect_text(classes_of(set), " 12=dog 13=horse 14=motorbike 15=person ");
    ck_assert_int_eq(set->objects[0].label, 11);
    set = sample_open(voc_folder(ANNOTATION(NAMED("dog") NAMED("yak"))), &twenty);
    ck_assert_str_eq(classes_of(set), "1=dog 2=yak ");
}
END_TEST

START_TEST(case_and_spaces_do_not_split_a_class) {
    const char *folder = voc_folder(ANNOTATION(NAMED("Dog") NAMED("dog") NAMED("dog")));
    ck_assert_str_eq(classes_of(sample_open(folder, NULL)), "12=dog ");
    expect_note("case or spaces: 1 (first: \"Dog\" as \"dog\")");
    const dc_dataset *both = sample_open(folder, &(dc_dataset_options){NAMES("dog", "Dog")});
    ck_assert_int_eq(both->objects[0].label, 1);
    ck_assert_int_eq(both->objects[1].label, 0);
    expect_objects(
        sample_open(coco_with("{'id':7,'name':' DOG '}"), &(dc_dataset_options){NAMES("dog")}),
        "1/dog 1 2 3 4;");
}
END_TEST

START_TEST(case_does_not_matter_beyond_ascii) {
    const char *folder = voc_folder(
        ANNOTATION(NAMED("Éclair") NAMED("ЁЖ") NAMED("猫") NAMED("E&#x301;clair&#xA0;")));
    const dc_dataset *set = sample_open(folder, &(dc_dataset_options){NAMES("éclair", "ёж", "猫")});
    for (int i = 0; i < 4; i++) ck_assert_int_eq(set->objects[i].label, i % 3);
}
END_TEST

START_TEST(an_unknown_name_must_be_renamed_or_excluded) {
    const char *folder = voc_folder(ANNOTATION(NAMED("dgo") NAMED("dgo") NAMED("tree")));
    dc_dataset_options options = {NAMES("horse", "dog")};
    expect_refusal(folder, &options,
                   "class \"dgo\" on 2 objects (first in 1.jpg); the nearest class is \"dog\"");
    options.renames = (dc_class_rename[]){{"dgo", "dog"}, {"tree", NULL}};
    options.rename_count = 2;
    expect_objects(sample_open(folder, &options), "1/dog 10 20 20 20;1/dog 10 20 20 20;");
    expect_note("excluded classes, left out: 1 (first: \"tree\")");
}
END_TEST

START_TEST(coco_classes_join_by_name_and_keep_their_ids) {
    const char *path =
        coco_with("{'id':7,'name':'dog'},{'id':0,'name':'cat'},{'id':9,'name':'unused'}");
    ck_assert_str_eq(classes_of(sample_open(path, NULL)), "7=dog 0=cat 9=unused ");
    const dc_dataset *set = sample_open(path, &(dc_dataset_options){NAMES("cat", "ant", "dog")});
    ck_assert_str_eq(classes_of(set), "0=cat 10=ant 7=dog ");
    ck_assert_int_eq(set->objects[0].label, 2);

    path = sample_coco("{'id':1}", "{'id':'n02','name':'dog'}", "");
    set = sample_open(path, &(dc_dataset_options){NAMES("ant", "dog")});
    ck_assert_str_eq(classes_of(set), "\"ant\"=ant \"n02\"=dog ");
}
END_TEST

/* Roboflow lists an empty parent category, often under a real class's name. */
START_TEST(a_repeated_name_takes_the_id_that_is_used) {
    const char *path = coco_with("{'id':0,'name':'dog'},{'id':7,'name':'dog'}");
    ck_assert_str_eq(classes_of(sample_open(path, &(dc_dataset_options){NAMES("dog")})), "7=dog ");
    const dc_dataset_options twice = {NAMES("dog", "dog")};
    ck_assert_str_eq(classes_of(sample_open(path, &twice)), "0=dog 7=dog ");
    expect_refusal(voc_folder(DOG_FILE), &twice, "\"dog\" is listed twice");
}
END_TEST

START_TEST(an_exact_rename_comes_before_one_in_another_case) {
    const dc_class_rename renames[] = {{"a", "small"}, {"A", "capital"}};
    const dc_dataset *set =
        sample_open(voc_folder(ANNOTATION(NAMED("A") NAMED("a"))),
                    &(dc_dataset_options){.renames = renames, .rename_count = 2});
    expect_objects(set, "1/capital 10 20 20 20;1/small 10 20 20 20;");
}
END_TEST

TEST_SUITE(classes, case_does_not_matter_beyond_ascii,
           xml_ids_follow_the_sorted_names_whatever_is_asked_for,
           xml_with_only_vocs_names_has_vocs_ids, twenty_classes_mean_vocs_own,
           case_and_spaces_do_not_split_a_class, an_unknown_name_must_be_renamed_or_excluded,
           coco_classes_join_by_name_and_keep_their_ids, a_repeated_name_takes_the_id_that_is_used,
           an_exact_rename_comes_before_one_in_another_case)
