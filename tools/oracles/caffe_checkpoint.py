"""Has mmdetection save a small Caffe-style detector, and lists what that detects in one image.

tests/engine/test_follow.c gives the file to detc with a config that has neither the style nor the
input, so only the file's metadata can tell them.
"""

import argparse
from pathlib import Path

import torch
from mmdet_model import STOCK_CONFIGS, load_batch, model_config, read_config
from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner import save_checkpoint
from parity import Oracle, give_start

STOCK = STOCK_CONFIGS / "faster_rcnn/faster-rcnn_r50-caffe_fpn_1x_coco.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the parity cases")
    folder = parser.parse_args().folder

    keys = read_config(folder / "small_bottleneck.json") | {"model.backbone.base_channels": 2}
    config, small = Config.fromfile(STOCK), model_config(keys)
    small.backbone.style = config.model.backbone.style
    small.data_preprocessor = config.model.data_preprocessor
    small.test_cfg.rpn.min_bbox_size = 0
    config.model = small
    config.test_dataloader.dataset.pipeline[1].scale = keys["data.test_transforms.img_scale"]

    init_default_scope("mmdet")
    model = MODELS.build(config.model).eval()
    give_start(Oracle(0), model, keys)
    model.backbone.conv1.weight.data /= 57  # as the input is not divided by its deviation
    state = {k: v.half() for k, v in model.state_dict().items() if v.dim()}
    model.load_state_dict(state, strict=False)
    meta = {"cfg": config.pretty_text, "dataset_meta": {"classes": ("a", "b", "c")}}
    save_checkpoint({"meta": meta, "state_dict": state}, str(folder / "caffe_mmdet3.pth"))

    with torch.no_grad():
        found = model.test_step(load_batch(keys, "test", [(0, False)]))[0]
    rows = found.pred_instances
    with (folder / "caffe_mmdet3.txt").open("w") as file:
        print(found.img_path, file=file)
        for label, score, box in zip(rows.labels, rows.scores, rows.bboxes, strict=True):
            print(int(label), *(f"{value:.6f}" for value in (score, *box)), file=file)


if __name__ == "__main__":
    main()
