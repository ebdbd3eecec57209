/* The list of named models. A new one is a row here, and a row in docs/zoo.md. */
#include "io/zoo/zoo.h"

#define HUB(repository) "/" repository "/resolve/main/model.safetensors"
#define ROBOFLOW(path) "https://storage.googleapis.com/rfdetr/" path ".pth"
#define MMDET(family, config, stamp)                                                               \
    "https://download.openmmlab.com/mmdetection/v2.0/" family "/" config "/" config "_" stamp ".p" \
    "th"

// clang-format off
static const char *const coco[] = {
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange",
    "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant",
    "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone",
    "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush", NULL,
};

static const dc_zoo_model models[] = {
    {"detr-resnet-50", HUB("facebook/detr-resnet-50"),
     "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81", 166587896, "Apache-2.0",
     .config = "detc:detr_r50_coco", coco, 42.0},
    {"rf-detr-nano", ROBOFLOW("nano_coco/checkpoint_best_regular"), NULL, 366000000, "Apache-2.0",
     "detc:rf_detr_nano_coco", coco, 48.4, .md5 = "fb6504cce7fbdc783f7a46991f07639f"},
    {"rf-detr-small", ROBOFLOW("small_coco/checkpoint_best_regular"), NULL, 386000000, "Apache-2.0",
     "detc:rf_detr_small_coco", coco, 53.0, .md5 = "fb37061c1af7bace359c91b723a8d5c1"},
    {"rf-detr-base", ROBOFLOW("rf-detr-base-coco"), NULL, 372000000, "Apache-2.0",
     "detc:rf_detr_base_coco", coco, 53.3, .md5 = "b4d3ce46099eaed50626ede388caf979"},
    {"rf-detr-medium", ROBOFLOW("medium_coco/checkpoint_best_regular"), NULL, 405000000, "Apache-2.0",
     "detc:rf_detr_medium_coco", coco, 54.7, .md5 = "7223f764a87b863f02eb8d52bf0ce2ee"},
    {"rf-detr-large", ROBOFLOW("rf-detr-large-2026"), NULL, 136000000, "Apache-2.0",
     "detc:rf_detr_large_coco", coco, 56.5, .md5 = "5cb72153541cbcb9aa6efa26222acc75"},
    {"faster-rcnn-r50", MMDET("faster_rcnn", "faster_rcnn_r50_fpn_1x_coco", "20200130-047c8118"),
     "047c8118", 167000000, "Apache-2.0",
     .config = "detc:faster_rcnn_r50_fpn_1x_coco", coco, 37.4},
    {"retinanet-r50", MMDET("retinanet", "retinanet_r50_fpn_1x_coco", "20200130-c2398f9e"),
     "c2398f9e", 152000000, "Apache-2.0",
     .config = "detc:retinanet_r50_fpn_1x_coco", coco, 36.5},
    {"cascade-rcnn-r50", MMDET("cascade_rcnn", "cascade_rcnn_r50_fpn_1x_coco", "20200316-3dc56deb"),
     "3dc56deb", 278000000, "Apache-2.0",
     .config = "detc:cascade_rcnn_r50_fpn_1x_coco", coco, 40.3},
    {"mask-rcnn-r50", MMDET("mask_rcnn", "mask_rcnn_r50_fpn_1x_coco", "20200205-d4b0c5d6"),
     "d4b0c5d6", 178000000, "Apache-2.0",
     .config = "detc:mask_rcnn_r50_fpn_1x_coco", coco, 38.2, 34.7},

    {"resnet18.a1_in1k", HUB("timm/resnet18.a1_in1k"),
     "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", 46807446,
     .licence = "Apache-2.0", .backbone = "resnet18"},
    {"resnet50.a1_in1k", HUB("timm/resnet50.a1_in1k"),
     "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb", 102469840,
     .licence = "Apache-2.0", .backbone = "resnet50"},
    {"resnet50.tv_in1k", HUB("timm/resnet50.tv_in1k"),
     "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888", 102469840,
     .licence = "BSD-3-Clause", .backbone = "resnet50"},
    {"resnext50_32x4d.a1h_in1k", HUB("timm/resnext50_32x4d.a1h_in1k"),
     "b952952a7b3e856b16ebf82fb44d2aa8c502e73ec678976c9e3b970fcd530bd5", 100417784,
     .licence = "Apache-2.0", .backbone = "resnext50"},
    {"dinov2-small", HUB("facebook/dinov2-small"),
     "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", 88249960,
     .licence = "Apache-2.0", .backbone = "dinov2_small"},
    {"dinov2-base", HUB("facebook/dinov2-base"),
     "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841", 346345912,
     .licence = "Apache-2.0", .backbone = "dinov2_base"},
    {0},
};
// clang-format on

const dc_zoo_model *dc_zoo_models(void) {
    return models;
}
