#include "cvops/masks/masks_kernels.h"

DC_DEFINE_EACH(dc_take_positives, dc_mask_attrs);
DC_DEFINE_EACH(dc_mask_targets, dc_mask_attrs);
DC_DEFINE_EACH(dc_pick_class, dc_mask_attrs);
DC_DEFINE_EACH(dc_pick_class_grad, dc_mask_attrs);
DC_DEFINE_EACH(dc_mask_terms, dc_mask_attrs);
DC_DEFINE_EACH(dc_boxes_resized, dc_mask_attrs);
