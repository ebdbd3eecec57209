"""Has transformers and scipy write tests/fixtures/detr, for tests/engine/tiny_detr.json.

model.safetensors is a seeded DETR, under the names that transformers saves. Its three classes lie
at their COCO ids among 92 rows. expected.safetensors holds its losses, every STRIDE-th value of its
gradients, and its boxes, for one padded batch of the images in labels.json. Of those, one has more
boxes than there are queries, and one has none. assignments.safetensors holds costs and their best
matchings. Needs transformers, timm, torchvision, scipy and OpenCV.
"""

import copy
import json
import tempfile
from pathlib import Path
from typing import Any

import cv2
import torch
from safetensors.torch import load_file, save_file
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock
from torchvision.ops import box_convert
from transformers import DetrConfig, DetrForObjectDetection
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d as Norm

FOLDER = Path(__file__).resolve().parents[2] / "tests/fixtures/detr"
CLASSES = {"person": 1, "dog": 18, "toothbrush": 90}
IMAGES = {"47x33.png": 8, "31x50.png": 3, "61x27.png": 0}  # in ../parity, and their boxes
BASE, WIDTH, LONG, SHORT, DIVISOR, STRIDE = 4, 16, 150, 100, 32, 3
MEAN, STD = torch.tensor([123.675, 116.28, 103.53]), torch.tensor([58.395, 57.12, 57.375])
Json = dict[str, Any]


class NarrowResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, BASE, 7, 2, 3, bias=False).requires_grad_(False)
        self.bn1 = Norm(BASE)
        for i in range(4):
            width, before, stride = BASE << i, BASE << max(i - 1, 0), 2 if i else 1
            shortcut = nn.Sequential(nn.Conv2d(before, width, 1, 2, bias=False), Norm(width))
            first = BasicBlock(before, width, stride, shortcut if i else None, norm_layer=Norm)
            stage = nn.Sequential(first, BasicBlock(width, width, norm_layer=Norm))
            self.add_module(f"layer{i + 1}", stage.requires_grad_(i > 0))

    def forward(self, x: Tensor) -> list[Tensor]:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return [self.layer4(self.layer3(self.layer2(self.layer1(x))))]


def seeded_model() -> Any:
    sizes = {"attention_heads": 2, "ffn_dim": 24}
    config = DetrConfig(
        **{f"{half}_{key}": n for half in ("encoder", "decoder") for key, n in sizes.items()},
        d_model=WIDTH,
        encoder_layers=2,
        decoder_layers=3,
        num_queries=6,
        num_labels=len(CLASSES),
    )
    model = DetrForObjectDetection(config)
    model.model.backbone.model = NarrowResNet18()
    model.model.input_projection = nn.Conv2d(8 * BASE, WIDTH, 1)
    torch.manual_seed(0)
    for name, x in model.state_dict().items():
        if "query_position" in name:
            x.normal_(0, 2)
        elif x.dim() > 1:
            x.normal_(0, x[0].numel() ** -0.5)
        else:
            x.uniform_(-0.2, 0.2).add_(name.endswith(("weight", "running_var")))
        x.copy_(x.half())
    return model.eval()


