/* What a checkpoint holds, whatever its format, and the writers of each format. */
#ifndef DC_IO_WEIGHTS_CHECKPOINT_H
#define DC_IO_WEIGHTS_CHECKPOINT_H

#include <stdint.h>

#include "base/context.h"

enum {
    DC_CHECKPOINT_VERSION = 1, /* of the layout in docs/checkpoints.md */
    DC_WEIGHT_MAX_RANK = 8,
    /* RF-DETR's logits after its classes', as many as COCO has ids without objects. They are never
     * detected, but they count in its choice of queries. */
    DC_SPARE_LOGITS = 11,
    DC_UNUSED_LOGIT_BIAS = -1000 /* its sigmoid is 0, and so is its gradient */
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

/* Whose names the file used. */
typedef enum {
    DC_ORIGIN_MMDETECTION, /* or ours, or nobody's that we know: names stay as they are */
    DC_ORIGIN_BACKBONE,    /* a ResNet classifier: `backbone.*` alone, without its last layer */
    DC_ORIGIN_DETR,        /* transformers' DetrForObjectDetection */
    DC_ORIGIN_RF_DETR,     /* the `rfdetr` package's */
    DC_ORIGIN_LIBTORCH,    /* libtorch-faster-rcnn, whose anchors go by scale, then by ratio */
    DC_ORIGIN_TORCHVISION  /* its Faster R-CNN, of which only `backbone.*` is listed */
} dc_weight_origin;

typedef enum {
    DC_WEIGHTS_MODEL,
    DC_WEIGHTS_OPTIMIZER /* empty unless we wrote the file */
} dc_weight_group;

/* A tensor in a file. It lasts as long as the file does. */
typedef struct {
    const char *name;
    int rank; /* 0 for a scalar */
    int64_t shape[DC_WEIGHT_MAX_RANK];
    int64_t count; /* of elements */
} dc_weight;

/* A contiguous host array in PyTorch's shape: a convolution is [out, in, kh, kw]. */
typedef struct {
    const char *name;
    int rank; /* 0 for a scalar */
    int64_t shape[DC_WEIGHT_MAX_RANK];
    bool is_int64; /* as num_batches_tracked is; otherwise float32 */
    const void *values;
} dc_host_tensor;

typedef struct {
    dc_checkpoint_meta meta;
    const dc_host_tensor *model, *optimizer; /* names are unique within each */
    int model_count, optimizer_count;
} dc_checkpoint;

/* As a PyTorch zip file, which torch.load and mmdetection open. The same checkpoint always gives
 * the same bytes. On failure, a file that was at `path` stays. */
dc_status dc_checkpoint_write(dc_ctx *ctx, const char *path, const dc_checkpoint *checkpoint);
/* Likewise as safetensors, without the optimiser's tensors. */
dc_status dc_safetensors_write(dc_ctx *ctx, const char *path, const dc_checkpoint *checkpoint);

#endif
