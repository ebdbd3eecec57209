"""Has PyTorch write tests/fixtures/weights: tiny files in every format and naming that we read.

usage: python tools/oracles/weight_fixtures.py build/tests/weight_tool

The files come in three sets. All of a set hold the same tensors, whose names as mmdetection has
them, shapes and values are in SET.tsv. Needs torch, safetensors and mmengine.
"""

import subprocess
import sys
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer
from old_torch_formats import save_legacy, save_tar
from safetensors.torch import save_file
from torch import Tensor, nn

FOLDER = Path(__file__).resolve().parents[2] / "tests/fixtures/weights"
CLASSES = ("cat", "traffic light", "café")

# torchvision's name, and Hugging Face's.
RESNET_NAMES = {
    "conv1.weight": "embedder.embedder.convolution.weight",
    "bn1.running_var": "embedder.embedder.normalization.running_var",
    "layer1.0.downsample.0.weight": "encoder.stages.0.layers.0.shortcut.convolution.weight",
    "layer1.0.downsample.1.bias": "encoder.stages.0.layers.0.shortcut.normalization.bias",
    "layer3.22.conv1.weight": "encoder.stages.2.layers.22.layer.0.convolution.weight",
    "layer3.22.bn3.weight": "encoder.stages.2.layers.22.layer.2.normalization.weight",
}

# mmdetection's name, and libtorch-faster-rcnn's.
DETECTOR_NAMES = {
    "backbone.conv1.weight": "backbone.conv1.weight",
    "neck.lateral_convs.3.conv.weight": "neck.lateral_convs.3.weight",
    "neck.fpn_convs.0.conv.bias": "neck.fpn_convs.0.bias",
    "rpn_head.rpn_conv.weight": "rpn_head.conv.weight",
    "rpn_head.rpn_cls.weight": "rpn_head.classifier.weight",
    "rpn_head.rpn_reg.bias": "rpn_head.regressor.bias",
    "roi_head.bbox_head.shared_fcs.1.weight": "rcnn_head.shared_fc.1.weight",
    "roi_head.bbox_head.fc_cls.weight": "rcnn_head.classifier.weight",
    "roi_head.bbox_head.fc_reg.bias": "rcnn_head.regressor.bias",
    "backbone.bn1.num_batches_tracked": "backbone.bn1.num_batches_tracked",
}


def write_expected(name: str, tensors: Mapping[str, Tensor]) -> None:
    """A line for each tensor: its name, its rank, its sizes, and its values as float32."""
    with (FOLDER / f"{name}.tsv").open("w") as file:
        for key, tensor in tensors.items():
            values = (f"{value:.9g}" for value in tensor.detach().float().flatten().tolist())
            print(key, tensor.dim(), *tensor.shape, *values, sep="\t", file=file)


