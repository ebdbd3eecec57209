/* Finding the config that builds the detector in a weight file. */
#ifndef DC_ENGINE_RECIPE_STORED_DETECTOR_H
#define DC_ENGINE_RECIPE_STORED_DETECTOR_H

#include "engine/recipe/draft.h"
#include "io/weight_file.h"

/* Whether the file loads into the draft's model: as `load_from` if the draft has that key, and
 * otherwise as the pretrained backbone. If not, `why` gets the reason. */
bool dc_draft_loads(const dc_draft *d, char why[DC_MESSAGE_SIZE]);

/* Whether both have a DINOv2, or neither. */
bool dc_draft_takes_backbone(const dc_draft *d, const dc_weight_file *file);
/* Sets model.backbone's type and sizes to those of the file's, or fails with the reason. */
void dc_draft_stored_backbone(dc_draft *d, const dc_weight_file *file, const char *path);

/* Makes a draft that fine-tunes the file. A checkpoint of ours brings its config; for any other
 * file, those of the named models are tried. If none builds the detector, there is no draft and no
 * error, and `why` gets the reason. */
bool dc_draft_stored_detector(dc_ctx *ctx, dc_draft *d, const dc_weight_file *file,
                              const char *path, char why[DC_MESSAGE_SIZE]);
/* Has the draft start from a whole detector. */
void dc_draft_load_from(dc_draft *d, const char *path);

#endif
