/* Which images an epoch holds, and in what order. */
#include "voc_text.h"

#include <stdlib.h>

#include "data/loader/order.h"

static dc_selection select_from(const dc_dataset *set, bool keep_empty) {
    dc_selection selection;
    if (dc_dataset_select_training(test_ctx(), set, keep_empty, &selection) == DC_OK)
        test_defer(free, selection.indices);
    return selection;
}

START_TEST(the_filters_are_mmdetections) {
    const char *path =
        sample_coco("{'id':0,'width':64,'height':48},{'id':1,'width':64,'height':31},"
                    "{'id':2,'width':32,'height':32},{'id':3,'width':32,'height':32}",
                    "{'id':1,'name':'dog'}",
                    "{'image_id':0,'category_id':1,'bbox':[-1,-1,1.5,50]},"
                    "{'image_id':0,'category_id':1,'bbox':[60,0,9,1]},"
                    "{'image_id':0,'category_id':1,'bbox':[64,0,9,9]},"
                    "{'image_id':0,'category_id':1,'bbox':[0,-9,9,9]},"
                    "{'image_id':0,'category_id':1,'bbox':[0,0,0.9,9]},"
                    "{'image_id':0,'category_id':1,'bbox':[0,0,9,9],'ignore':1},"
                    "{'image_id':1,'category_id':1,'bbox':[0,0,9,9]},"
                    "{'image_id':3,'category_id':1,'bbox':[0,0,9,9],'iscrowd':1}");
    const dc_dataset *set = sample_open(path, NULL);
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(dc_is_target(set->images, &set->objects[i]), i < 2);
    dc_selection selection = select_from(set, false);
    ck_assert_int_eq(selection.count, 2);
    ck_assert_mem_eq(selection.indices, ((int[]){0, 3}), sizeof(int[2]));
    ck_assert_int_eq(selection.max_targets, 2);
    expect_note("under 32 pixels a side, left out of training: 1");
    expect_note("data.keep_empty is true: 1");
    dc_dataset_check_boxes(test_ctx(), set);
    expect_note("under a pixel a side, left out of training: 1");
    expect_note("outside their image, left out of training: 2");
    expect_note("clipped for training: 1");
    ck_assert_mem_eq(select_from(set, true).indices, ((int[]){0, 2, 3}), sizeof(int[3]));
}
END_TEST

#define BBOX(...) "{'image_id':0,'category_id':1,'bbox':[" #__VA_ARGS__ "]}"

static void check_boxes(const char *boxes) {
    const char *path =
        sample_coco("{'id':0,'width':64,'height':48}", "{'id':1,'name':'dog'}", boxes);
    dc_dataset_check_boxes(test_ctx(), sample_open(path, NULL));
}

START_TEST(boxes_in_another_convention_are_refused) {
    const char *folder = voc_folder(ANNOTATION(SIZE(64, 48) OBJECT("dog", BOX(0.1, 0.2, 0.6, 1))));
    dc_dataset_check_boxes(test_ctx(), sample_open(folder, NULL));
    test_expect_error("must be pixels, not fractions");
    check_boxes(BBOX(0.5, 0.5, 0.2, 0.3));
    test_expect_error("must be pixels, not fractions");
#define CORNERS                                                                                    \
    BBOX(30, 5, 60, 20) "," BBOX(5, 20, 20, 40) "," BBOX(40, 30, 64, 48) "," BBOX(35, 1, 45, 9)
    check_boxes(CORNERS);
    test_expect_error("4 of 4 boxes pass their image's edge; does bbox hold [x1, y1, x2, y2]?");
    check_boxes(CORNERS "," BBOX(30, 30, 9, 9)); /* this one cannot be corners */
    test_expect_ok();
}
END_TEST

START_TEST(difficult_objects_are_never_targets) {
    const char *folder = voc_folder(
        ANNOTATION(SIZE(64, 48) OBJECT("dog", "<difficult>1</difficult>" BOX(1, 1, 9, 9))));
    select_from(sample_open(folder, NULL), true);
    test_expect_error("none of its 1 images has a box to train on");
    test_write("Annotations/2.xml", DOG_FILE);
    ck_assert_int_eq(select_from(sample_open(folder, NULL), false).count, 1);
}
END_TEST

enum { IMAGES = 23, WIDE_IMAGES = 2 };

/* The first images are wide and the rest square. Every image but the last is selected. */
static dc_order order_of(dc_order_options options) {
    dc_dataset_image images[IMAGES + 1] = {{.width = 1}, {.width = 1}};
    int indices[IMAGES];
    for (int i = 0; i < IMAGES; i++) indices[i] = i;
    dc_dataset set = {.images = images, .image_count = IMAGES + 1};
    dc_order order;
    if (dc_order_make(test_ctx(), &order, &set, &(dc_selection){indices, IMAGES, 1}, &options) ==
        DC_OK)
        test_defer(free, order.indices);
    return order;
}

