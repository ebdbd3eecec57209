/* Drawing boxes and masks on an image, with lines and letters that suit its size, and saving it. */
#ifndef DC_DRAW_DRAW_H
#define DC_DRAW_DRAW_H

#include "data/image/image.h"
#include "data/masks/mask.h"
#include "draw/typesetter.h"

typedef struct {
    double x, y, w, h; /* the image's pixels; what lies outside it is cut off */
    int label;         /* picks the colour */
    const char *name;  /* UTF-8; NULL for a box without a tag */
    double score;      /* follows the name, unless it is 0 */
    bool dashed;       /* for a box that does not count, such as a crowd */
    int64_t track;     /* unless it is 0, it comes before the name, and picks the colour instead */
} dc_drawn_box;

/* What to pass as a `label` for the box's colour. */
static inline int dc_colour_number(const dc_drawn_box *box) {
    return box->track ? (int)((box->track - 1) % INT32_MAX) : box->label;
}

/* Tags lie over all the lines, and out of each other's way where there is room: earlier boxes get
 * the first choice. A name that the font cannot spell is followed by "#" and its label plus one. */
void dc_draw_boxes(dc_image *image, const dc_drawn_box *boxes, int count);
/* The same with a typesetter's letters. NULL stands for the built-in ones, here and below. */
void dc_draw_boxes_with(dc_typesetter *typesetter, dc_image *image, const dc_drawn_box *boxes,
                        int count);
/* Draws in the system's fonts. Returns a name that they cannot spell, the first time that the
 * process meets one, for the caller to give DC_UNSPELLED_NOTE; otherwise NULL. */
const char *dc_draw_boxes_in_system_fonts(dc_image *image, const dc_drawn_box *boxes, int count);
/* It takes that name, and dc_typesetter_remedy(). */
#define DC_UNSPELLED_NOTE "some letters of \"%s\" are drawn as squares; %s"
bool dc_can_spell(const dc_typesetter *typesetter, const char *name);

/* Tints the mask's pixels with its class's colour. */
void dc_draw_mask(dc_image *image, const dc_mask *mask, int label);

/* Making an image into a picture for people: resizing it, and encoding it. */

/* Bilinear, but shrinking averages over all the pixels that it drops. `to` is another image, whose
 * memory is reused. */
dc_status dc_image_resize(dc_ctx *ctx, dc_image *to, const dc_image *from, int width, int height);

typedef enum { DC_PICTURE_JPEG, DC_PICTURE_PNG } dc_picture_format;

/* Returns a file's *size bytes, for free(); or NULL with an error. `quality` is JPEG's, 1 to 100.
 */
void *dc_image_encode(dc_ctx *ctx, const dc_image *image, dc_picture_format format, int quality,
                      size_t *size);
/* Writes a PNG if the path ends in .png, in any case, and otherwise a JPEG. */
dc_status dc_image_save(dc_ctx *ctx, const dc_image *image, const char *path);

#endif
