/* All of libdetc, for C and C++. docs/api.md lists its functions. */
#ifndef DETC_DETC_H
#define DETC_DETC_H

#include <detc/config.h>
#include <detc/context.h>
#include <detc/dataset.h>
#include <detc/detect.h>
#include <detc/device_memory.h>
#include <detc/export.h>
#include <detc/extend.h>
#include <detc/functional.h>
#include <detc/nn.h>
#include <detc/ops.h>
#include <detc/picture.h>
#include <detc/ranks.h>
#include <detc/score.h>
#include <detc/script.h>
#include <detc/sparse.h>
#include <detc/tensor.h>
#include <detc/track.h>
#include <detc/train.h>
#include <detc/video.h>

#endif
