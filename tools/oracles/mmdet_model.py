"""mmdetection's detectors, their data and their optimiser, set up as a detc config says."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mmcv
import torch
import torchvision
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.optim import LinearLR, build_optim_wrapper
from mmengine.registry import init_default_scope
from safetensors.torch import load_file

mmcv.__version__ = "2.1.0"  # mmdetection refuses 2.2, though it works
import mmdet  # noqa: E402
from mmdet.models.dense_heads import base_dense_head  # noqa: E402
from mmdet.models.layers import multiclass_nms  # noqa: E402
from mmdet.models.roi_heads.bbox_heads import bbox_head  # noqa: E402
from mmdet.models.task_modules import anchor_inside_flags  # noqa: E402
from mmdet.registry import DATASETS, MODELS  # noqa: E402

CONFIGS = Path(__file__).parents[2] / "configs"
STOCK_CONFIGS = Path(mmdet.__file__).parent / ".mim/configs"
BENCHMARK = CONFIGS / "faster_rcnn_r50_fpn_1x_voc.json"
KEEP_EMPTY = -1  # as a min_bbox_size: our 0 keeps empty proposals in training, as version 2.3 does
Keys = dict[str, Any]  # by dotted path

RENAMED = {
    "backbone.norm_eval": "backbone.norm_eval",
    "backbone.base_channels": "backbone.base_channels",
    "backbone.style": "backbone.style",
    "backbone.groups": "backbone.groups",
    "backbone.base_width": "backbone.base_width",
    "neck.out_channels": "neck.out_channels",
    "neck.add_extra_convs": "neck.add_extra_convs",
    "rpn_head.feat_channels": "rpn_head.feat_channels",
    "rpn_head.anchor_opts.anchor_scales": "rpn_head.anchor_generator.scales",
    "rpn_head.loss_bbox_opts.type": "rpn_head.loss_bbox.type",
    "rpn_head.loss_bbox_opts.loss_weight": "rpn_head.loss_bbox.loss_weight",
    "rpn_head.train_opts.bbox_assigner_opts.samp_num": "train_cfg.rpn.sampler.num",
    "rpn_head.train_opts.bbox_assigner_opts.pos_frac": "train_cfg.rpn.sampler.pos_fraction",
    "rpn_head.train_opts.nms_pre": "train_cfg.rpn_proposal.nms_pre",
    "rpn_head.train_opts.nms_post": "train_cfg.rpn_proposal.max_per_img",
    "rpn_head.test_opts.nms_pre": "test_cfg.rpn.nms_pre",
    "rpn_head.test_opts.nms_post": "test_cfg.rpn.max_per_img",
    "rcnn_head.roi_extractor_opts.finest_scale": "roi_head.bbox_roi_extractor.finest_scale",
    "rcnn_head.loss_bbox_opts.type": "roi_head.bbox_head.loss_bbox.type",
    "rcnn_head.loss_bbox_opts.loss_weight": "roi_head.bbox_head.loss_bbox.loss_weight",
    "rcnn_head.train_opts.bbox_assigner_opts.samp_num": "train_cfg.rcnn.sampler.num",
    "rcnn_head.train_opts.bbox_assigner_opts.pos_frac": "train_cfg.rcnn.sampler.pos_fraction",
    "rcnn_head.reg_class_agnostic": "roi_head.bbox_head.reg_class_agnostic",
    "rcnn_head.test_opts.max_per_img": "test_cfg.rcnn.max_per_img",
    "rcnn_head.test_opts.soft_nms.method": "test_cfg.rcnn.nms.method",
    "rcnn_head.mask_head.conv_out_channels": "roi_head.mask_head.conv_out_channels",
    "rcnn_head.mask_head.roi_extractor_opts.finest_scale": (
        "roi_head.mask_roi_extractor.finest_scale"
    ),
    "bbox_head.feat_channels": "bbox_head.feat_channels",
    "bbox_head.test_opts.nms_pre": "test_cfg.nms_pre",
    "bbox_head.test_opts.max_per_img": "test_cfg.max_per_img",
    "bbox_head.test_opts.soft_nms.method": "test_cfg.nms.method",
}
for stage in range(3):
    assigner = f"rcnn_head.stages.{stage}.train_opts.bbox_assigner_opts"
    RENAMED[f"{assigner}.samp_num"] = f"train_cfg.rcnn.{stage}.sampler.num"
    RENAMED[f"{assigner}.pos_frac"] = f"train_cfg.rcnn.{stage}.sampler.pos_fraction"
DERIVED = {
    "backbone.type",
    "backbone.frozen_stages",
    "backbone.pretrained",
    "bbox_head.num_classes",
    "rpn_head.train_opts.min_bbox_size",
    "rcnn_head.num_classes",
    "rcnn_head.fc_out_channels",
    "rcnn_head.roi_extractor_opts.type",
}


def flatten(tree: Keys, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read_config(path: Path) -> Keys:
    keys = dict(flatten(json.loads(path.read_text())))
    inherited = read_config(path.parent / keys.pop("base")) if "base" in keys else {}
    removed = tuple(f"{key}." for key, value in keys.items() if value is None)
    return {k: v for k, v in (inherited | keys).items() if not f"{k}.".startswith(removed)}


def has_masks(keys: Keys) -> bool:
    return "model.rcnn_head.mask_head.type" in keys


def origins(keys: Keys) -> tuple[str, Path]:
    """mmdetection's stock config for this kind of detector, and our shipped one."""
    if keys.get("model.type") == "RetinaNet":
        return "retinanet_r50_fpn.py", CONFIGS / "retinanet_r50_fpn_1x_voc.json"
    if keys.get("model.rcnn_head.type") == "CascadeHead":
        return "cascade-rcnn_r50_fpn.py", CONFIGS / "cascade_rcnn_r50_fpn_1x_voc.json"
    if has_masks(keys):
        return "mask-rcnn_r50_fpn.py", CONFIGS / "mask_rcnn_r50_fpn_1x_coco.json"
    return "faster-rcnn_r50_fpn.py", BENCHMARK


