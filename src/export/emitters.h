/* An emitter restates one op in ONNX operators. exporter.h says how tensors look there. */
#ifndef DC_EXPORT_EMITTERS_H
#define DC_EXPORT_EMITTERS_H

#include "autograd/onnx/exporter.h"
#include "cvops/types.h"

typedef void dc_emitter(dc_exporter *e, const dc_node *node);

/* By the op's name; NULL if it has none. */
dc_emitter *dc_find_emitter(const char *op);

dc_emitter dc_emit_preprocess;
dc_emitter dc_emit_conv, dc_emit_max_pool, dc_emit_add_upsampled, dc_emit_reshape;
dc_emitter dc_emit_propose, dc_emit_detect, dc_emit_nms, dc_emit_decay_scores;
dc_emitter dc_emit_best_logits, dc_emit_dense_detect;
dc_emitter dc_emit_refine, dc_emit_average_logits;
dc_emitter dc_emit_roi_trace, dc_emit_roi;
dc_emitter dc_emit_deconv_weight, dc_emit_deconv_bias, dc_emit_depth_to_space;
dc_emitter dc_emit_boxes_resized, dc_emit_class_masks;

/* u8 [K,H,W]: dc_mask_paste of each detection, in the source image. */
const char *dc_export_pasted(dc_exporter *e, dc_boxes found, float threshold);

#endif
