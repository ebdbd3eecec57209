#include "modules/pooling_kernels.h"

DC_DEFINE_EACH(dc_average, dc_average_attrs);
