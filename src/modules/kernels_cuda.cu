#include "modules/criteria_kernels.h"
#include "modules/dropout_kernels.h"
#include "modules/optimizer_kernels.h"
#include "modules/pooling_kernels.h"

DC_DEFINE_EACH(dc_pick, int);
DC_DEFINE_EACH(dc_pick_grad, int);
DC_DEFINE_EACH(dc_dropout_mask, dc_dropout_attrs);
DC_DEFINE_EACH(dc_count_draws, int);
DC_DEFINE_EACH(dc_descend, dc_descent_attrs);
DC_DEFINE_EACH(dc_corrections, dc_update_rule);
DC_DEFINE_EACH(dc_average, dc_average_attrs);
