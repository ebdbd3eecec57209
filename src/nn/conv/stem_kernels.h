#ifndef DC_NN_CONV_STEM_KERNELS_H
#define DC_NN_CONV_STEM_KERNELS_H

#include "autograd/launch.h"

/* Pixels lie in DC_STEM_PADDED channels, of which the first DC_STEM_IN may be other than zero. */
enum { DC_STEM_KERNEL = 7, DC_STEM_IN = 4, DC_STEM_PADDED = 8, DC_STEM_OUT = 64 };

DC_BEGIN_C
void dc_stem_cuda(const dc_launch *k); /* (images, weight, bias), in bf16 */
DC_END_C

#endif
