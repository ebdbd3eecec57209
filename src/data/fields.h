/* What COCO JSON and VOC XML have in common: flags, CVAT's rotation, and fields that go unread. */
#ifndef DC_DATA_FIELDS_H
#define DC_DATA_FIELDS_H

#include "data/dataset.h"

typedef enum { DC_FLAG_OFF, DC_FLAG_ON, DC_FLAG_ODD } dc_flag;

/* Reads 0 and 1, true and false, or yes and no. A blank, and words such as "Unspecified", are off.
 */
dc_flag dc_flag_of(const char *text);

/* Whether an object's field or attribute of this name has no bearing on its box or its class. */
bool dc_is_harmless_field(const char *name);

/* Replaces the box by the upright one around it, once it is turned about its centre. Returns false
 * if that changes nothing. */
bool dc_rotate_box(dc_object *box, double degrees);

#endif
