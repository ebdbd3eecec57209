#include "autograd/convert_kernels.h"

DC_DEFINE_EACH(dc_convert_values, dc_conversion);
