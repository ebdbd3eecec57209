/* Objects as drawing programs keep them: boxes, polygons, ellipses and painted pixels, alone or in
 * groups. Whatever the format, they become a box and a mask here, and get the same checks. */
#ifndef DC_DATA_FORMATS_SHAPES_H
#define DC_DATA_FORMATS_SHAPES_H

#include "data/formats/draft.h"

enum { DC_MAX_PAINTED_PIXELS = 1 << 28 };

typedef struct dc_shape dc_shape;

/* Those of one image. Start with the draft, the image's index and zeros. All coordinates are pixels
 * from the image's top left corner. */
typedef struct {
    dc_draft *draft;
    int image;
    dc_shape *items;
    size_t count, capacity, current;
    dc_memo groups;
} dc_shapes;

/* Starts an object, or goes on with that of the same label and `group`, which may be NULL. `object`
 * gives the label, the place and the flags. False after an error; otherwise add at least one of the
 * parts below. */
DC_MUST_CHECK bool dc_shapes_begin(dc_shapes *shapes, dc_object object, const char *group);

/* Two opposite corners, in any order. */
void dc_shapes_add_corners(dc_shapes *shapes, double x1, double y1, double x2, double y2);
/* Here a negative size is noted, and so is a turn, which is clockwise about the centre. */
void dc_shapes_add_box(dc_shapes *shapes, double x, double y, double w, double h, double degrees);
void dc_shapes_add_ellipse(dc_shapes *shapes, double cx, double cy, double rx, double ry,
                           double degrees);
/* A polygon is started, and then given its vertices. */
void dc_shapes_add_polygon(dc_shapes *shapes);
void dc_shapes_add_vertex(dc_shapes *shapes, double x, double y);
/* The bytes that are not 0, of rows that have `step` bytes for a pixel. The image needs a size. */
void dc_shapes_add_pixels(dc_shapes *shapes, const uint8_t *pixels, int step, int left, int top,
                          int width, int height);

/* Moves the objects to the draft, unless there is an error, and leaves the value empty. */
void dc_shapes_end(dc_shapes *shapes);

#endif