def saved(model: Any, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors, under the names that save_pretrained gives them."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, state_dict=tensors)
        return {name: x.clone() for name, x in load_file(f"{folder}/model.safetensors").items()}


def write_model(model: Any) -> None:
    tensors = saved(model, model.state_dict())
    for name in ("class_labels_classifier.weight", "class_labels_classifier.bias"):
        rows = torch.randn(92, *tensors[name].shape[1:]) / 4
        rows[[*CLASSES.values(), 91]] = tensors[name]
        tensors[name] = rows
    save_file({name: x.half() for name, x in tensors.items()}, FOLDER / "model.safetensors")


def draw_batch() -> tuple[Tensor, Tensor, list[Json]]:
    """Writes labels.json, and returns the pixels, their mask and the targets."""
    images: list[Json] = []
    objects: list[Json] = []
    targets, resized = [], []
    for number, (name, count) in enumerate(IMAGES.items()):
        rgb = cv2.imread(str(FOLDER.parent / "parity" / name), cv2.IMREAD_COLOR_RGB)
        height, width = rgb.shape[:2]
        scale = min(LONG / max(height, width), SHORT / min(height, width))
        rgb = cv2.resize(rgb, (int(width * scale + 0.5), int(height * scale + 0.5)))
        resized.append(((torch.from_numpy(rgb) - MEAN) / STD).permute(2, 0, 1))
        sides = torch.tensor([width, height] * 2)
        xywh = ((0.1 + 0.35 * torch.rand(count, 4)) * sides).round()
        labels = torch.randint(len(CLASSES), [count])
        boxes = box_convert(xywh / sides, "xywh", "cxcywh")
        targets.append({"class_labels": labels, "boxes": boxes})
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for box, label in zip(xywh.int().tolist(), labels.tolist(), strict=True):
            objects.append(
                {"id": len(objects) + 1, "image_id": number, "category_id": label, "bbox": box}
            )
    categories = [{"id": i, "name": name} for i, name in enumerate(CLASSES)]
    text = json.dumps({"categories": categories, "images": images, "annotations": objects})
    (FOLDER / "labels.json").write_text(text.replace("}, ", "},\n ") + "\n")
    size = [-(-max(x.shape[axis] for x in resized) // DIVISOR) * DIVISOR for axis in (1, 2)]
    pixels, mask = torch.zeros(len(resized), 3, *size), torch.zeros(len(resized), *size)
    for i, x in enumerate(resized):
        pixels[i, :, : x.shape[1], : x.shape[2]] = x
        mask[i, : x.shape[1], : x.shape[2]] = 1
    return pixels, mask, targets


def write_expected(model: Any) -> None:
    """With auxiliary_loss, transformers also feeds each normalised output to the next layer, which
    the paper's model does not. So the outputs are taken by hooks, and handed to its loss."""
    pixels, mask, targets = draw_batch()
    states: list[Tensor] = []
    for layer in model.model.decoder.layers:
        layer.register_forward_hook(lambda _layer, _inputs, y: states.append(y))
    out = model(pixels, mask)
    x = model.model.decoder.layernorm(torch.stack(states))
    logits, boxes = model.class_labels_classifier(x), model.bbox_predictor(x).sigmoid()
    config = copy.copy(model.config)
    config.auxiliary_loss = True
    total, parts, _ = model.loss_function(
        out.logits, targets, "cpu", out.pred_boxes, config, logits, boxes
    )
    total.backward()
    last = torch.stack([parts["loss_ce"], 5 * parts["loss_bbox"], 2 * parts["loss_giou"]])
    grads = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    expected = {
        name.removeprefix("model.").replace("conv_encoder.model.", ""): x.flatten()[::STRIDE]
        for name, x in saved(model, grads).items()
    }
    expected["losses"] = torch.cat([last, (total - last.sum())[None]])
    scores, labels = out.logits.softmax(-1)[..., :-1].max(-1, keepdim=True)
    rows = torch.cat([box_convert(out.pred_boxes, "cxcywh", "xyxy"), labels, scores], -1)
    expected["detections"] = rows.take_along_dim(scores.argsort(1, descending=True), 1)
    expected = {name: x.detach().contiguous() for name, x in expected.items()}
    save_file(expected, FOLDER / "expected.safetensors")


def write_assignments() -> None:
    """Costs are bytes. They have many ties, so the least totals are kept, and not the pairs."""
    tensors = {}
    cases = {"wide": (24, 300, [24, 5], 256), "tall": (40, 33, [40, 33, 32, 1, 0], 256)}
    cases["tied"] = (70, 70, [70, 69], 3)
    for name, (capacity, queries, counts, levels) in cases.items():
        cost = torch.randint(levels, (len(counts), 2, capacity, queries))
        if name == "wide":  # the rows compete for the same columns
            cost = cost // 8 + torch.randint(224, [queries])
        totals = [
            [float(c[linear_sum_assignment(c[:count])].sum()) for c in image]
            for image, count in zip(cost.numpy(), counts, strict=True)
        ]
        tensors[f"{name}.cost"] = cost.to(torch.uint8)
        tensors[f"{name}.count"] = torch.tensor(counts)
        tensors[f"{name}.total"] = torch.tensor(totals)
    save_file(tensors, FOLDER / "assignments.safetensors")


def main() -> None:
    model = seeded_model()
    write_model(model)
    write_expected(model)
    write_assignments()


if __name__ == "__main__":
    main()