def derive_trunk(m: Any, keys: Keys) -> None:
    name = keys["model.backbone.type"]
    depth = int(name.removeprefix("resnet").removeprefix("resnext"))
    if name.startswith("resnext"):  # torchvision's are 32x4d and 32x8d
        m.backbone.type = "ResNeXt"
        m.backbone.setdefault("groups", 32)
        m.backbone.setdefault("base_width", 4 if depth == 50 else 8)
    frozen = keys["model.backbone.frozen_stages"] or -1  # mmdetection's 0 freezes the stem
    m.backbone.update(depth=depth, frozen_stages=frozen, init_cfg=None)
    first_width = m.backbone.get("base_channels", 64) * (4 if depth >= 50 else 1)
    m.neck.in_channels = [first_width << stage for stage in range(4)]


def derive_two_stages(m: Any, keys: Keys) -> None:
    heads = m.roi_head.bbox_head
    heads = heads if isinstance(heads, list) else [heads]
    m.roi_head.bbox_roi_extractor.out_channels = m.neck.out_channels
    for head in heads:
        head.num_classes = keys["model.rcnn_head.num_classes"]
        head.fc_out_channels = keys["model.rcnn_head.fc_out_channels"][0]
    for part in m.rpn_head, *heads:
        part.in_channels = m.neck.out_channels
        part.reg_decoded_bbox = part.loss_bbox.type == "GIoULoss"
    if has_masks(keys):
        masks, extractor = m.roi_head.mask_head, m.roi_head.mask_roi_extractor
        masks.in_channels = extractor.out_channels = m.neck.out_channels
        masks.num_classes = keys["model.rcnn_head.num_classes"]
        m.data_preprocessor.pad_mask = False  # see pad_masks
    least = keys.get("model.rpn_head.train_opts.min_bbox_size")
    m.train_cfg.rpn_proposal.min_bbox_size = least or KEEP_EMPTY


def model_config(keys: Keys) -> Any:
    """Starts from mmdetection's own config, and takes over only what `keys` changes in our shipped
    one. So a mistake in the shipped config shows as a difference too."""
    stock, ours = origins(keys)
    config = Config.fromfile(STOCK_CONFIGS / "_base_/models" / stock)
    shipped = read_config(ours)
    for key, value in keys.items():
        name = key.removeprefix("model.")
        if name != key and name not in DERIVED and value != shipped.get(key):
            config.merge_from_dict({f"model.{RENAMED[name]}": value})

    m = config.model
    if keys.get("data.channel_order") == "bgr":
        mean, std = (keys[f"data.test_transforms.img_{name}"] for name in ("mean", "std"))
        m.data_preprocessor.update(bgr_to_rgb=False, mean=mean, std=std)
    derive_trunk(m, keys)
    if "roi_head" in m:
        derive_two_stages(m, keys)
    else:
        m.bbox_head.in_channels = m.neck.out_channels
        m.bbox_head.num_classes = keys["model.bbox_head.num_classes"]
    nms = m.test_cfg.get("rcnn", m.test_cfg).nms
    if "method" in nms:
        nms.type = "soft_nms"
    return m


def anchors_in_play(head: Any, anchors: Any, valid: Any, meta: Any) -> Any:
    """The indexes of those that a dense head assigns."""
    inside = anchor_inside_flags(anchors, valid, meta["img_shape"], head.train_cfg.allowed_border)
    return inside.nonzero()[:, 0]


