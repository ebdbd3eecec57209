/* Backbones from outside the library, which describe themselves as modules (detc/extend.h). */
#ifndef DC_MODELS_BACKBONES_CUSTOM_H
#define DC_MODELS_BACKBONES_CUSTOM_H

#include <detc/extend.h>

#include "models/components.h"

enum { DC_TYPE_SIZE = 64 };

typedef struct {
    dc_backbone_class is;
    char type[DC_TYPE_SIZE];
    dc_backbone_fn *build;
    void *user;
} dc_custom_backbone;

/* Fills in c->is, which then points into *c. */
void dc_custom_backbone_complete(dc_custom_backbone *c);

/* A backbone of the public ops, whose images [N,H,W,3] and outputs have no padded channels. */
typedef dc_pyramid dc_plain_backbone_fn(const void *self, dc_tape *t, dc_tensor *images);
/* Records a pass that never runs, which checks the backbone and shows its outputs' widths. */
dc_pyramid_spec dc_measure_backbone(const dc_module *root, dc_plain_backbone_fn *outputs,
                                    const void *self);
/* Records it between the padded feature maps of a detector. */
dc_pyramid dc_run_backbone(dc_tape *t, dc_plain_backbone_fn *outputs, const void *self,
                           dc_tensor *images);

#endif
