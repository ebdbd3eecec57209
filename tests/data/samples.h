/* Small image and label files for the data tests, all in the scratch folder. */
#ifndef DC_TESTS_DATA_SAMPLES_H
#define DC_TESTS_DATA_SAMPLES_H

#include "support/test.h"

#include "data/formats/formats.h"
#include "data/image/image.h"

/* A JPEG of four flat quarters: red and green above blue and white. Returns its path. */
const char *sample_jpeg(const char *name, int width, int height);
/* The same, with an EXIF orientation. */
const char *sample_exif_jpeg(const char *name, int width, int height, int orientation);
/* A PNG from packed rows. `type` is a PNG_COLOR_TYPE; the palette is black, then (10, 20, 30). */
const char *sample_png(const char *name, int width, int height, int type, int depth,
                       bool interlaced, const void *rows);
/* ASCII text as Windows saves it as "Unicode". */
const char *sample_utf16(const char *name, const char *text);
/* Copies a file, without its last `cut` bytes. */
const char *sample_cut(const char *name, const char *path, size_t cut);

/* The set lasts until the test ends. NULL, with an error in the context, on failure. */
dc_dataset *sample_try(const char *source, const dc_dataset_options *options);
/* The same, but failure fails the test. */
dc_dataset *sample_open(const char *source, const dc_dataset_options *options);
/* Writes a file with " in place of each '. */
const char *sample_json(const char *name, const char *text);
/* The pixels of an object's mask in the first image, as "x,y " for each. */
const char *sample_pixels(const dc_dataset *set, int object);
/* Writes COCO JSON with ' in place of ", given the contents of its three arrays. */
const char *sample_coco(const char *images, const char *categories, const char *annotations);

/* The objects of a set as text, for comparing whole: "image id/class name x y w h;" for each. */
const char *sample_describe(const dc_dataset *set);

#define expect_objects(set, expected) ck_assert_str_eq(sample_describe(set), expected)
#define expect_note(part) test_expect_text(test_notes(), part)
#define expect_refusal(source, options, part)                                                      \
    do {                                                                                           \
        ck_assert_ptr_null(sample_try(source, options));                                           \
        test_expect_error(part);                                                                   \
    } while (0)

#endif
