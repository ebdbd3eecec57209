#include "io/weights/weight_table.h"

#include <ctype.h>
#include <string.h>

#include "base/text/text.h"

/* Replaces the start of a name. In `from`, # matches a number. In `to`, # is the next of those
 * numbers and + is that number plus one; NULL drops the tensor. In a list of rules the first match
 * counts, and the last, whose `from` is empty, matches everything. */
typedef struct {
    const char *from, *to;
} rule;

static const rule libtorch_rules[] = {
    {"neck.lateral_convs.#.", "neck.lateral_convs.#.conv."},
    {"neck.fpn_convs.#.", "neck.fpn_convs.#.conv."},
    {"rpn_head.conv.", "rpn_head.rpn_conv."},
    {"rpn_head.classifier.", "rpn_head.rpn_cls."},
    {"rpn_head.regressor.", "rpn_head.rpn_reg."},
    {"rpn_head.anchor_generator.", NULL},
    {"rcnn_head.shared_fc.", "roi_head.bbox_head.shared_fcs."},
    {"rcnn_head.classifier.", "roi_head.bbox_head.fc_cls."},
    {"rcnn_head.regressor.", "roi_head.bbox_head.fc_reg."},
    {"", ""},
};

static const rule hugging_face_rules[] = {
    {"embedder.embedder.convolution.", "backbone.conv1."},
    {"embedder.embedder.normalization.", "backbone.bn1."},
    {"encoder.stages.#.layers.#.layer.#.convolution.", "backbone.layer+.#.conv+."},
    {"encoder.stages.#.layers.#.layer.#.normalization.", "backbone.layer+.#.bn+."},
    {"encoder.stages.#.layers.#.shortcut.convolution.", "backbone.layer+.#.downsample.0."},
    {"encoder.stages.#.layers.#.shortcut.normalization.", "backbone.layer+.#.downsample.1."},
    {"", NULL},
};

/* What is dropped is a classifier, or a head of self-supervised training. */
static const rule resnet_rules[] = {
    {"fc.", NULL},
    {"head.", NULL},
    {"classifier.", NULL},
    {"projector.", NULL},
    {"projection_head.", NULL},
    {"prototypes.", NULL},
    {"", "backbone."},
};

/* Hugging Face's. Only pretraining reads the mask token. Later versions of `transformers` rename
 * the attention's layers in a state_dict. */
static const rule dinov2_rules[] = {
    {"embeddings.mask_token", NULL},
    {"classifier.", NULL},
    {"encoder.layer.#.attention.q_proj.", "backbone.encoder.layer.#.attention.attention.query."},
    {"encoder.layer.#.attention.k_proj.", "backbone.encoder.layer.#.attention.attention.key."},
    {"encoder.layer.#.attention.v_proj.", "backbone.encoder.layer.#.attention.attention.value."},
    {"encoder.layer.#.attention.o_proj.", "backbone.encoder.layer.#.attention.output.dense."},
    {"", "backbone."},
};

/* Sequential(*resnet.children()) */
static const rule sequential_rules[] = {
    {"0.", "backbone.conv1."},
    {"1.", "backbone.bn1."},
    {"4.", "backbone.layer1."},
    {"5.", "backbone.layer2."},
    {"6.", "backbone.layer3."},
    {"7.", "backbone.layer4."},
    {"", NULL},
};

/* transformers' DETR, as its files and as its modules name it. */
static const rule detr_rules[] = {
    {"model.backbone.conv_encoder.model.", "backbone."},
    {"model.backbone.model.", "backbone."},
    {"model.encoder.layers.#.self_attn.o_proj.", "encoder.layers.#.self_attn.out_proj."},
    {"model.decoder.layers.#.self_attn.o_proj.", "decoder.layers.#.self_attn.out_proj."},
    {"model.decoder.layers.#.encoder_attn.o_proj.", "decoder.layers.#.encoder_attn.out_proj."},
    {"model.encoder.layers.#.mlp.", "encoder.layers.#."},
    {"model.decoder.layers.#.mlp.", "decoder.layers.#."},
    {"model.", ""},
    {"", ""},
};

/* Lightning's checkpoints put the model under this. */
static const rule lightning_rules[] = {{"model.", ""}, {"", NULL}};

