"""Times mmdetection's training of the model that a detc config describes, on a GPU if there is one.

Run it in the source root, with tools/oracles on PYTHONPATH. docs/speed.md has the method.
"""

import argparse
import time
from itertools import islice
from pathlib import Path
from typing import Any

import mmcv_stand_ins  # noqa: F401

# isort: split
import torch
from mmdet_model import build_dataset, build_model, build_optimizer, load_pretrained, read_config
from mmengine.dataset import DefaultSampler, pseudo_collate
from torch.utils.data import DataLoader

# isort: split
from mmdet.datasets import AspectRatioBatchSampler


class Peer:
    """mmdetection's loader, model and optimiser, without the hooks of its runner."""

    def __init__(self, args: argparse.Namespace) -> None:
        keys = read_config(args.config)
        keys |= {"data.batch_size": args.batch, "data.train_ann": args.labels}
        keys["data.train_imgs"] = args.images
        self.on_gpu = torch.cuda.is_available()
        self.model = build_model(keys).train()
        self.model.init_weights()
        load_pretrained(self.model, keys)
        self.model.to("cuda" if self.on_gpu else "cpu")
        self.optimizer, self.warmup = build_optimizer(self.model, keys, args.amp)

        dataset = build_dataset(keys, "train", keys["data.train_transforms.flip_ratio"])
        order = AspectRatioBatchSampler(DefaultSampler(dataset, seed=0), args.batch)
        self.batches = list(islice(order, args.steps))
        self.loader = DataLoader(
            dataset,
            batch_sampler=self.batches,
            collate_fn=pseudo_collate,
            num_workers=args.workers,
            persistent_workers=True,
            pin_memory=self.on_gpu,
        )

    def step(self, batch: Any) -> None:
        self.model.train_step(batch, self.optimizer)
        self.warmup.step()

    def now(self) -> float:
        if self.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def images_per_second(self) -> float:
        """Trains on each batch once. The first fills the loader's queue, and is not timed."""
        batches = iter(self.loader)
        self.step(next(batches))
        start = self.now()
        for batch in batches:
            self.step(batch)
        return sum(map(len, self.batches[1:])) / (self.now() - start)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("labels", help="a COCO JSON file")
    parser.add_argument("images", help="the folder of its images")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--amp", action="store_true", help="fp16 autocast, in place of fp32")
    return parser.parse_args()


def main() -> None:
    peer = Peer(parse_arguments())
    peer.images_per_second()  # cuDNN meets every size
    print(f"{peer.images_per_second():.1f} images/s")
    if peer.on_gpu:
        print(f"{torch.cuda.max_memory_allocated() >> 20} MiB at the peak")


if __name__ == "__main__":
    main()
