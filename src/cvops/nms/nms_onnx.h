/* The emitter of dc_nms. */
#ifndef DC_CVOPS_NMS_NMS_ONNX_H
#define DC_CVOPS_NMS_NMS_ONNX_H

#include "autograd/core/op.h"

void dc_nms_onnx(dc_exporter *e, const dc_node *node);

#endif
