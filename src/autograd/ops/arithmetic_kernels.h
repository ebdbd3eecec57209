#ifndef DC_AUTOGRAD_ARITHMETIC_KERNELS_H
#define DC_AUTOGRAD_ARITHMETIC_KERNELS_H

#include "autograd/launch.h"

DC_DECLARE_KERNELS(dc_full);
DC_DECLARE_KERNELS(dc_add);

#endif
