#include "autograd/plan/transfer_kernels.h"

DC_DEFINE_EACH(dc_join_words, dc_join_attrs);