def expect_equal(actual: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    assert list(actual) == list(expected)
    for name, tensor in expected.items():
        torch.testing.assert_close(actual[name], tensor, rtol=0, atol=0)


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> OrderedDict[str, Tensor]:
    return OrderedDict((prefix + name, tensor) for name, tensor in tensors.items())


def as_module(tensors: Mapping[str, Tensor]) -> Any:
    root = nn.Module()
    for name, tensor in tensors.items():
        module = root
        *path, leaf = name.split(".")
        for step in path:
            if not hasattr(module, step):
                module.add_module(step, nn.Module())
            module = getattr(module, step)
        if leaf in ("weight", "bias"):
            module.register_parameter(leaf, nn.Parameter(tensor))
        else:
            module.register_buffer(leaf, tensor)
    return root


def save_old_stream(value: Any, name: str) -> None:
    torch.save(value, FOLDER / name, _use_new_zipfile_serialization=False)


def write_layouts() -> None:
    """Every element type, and views of every kind."""
    shared = torch.randn(2, 3, 2, 2)
    tensors = OrderedDict(
        whole=shared,
        slice=shared[1],
        permuted=shared.permute(0, 2, 3, 1),
        stepped=shared[:, ::2, 1],
        expanded=shared[0, :, 0, :1].expand(3, 2),
        empty=shared[:0],
        parameter=nn.Parameter(torch.randn(3)),
        scalar=torch.tensor(-(2**33)),
        half=torch.tensor([[0.1, -65504, 6e-8], [-3e-5, -0.0, torch.inf]], dtype=torch.half).T,
        bfloat16=torch.randn(3, dtype=torch.bfloat16),
        double=torch.randn(2, dtype=torch.double),
        int32=torch.tensor([-70000, 5], dtype=torch.int32),
        int16=torch.tensor([-300, 5], dtype=torch.int16),
        int8=torch.tensor([-100, 5], dtype=torch.int8),
        uint8=torch.tensor([200, 5], dtype=torch.uint8),
        bool=torch.tensor([True, False]),
    )
    write_expected("layouts", tensors)
    torch.save(tensors, FOLDER / "layouts_zip.pt")
    torch.serialization.set_crc32_options(False)
    torch.save(tensors, FOLDER / "layouts_protocol5_no_crc.pt", pickle_protocol=5)
    torch.serialization.set_crc32_options(True)
    save_old_stream(tensors, "layouts_legacy.pt")
    dense = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
    save_file(dense, FOLDER / "layouts.safetensors", metadata={"format": "pt"})
    for save, name in ((save_legacy, "layouts_python2.pt"), (save_tar, "layouts_tar.pt")):
        save(tensors, FOLDER / name)
        expect_equal(torch.load(FOLDER / name, weights_only=False), tensors)


def write_resnets() -> None:
    backbone = {name: torch.randn(2, 1, 1, 2) for name in RESNET_NAMES}
    write_expected("resnet", prefixed("backbone.", backbone))
    last = torch.randn(2, 2)
    module = as_module(backbone | {"fc.weight": last})
    torch.jit.script(module).save(FOLDER / "resnet_torchscript.pt")
    torch.save(module, FOLDER / "resnet_whole_module.pt")
    wrapped = prefixed("module._orig_mod.", module.state_dict())
    torch.save({"model": wrapped, "scale": last}, FOLDER / "resnet_wrapped.pt")
    renamed = {f"resnet.{RESNET_NAMES[name]}": tensor for name, tensor in backbone.items()}
    save_file(renamed | {"classifier.1.weight": last}, FOLDER / "resnet_hugging_face.safetensors")
    heads = {"backbone.fpn.inner_blocks.0.0.weight": last, "rpn.head.cls_logits.weight": last}
    torch.save(prefixed("backbone.body.", backbone) | heads, FOLDER / "resnet_in_torchvision.pt")


def write_mmdetection(state: Mapping[str, Tensor]) -> None:
    progress = {"epoch": 12, "iter": 87960}
    optimizer = {"state": {0: {"momentum_buffer": torch.randn(2)}}, "param_groups": [{"lr": 0.1}]}
    meta2 = progress | {"CLASSES": CLASSES, "config": "model = dict(type='FasterRCNN')"}
    version2 = {"meta": meta2, "state_dict": prefixed("module.", state), "optimizer": optimizer}
    save_old_stream(version2, "detector_mmdet2.pt")

    meta3 = progress | {"dataset_meta": {"classes": list(CLASSES)}, "seed": 2**70}
    hub = {"log_scalars": {"loss": HistoryBuffer([0.5, 0.25], [1, 1])}, "best": np.float64(0.4)}
    version3 = {"meta": meta3, "state_dict": state, "message_hub": hub, "optimizer": optimizer}
    torch.save(version3, FOLDER / "detector_mmdet3.pt")


def write_ours(state: Mapping[str, Tensor], weight_tool: str) -> None:
    """One checkpoint by PyTorch in our layout, and our writer's copy, which PyTorch confirms."""
    meta = {"detc_format": 1, "epoch": 12, "iter": 87960, "CLASSES": CLASSES, "config": "{}"}
    momentum = {"momentum.backbone.conv1.weight": torch.randn(2, 3)}
    write_expected("optimizer", momentum)
    by_torch, by_us = FOLDER / "detector_our_layout.pt", FOLDER / "detector_our_writer.pt"
    torch.save({"meta": meta, "state_dict": state, "optimizer_state": momentum}, by_torch)
    subprocess.run([weight_tool, by_torch, by_us], check=True)
    loaded = torch.load(by_us, weights_only=True)
    assert loaded["meta"] == meta
    expect_equal(loaded["state_dict"], state)
    expect_equal(loaded["optimizer_state"], momentum)


def write_detectors(weight_tool: str) -> None:
    state = OrderedDict((name, torch.randn(2, 3)) for name in DETECTOR_NAMES)
    state["backbone.bn1.num_batches_tracked"] = torch.tensor(7)
    write_expected("detector", state)
    write_mmdetection(state)
    write_ours(state, weight_tool)
    libtorch = {DETECTOR_NAMES[name]: tensor for name, tensor in state.items()}
    libtorch["rpn_head.anchor_generator.base_anchors"] = torch.randn(4)
    save_file(libtorch, FOLDER / "detector_libtorch_names.safetensors")


def write_oddities() -> None:
    odd = {
        "sparse": torch.eye(2).to_sparse(),
        "complex": torch.ones(1, dtype=torch.complex64),
        "negated": torch._neg_view(torch.ones(1)),
        "nine_axes": torch.ones([1] * 9),
        "plain": torch.ones(1),
    }
    cycle: dict[str, Any] = {"meta": {"CLASSES": "cat"}, **odd}
    cycle["itself"] = cycle
    torch.save(cycle, FOLDER / "odd_values.pt")
    torch.save({"meta": {"detc_format": 2}}, FOLDER / "odd_future.pt")


def write_unusual_pickles() -> None:
    """The tensors of write_resnets, in what else torch.save may write."""
    tensors = torch.load(FOLDER / "resnet_wrapped.pt")["model"]
    for protocol in 1, 4:
        with (FOLDER / f"resnet_legacy_protocol{protocol}.pt").open("wb") as file:
            torch.save(
                tensors, file, pickle_protocol=protocol, _use_new_zipfile_serialization=False
            )
    short: Any = ([],)
    long: Any = ([], 2**40, 2**70, True)
    for loop in short, long:
        loop[0].append(loop)
    whole = {"model": tensors, "loops": [short, long]}
    torch.save(whole, FOLDER / "resnet_protocol1.pt", pickle_protocol=1)
    tensors["module._orig_mod.conv1.weight"] = nn.Parameter(
        tensors["module._orig_mod.conv1.weight"]
    )
    for tensor in tensors.values():
        tensor.is_tagged = True
    torch.save(whole, FOLDER / "resnet_attributes_and_loops.pt")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.manual_seed(0)
    write_layouts()
    write_resnets()
    write_detectors(sys.argv[1])
    write_oddities()
    write_unusual_pickles()


if __name__ == "__main__":
    main()