/* What is dropped serves pretraining, or keypoints. */
static const rule rf_detr_rules[] = {
    {"backbone.0.encoder.encoder.embeddings.mask_token", NULL},
    {"backbone.0.encoder.encoder.", "backbone."},
    {"backbone.0.projector.", "neck."},
    {"_kp_active_mask", NULL},
    {"transformer.decoder.keypoint_class_mask", NULL},
    {"", ""},
};

static const rule classifier_rules[] = {{"fc.", NULL}, {"", "backbone."}};
static const rule torchvision_detector_rules[] = {{"backbone.body.", "backbone."}, {"", NULL}};

/* A project is known by how one of its names starts. */
static const struct {
    const char *telltale;
    dc_weight_origin origin;
    const rule *rules;
} projects[] = {
    {"rpn_head.classifier.", DC_ORIGIN_LIBTORCH, libtorch_rules},
    {"backbone.body.", DC_ORIGIN_TORCHVISION, torchvision_detector_rules},
    {"backbone.0.encoder.encoder.", DC_ORIGIN_RF_DETR, rf_detr_rules},
    {"embedder.embedder.", DC_ORIGIN_BACKBONE, hugging_face_rules},
    {"encoder.layer.0.layer_scale1.", DC_ORIGIN_BACKBONE, dinov2_rules},
    {"layer4.0.conv1.", DC_ORIGIN_BACKBONE, resnet_rules}, /* torchvision and timm */
    {"conv1.", DC_ORIGIN_BACKBONE, classifier_rules},
    {"4.0.conv1.", DC_ORIGIN_BACKBONE, sequential_rules},
};

enum { MAX_NUMBERS = 3, LARGEST_NUMBER = 9999 };

/* The length of the name's start that matches the pattern, or -1. */
static int match(const char *name, const char *pattern, int *numbers) {
    int at = 0;
    for (; *pattern; pattern++) {
        if (*pattern != '#') {
            if (name[at++] != *pattern) return -1;
            continue;
        }
        if (!isdigit((unsigned char)name[at])) return -1;
        for (*numbers = 0; isdigit((unsigned char)name[at]) && *numbers <= LARGEST_NUMBER; at++)
            *numbers = *numbers * 10 + (name[at] - '0');
        numbers++;
    }
    return at;
}

/* NULL if the tensor is to be dropped. */
static const char *apply(dc_weight_source *source, const rule *rules, const char *name) {
    int numbers[MAX_NUMBERS] = {0};
    int length;
    while ((length = match(name, rules->from, numbers)) < 0) rules++;
    if (!rules->to) return NULL;
    char start[128] = "";
    const int *number = numbers;
    for (const char *c = rules->to; *c; c++) {
        if (*c == '#' || *c == '+')
            dc_append(start, sizeof start, "%d", *number++ + (*c == '+'));
        else
            dc_append(start, sizeof start, "%c", *c);
    }
    return dc_pool_format(source->ctx, &source->pool, "%s%s", start, name + length);
}

static void rename_all(dc_weight_source *source, dc_weight_list *list, const rule *rules) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        dc_stored_tensor tensor = list->items[i];
        tensor.weight.name = apply(source, rules, tensor.weight.name);
        if (tensor.weight.name) list->items[kept++] = tensor;
    }
    list->count = kept;
}

static size_t count_starting(const dc_weight_list *list, const char *start) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += dc_starts_with(list->items[i].weight.name, start);
    return count;
}

static bool is_detr(const dc_weight_list *list) {
    return count_starting(list, "class_labels_classifier.") &&
           (count_starting(list, "model.backbone.conv_encoder.model.conv1.") ||
            count_starting(list, "model.backbone.model.conv1."));
}

dc_weight_origin dc_normalise_names(dc_weight_source *source, dc_weight_list *list) {
    if (is_detr(list)) {
        rename_all(source, list, detr_rules);
        return DC_ORIGIN_DETR;
    }
    dc_unwrap_model(source, list);
    if (count_starting(list, "model.backbone.0.encoder.encoder."))
        rename_all(source, list, lightning_rules);
    for (int i = 0; i < DC_COUNT(projects); i++) {
        if (count_starting(list, projects[i].telltale) == 0) continue;
        rename_all(source, list, projects[i].rules);
        return projects[i].origin;
    }
    bool is_backbone = count_starting(list, "backbone.") == list->count;
    return is_backbone ? DC_ORIGIN_BACKBONE : DC_ORIGIN_MMDETECTION;
}