START_TEST(one_image_a_step_gives_a_uniform_permutation) {
    enum { EPOCHS = 100 * IMAGES };
    int first[IMAGES] = {0};
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        dc_order order = order_of((dc_order_options){7, epoch, 1, 0, 1, 1, 1});
        uint32_t seen = 0;
        for (int i = 0; i < order.count; i++) seen |= 1U << order.indices[i];
        ck_assert(order.count == IMAGES && seen == (1U << IMAGES) - 1);
        first[order.indices[0]]++;
    }
    for (int i = 0; i < IMAGES; i++) ck_assert_int_lt(abs(first[i] - 100), 40); /* 4 sigma */
}
END_TEST

START_TEST(the_order_follows_the_seed) {
    const int *order = order_of((dc_order_options){7, 3, 1, 0, 1, 1, 1}).indices;
    ck_assert_mem_eq(order, order_of((dc_order_options){7, 3, 1, 0, 1, 1, 1}).indices,
                     sizeof(int[IMAGES]));
    ck_assert_mem_ne(order, order_of((dc_order_options){8, 3, 1, 0, 1, 1, 1}).indices,
                     sizeof(int[IMAGES]));
}
END_TEST

START_TEST(ranks_share_unmixed_batches) {
    /* 3 ranks of 2: the 2 wide images fill up to 6, and the 21 others to 24. */
    int visits[IMAGES] = {0};
    for (int rank = 0; rank < 3; rank++) {
        dc_order order = order_of((dc_order_options){7, 0, 2, rank, 3, 1, 1});
        ck_assert_int_eq(order.count, 10);
        ck_assert_int_eq(order.positions[0], 10 * rank);
        for (int i = 0; i < order.count; i++) {
            ck_assert((order.indices[i] < WIDE_IMAGES) == (order.indices[i ^ 1] < WIDE_IMAGES));
            visits[order.indices[i]]++;
        }
    }
    for (int i = 0; i < IMAGES; i++)
        ck_assert(i < WIDE_IMAGES ? visits[i] == 3 : visits[i] == 1 || visits[i] == 2);
    order_of((dc_order_options){7, 0, 2, 3, 3, 1, 1});
    test_expect_error("rank 3 of 3");
}
END_TEST

START_TEST(accumulation_takes_the_batches_of_as_many_ranks) {
    enum { BATCH = 2, SHARES = 3 };
    for (int rank = 0; rank < 2 * SHARES; rank++) {
        dc_order alone = order_of((dc_order_options){7, 0, BATCH, rank, 2 * SHARES, 1, 1});
        dc_order joint = order_of((dc_order_options){7, 0, BATCH, rank / SHARES, 2, 1, SHARES});
        ck_assert_int_eq(joint.count, SHARES * alone.count);
        for (int i = 0; i < alone.count; i++) {
            int at = (i / BATCH * SHARES + rank % SHARES) * BATCH + i % BATCH;
            ck_assert_int_eq(joint.indices[at], alone.indices[i]);
            ck_assert_int_eq(joint.positions[at], rank * alone.count + i);
        }
    }
}
END_TEST

START_TEST(batches_can_be_of_like_shape) {
    dc_dataset_image images[8];
    const int widths[] = {50, 11, 9, 40, 12, 5, 30, 20}, by_shape[] = {5, 2, 1, 4, 7, 6, 3, 0};
    const int partner[] = {3, 4, 5, 0, 1, 2, 7, 6};
    for (int i = 0; i < 8; i++) images[i] = (dc_dataset_image){.width = widths[i], .height = 10};
    dc_dataset set = {.images = images, .image_count = 8};
    int *sorted = test_defer(free, dc_order_by_shape(test_ctx(), &set));
    ck_assert_mem_eq(sorted, by_shape, sizeof by_shape);

    dc_order order;
    dc_order_options options = {.batch_size = 2, .rank_count = 1, .sorted_batches = 4};
    ck_assert(dc_order_make(test_ctx(), &order, &set, &(dc_selection){sorted, 8, 1}, &options) ==
              DC_OK);
    test_defer(free, order.indices);
    for (int i = 0; i < 8; i++) ck_assert_int_eq(order.indices[i ^ 1], partner[order.indices[i]]);
}
END_TEST

TEST_SUITE(training_images, boxes_in_another_convention_are_refused, batches_can_be_of_like_shape,
           the_filters_are_mmdetections, difficult_objects_are_never_targets,
           one_image_a_step_gives_a_uniform_permutation, the_order_follows_the_seed,
           ranks_share_unmixed_batches, accumulation_takes_the_batches_of_as_many_ranks)
