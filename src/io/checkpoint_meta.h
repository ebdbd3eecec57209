/* What a checkpoint says about itself, as it is written and as it is read back. */
#ifndef DC_IO_CHECKPOINT_META_H
#define DC_IO_CHECKPOINT_META_H

#include <stdint.h>

enum {
    DC_CHECKPOINT_VERSION = 1, /* of the layout in docs/checkpoints.md */
    DC_WEIGHT_MAX_RANK = 8
};

/* Whatever a file does not hold reads as 0 or NULL. */
typedef struct {
    int64_t epoch, iter; /* finished epochs, and finished steps over all of them */
    const char *const *class_names;
    int class_count;
    const char *config;                   /* our resolved JSON config */
    const char *python_config;            /* mmdetection's, which is read and never written */
    int64_t steps_per_epoch, total_batch; /* of the run, which a resume must keep to */
    double score;                         /* the validation's mAP, in best.pt */
    int64_t val_hash;                     /* of the labels that gave that score; positive */
} dc_checkpoint_meta;

#endif
