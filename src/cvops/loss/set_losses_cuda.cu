#include "cvops/loss/set_losses_kernels.h"

DC_DEFINE_EACH(dc_focal_cost, float);
DC_DEFINE_EACH(dc_iou_aware_bce, dc_iou_aware_attrs);
