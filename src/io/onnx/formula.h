/* Adding nodes to a graph by writing a formula, so that an emitter reads like the maths:
 *
 *     y = dc_onnx(g, "Relu(Conv<strides=[2, 2]>(%s, %s)) * 0.5", x, weight);
 *
 *   Op<a=1, b=[1, 2], c=0.5, d=word>(x, y)     a node, with or without attributes
 *   Op:2(a, b)                                 one with two outputs: NAME and NAME.1
 *   + - * / and brackets                       Add, Sub, Mul and Div, which bind as in C
 *   f32(a), f64(a), i32(a), i64(a)             Cast
 *   7, [1, 2]                                  int64 constants
 *   0.5, [0.5, 2.0], -inf                      float constants; %a writes a float exactly
 *   _                                          an optional input that is left out
 * Any other word is the name of a value. */
#ifndef DC_IO_ONNX_FORMULA_H
#define DC_IO_ONNX_FORMULA_H

#include "io/onnx/graph.h"

/* Returns the name of the formula's value. */
DC_PRINTF(2) const char *dc_onnx(dc_onnx_graph *g, const char *format, ...);

#endif
