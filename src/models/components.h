/* The kinds of component, and the registry that builds them by the `type` in their config.
 * A class's `init` reads the config into a zeroed `self`; its other functions record ops. */
#ifndef DC_MODELS_COMPONENTS_H
#define DC_MODELS_COMPONENTS_H

#include "cvops/types.h"
#include "models/builder.h"

/* The widths of a pyramid's levels, before any padding. */
typedef struct {
    int count, width[DC_MAX_LEVELS];
} dc_pyramid_spec;

/* One batch, as a model sees it. */
typedef struct {
    dc_tensor *images; /* [N,H,W,C] */
    dc_tensor *frames;
    dc_boxes truth;        /* in training */
    dc_tensor *true_masks; /* as dc_mask_targets takes them, if the model's facts ask for masks */
} dc_scene;

/* Each is f32 [1], with its weight applied. The tape owns the values and the names. */
typedef struct {
    int count;
    const char **name;
    dc_tensor **value;
    size_t name_capacity, value_capacity;
} dc_losses;

/* It copies the name. */
void dc_add_loss(dc_tape *t, dc_losses *losses, const char *name, dc_tensor *value);
void dc_losses_release(dc_losses *losses);

/* Every class starts with this. */
typedef struct {
    const char *type;
    size_t size; /* of `self` */
} dc_class_info;

typedef struct {
    dc_class_info info;
    dc_pyramid_spec (*init)(void *self, dc_builder b, const void *variant);
    dc_pyramid (*forward)(const void *self, dc_tape *t, dc_tensor *images);
    const void *variant; /* tells apart the classes that share these functions */
    bool brings_weights; /* so the config need not say what is `pretrained` */
} dc_backbone_class;

typedef struct {
    dc_class_info info;
    dc_pyramid_spec (*init)(void *self, dc_builder b, dc_pyramid_spec in);
    dc_pyramid (*forward)(const void *self, dc_tape *t, dc_pyramid x);
} dc_neck_class;

/* Predicts at every cell. */
typedef struct {
    dc_class_info info;
    void (*init)(void *self, dc_builder b, dc_pyramid_spec in);
    void (*losses)(const void *self, dc_tape *t, dc_pyramid x, const dc_scene *s, dc_losses *out);
    dc_boxes (*boxes)(const void *self, dc_tape *t, dc_pyramid x, const dc_scene *s, bool training);
} dc_dense_head_class;

/* Predicts for each proposal. */
typedef struct {
    dc_class_info info;
    void (*init)(void *self, dc_builder b, dc_pyramid_spec in);
    void (*losses)(const void *self, dc_tape *t, dc_pyramid x, dc_boxes proposals,
                   const dc_scene *s, dc_losses *out);
    dc_boxes (*detect)(const void *self, dc_tape *t, dc_pyramid x, dc_boxes proposals,
                       const dc_scene *s);
} dc_roi_head_class;

/* Finds the object's pixels in each box. `masks` gives the `mask` of the detections. */
typedef struct {
    dc_class_info info;
    void (*init)(void *self, dc_builder b, dc_pyramid_spec in);
    void (*losses)(const void *self, dc_tape *t, dc_pyramid x, dc_samples samples,
                   const dc_scene *s, dc_losses *out);
    dc_tensor *(*masks)(const void *self, dc_tape *t, dc_pyramid x, dc_boxes found,
                        const dc_scene *s);
} dc_mask_head_class;

typedef struct {
    dc_class_info info;
    void (*init)(void *self, dc_builder b);
    void (*losses)(const void *self, dc_tape *t, const dc_scene *s, dc_losses *out);
    dc_boxes (*detect)(const void *self, dc_tape *t, const dc_scene *s);
} dc_detector_class;

/* Built components. The model's parameters own each `self`. */
typedef struct {
    const dc_backbone_class *is;
    void *self;
} dc_backbone;

typedef struct {
    const dc_neck_class *is;
    void *self;
} dc_neck;

typedef struct {
    const dc_dense_head_class *is;
    void *self;
} dc_dense_head;

typedef struct {
    const dc_roi_head_class *is;
    void *self;
} dc_roi_head;

typedef struct {
    const dc_mask_head_class *is;
    void *self;
} dc_mask_head;

typedef struct {
    const dc_detector_class *is;
    void *self;
} dc_built_detector;

/* The first two replace *spec with that of their output. */
dc_backbone dc_build_backbone(dc_builder b, dc_pyramid_spec *spec);
dc_neck dc_build_neck(dc_builder b, dc_pyramid_spec *spec);
/* The boxes of the first are proposals, and those of the second are final detections. */
dc_dense_head dc_build_proposing_head(dc_builder b, dc_pyramid_spec in);
dc_dense_head dc_build_detecting_head(dc_builder b, dc_pyramid_spec in);
dc_roi_head dc_build_roi_head(dc_builder b, dc_pyramid_spec in);
dc_mask_head dc_build_mask_head(dc_builder b, dc_pyramid_spec in);
dc_built_detector dc_build_detector(dc_builder b);

#endif
