#include "nn/module/dropout_kernels.h"

DC_DEFINE_EACH(dc_dropout_mask, dc_dropout_attrs);
DC_DEFINE_EACH(dc_count_draws, dc_dropout_attrs);
