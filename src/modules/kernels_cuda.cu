#include "modules/criteria_kernels.h"
#include "modules/pooling_kernels.h"

DC_DEFINE_EACH(dc_pick, int);
DC_DEFINE_EACH(dc_pick_grad, int);
DC_DEFINE_EACH(dc_average, dc_average_attrs);
