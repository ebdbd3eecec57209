/* A picture in the page. Boxes and masks are elements over it, so names stay text. */
#ifndef DC_REPORT_SCENE_H
#define DC_REPORT_SCENE_H

#include "report/page.h"

typedef struct {
    double x, y, w, h; /* an image's pixels */
} dc_window;

/* Ready with its page set. It reuses its memory from one picture to the next. */
typedef struct {
    dc_page *page;
    const dc_dataset_image *image; /* that `source` holds */
    dc_window window;
    double scale; /* of the picture, to the window */
    dc_image source, part, small;
    dc_mask mask;
} dc_page_scene;

/* Opens the element, with as much of the window as lies in the image. NULL stands for all of it.
 * Returns false after an error. */
bool dc_page_scene_begin(dc_page_scene *s, int image, const dc_window *window, int longest_side);
/* `kind` is the style's class, and `title` is shown to a pointer. Each adds any mask too. */
void dc_page_scene_result(dc_page_scene *s, const dc_result *result, const char *kind,
                          const char *title);
void dc_page_scene_object(dc_page_scene *s, const dc_object *object, const char *kind,
                          const char *title);
void dc_page_scene_end(const dc_page_scene *s);
void dc_page_scene_release(dc_page_scene *s);

#endif
