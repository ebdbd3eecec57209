#include "cvops/boxes/centred_kernels.h"

DC_DEFINE_EACH(dc_move_boxes, int);
DC_DEFINE_EACH(dc_move_boxes_grad, int);
DC_DEFINE_EACH(dc_box_waves, dc_waves_attrs);
DC_DEFINE_EACH(dc_box_waves_grad, dc_waves_attrs);
