#include "cvops/preprocess/pixels_kernels.h"

DC_DEFINE_EACH(dc_gather_pixels, dc_gather_attrs);
DC_DEFINE_EACH(dc_paste_masks, dc_paste_attrs);
