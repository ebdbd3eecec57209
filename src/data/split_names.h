/* What the name of a file or a folder says about the split that it belongs to. */
#ifndef DC_DATA_SPLIT_NAMES_H
#define DC_DATA_SPLIT_NAMES_H

#include <stdbool.h>

typedef enum {
    DC_TRAIN_SPLIT,
    DC_VAL_SPLIT,
    DC_TEST_SPLIT,
    DC_SPLITS,
    DC_TRAINVAL_SPLIT = DC_SPLITS, /* these two come only from names */
    DC_UNNAMED_SPLIT
} dc_split_role;

extern const char *const dc_split_names[DC_SPLITS];

/* The last word that names a split decides, as in "train2017", "my_valid", "TestImages" or
 * "trainset". "latest" names none. */
dc_split_role dc_role_of_path(const char *path);
/* Whether the name, less its extension, is such a word and no more. */
bool dc_is_split_word(const char *name);
/* Whether it has no words but those and words for images, as "val_imgs2". */
bool dc_names_split_images(const char *name);
/* Whether it suggests pictures that were made from the images, as "val_masks" or "test_vis" does.
 */
bool dc_names_derived_images(const char *name);

#endif
