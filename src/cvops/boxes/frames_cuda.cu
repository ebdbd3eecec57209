#include "cvops/boxes/frames_kernels.h"

DC_DEFINE_EACH(dc_cells_inside, dc_cells_attrs);
DC_DEFINE_EACH(dc_frame_sides, bool);
DC_DEFINE_EACH(dc_take_detections, dc_take_attrs);
