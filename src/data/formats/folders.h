/* Where labelling programs put the images, seen from the labels, and the XML, seen from a list.
 * Results belong to the pool; after an error they may be any folder. */
#ifndef DC_DATA_FORMATS_FOLDERS_H
#define DC_DATA_FORMATS_FOLDERS_H

#include <stdbool.h>

#include "base/pool.h"
#include "data/dataset/findings.h"

/* The folder of this name, in any case, inside `parent`; or NULL. Both may be NULL. */
const char *dc_find_folder(dc_ctx *ctx, dc_pool *pool, const char *parent, const char *name);
/* Whether the folder's name is "Annotations", in any case. */
bool dc_is_annotations(const char *folder);
/* Whether it has a usual name for a folder of images. */
bool dc_is_images_folder(const char *folder);
/* Whether it is "Annotations", or another usual name for a folder of labels. */
bool dc_is_labels_folder(const char *folder);
/* Whether the XML in `subfolder` is another set's or another split's than that of `folder`. Only
 * their own names count. */
bool dc_starts_other_set(const char *folder, const char *subfolder);

/* The Annotations folder in `parent`; or else one with another usual name and XML; or NULL. */
const char *dc_find_labels_folder(dc_ctx *ctx, dc_pool *pool, const char *parent);
/* The folder of the XML that a split list names, or NULL. */
const char *dc_find_listed_xml(dc_ctx *ctx, dc_pool *pool, const char *list);

enum { DC_MAX_PROBES = 15 };

/* Some of a source's images, by their names or stems. A folder is chosen by having them. */
typedef struct {
    const char *names[DC_MAX_PROBES];
    int count;
} dc_probes;

/* The index of the ith probe among `count` images. */
static inline int dc_probe_index(int i, int count) {
    return count <= DC_MAX_PROBES ? i : (int)((long long)i * (count - 1) / (DC_MAX_PROBES - 1));
}

/* The labels are the findings' source. Both give the labels' own folder if there is none better,
 * and report a folder that might be meant as well. */
const char *dc_find_voc_images(dc_findings *f, dc_pool *pool, const char *xml_folder,
                               const dc_probes *probes);
const char *dc_find_coco_images(dc_findings *f, dc_pool *pool, const dc_probes *probes);

/* What the name of a file or a folder says about the split that it belongs to. */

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
