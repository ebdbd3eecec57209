#include "autograd/onnx/exporter.h"