def best_anchors(scores: Any, threshold: float, most: int, by_anchor: Keys) -> tuple[Any, ...]:
    """Version 2.3 cuts a level to its best anchors, where 3.3 cuts it to its best scores."""
    best = scores.amax(1).sort(descending=True, stable=True)[1][:most]
    rows, labels = torch.where(scores[best] > threshold)
    anchors = best[rows]
    return scores[anchors, labels], labels, anchors, {k: v[anchors] for k, v in by_anchor.items()}


def nms_without_empty(boxes: Any, scores: Any, *more: Any, **named: Any) -> Any:
    """mmdetection drops empty proposals, but keeps a box that its head moves out of the image."""
    corners = boxes.view(len(scores), -1, 4)
    scores = scores.clone()
    scores[:, :-1] *= (corners[..., 2:] > corners[..., :2]).all(-1)
    return multiclass_nms(boxes, scores, *more, **named)


def build_model(keys: Keys) -> Any:
    init_default_scope("mmdet")
    base_dense_head.filter_scores_and_topk = best_anchors
    bbox_head.multiclass_nms = nms_without_empty
    model = MODELS.build(model_config(keys))
    if keys.get("model.rcnn_head.roi_extractor_opts.type") == "RoIPool":
        # Ours rounds the RoI, as torchvision's does and mmcv's does not.
        layers = model.roi_head.bbox_roi_extractor.roi_layers
        for i, layer in enumerate(layers):
            layers[i] = torchvision.ops.RoIPool(layer.output_size, layer.spatial_scale)
    return model


def load_pretrained(model: Any, keys: Keys) -> bool:
    """Loads the backbone's safetensors file, if the config names one."""
    if keys["model.backbone.pretrained"] == "None":
        return False
    weights = load_file(keys["model.backbone.pretrained"])
    model.backbone.load_state_dict({k: v for k, v in weights.items() if not k.startswith("fc.")})
    return True


def build_optimizer(model: Any, keys: Keys, amp: bool = False) -> tuple[Any, Any]:
    """Returns mmengine's optimiser wrapper, and the schedule that warms its rate up."""
    decay = keys["optimizer.weight_decay"]
    rate = keys["optimizer.lr"] * keys["data.batch_size"] / keys["optimizer.lr_batch_size"]
    optimizer = {"type": keys["optimizer.type"], "lr": rate, "weight_decay": decay}
    own_key = "momentum" if optimizer["type"] == "SGD" else "eps"
    optimizer[own_key] = keys[f"optimizer.{own_key}"]
    by_name: Keys = {}
    if "optimizer.norm_weight_decay" in keys:
        by_name["norm_decay_mult"] = keys["optimizer.norm_weight_decay"] / decay
    if "optimizer.backbone_lr_mult" in keys:
        by_name["custom_keys"] = {"backbone": {"lr_mult": keys["optimizer.backbone_lr_mult"]}}
    kind = "AmpOptimWrapper" if amp else "OptimWrapper"
    config = {"type": kind, "optimizer": optimizer, "paramwise_cfg": by_name}
    wrapper = build_optim_wrapper(model, config)
    # Version 2.3 reaches the full rate at step `warmup_steps`, and mmengine at step `end` - 1.
    end = keys["lr_opts.warmup_steps"] + 1
    return wrapper, LinearLR(wrapper, keys["lr_opts.warmup_start"], end=end, by_epoch=False)


def image_count(keys: Keys, split: str) -> int:
    return len(json.loads(Path(keys[f"data.{split}_ann"]).read_text())["images"])


def build_dataset(keys: Keys, split: str, flip_ratio: float) -> Any:
    """A split's COCO file, and the pipeline for its images."""
    labels = Path(keys[f"data.{split}_ann"])
    classes = [category["name"] for category in json.loads(labels.read_text())["categories"]]
    scale = tuple(keys[f"data.{split}_transforms.img_scale"])
    pipeline = [
        {"type": "LoadImageFromFile"},
        {"type": "LoadAnnotations", "with_mask": has_masks(keys)},
        {"type": "Resize", "scale": scale, "keep_ratio": True},
        {"type": "RandomFlip", "prob": flip_ratio},
        {"type": "PackDetInputs"},
    ]
    dataset = {
        "type": "CocoDataset",
        "ann_file": str(labels),
        "data_prefix": {"img": keys.get(f"data.{split}_imgs") or str(labels.parent)},
        "metainfo": {"classes": classes},
        "pipeline": pipeline,
    }
    with contextlib.redirect_stdout(None):
        return DATASETS.build(dataset)


def load_batch(keys: Keys, split: str, images: list[tuple[int, bool]]) -> Any:
    """Runs the pipeline on each (index, flip)."""
    return pseudo_collate([build_dataset(keys, split, float(flip))[i] for i, flip in images])
