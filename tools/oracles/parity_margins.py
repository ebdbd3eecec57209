"""Keeps a training step away from the places where rounding would decide its result."""

from typing import Any

import torch

NEAREST = 64  # of a channel's values to zero, among which a gap is sought
FARTHEST = 0.02  # that a bias moves, over the root mean square of its channel


def shift_into_gap(values: Any) -> Any:
    """For [channels, n], returns what puts each channel's zero in the middle of a wide gap."""
    near = values.gather(1, values.abs().topk(min(NEAREST, values.shape[1]), largest=False)[1])
    reach = FARTHEST * values.square().mean(1, keepdim=True).sqrt()
    if values.shape[1] > NEAREST:
        reach = torch.minimum(reach, near.abs().amax(1, keepdim=True))
    edges = torch.cat([-reach, near.clamp(-reach, reach), reach], 1).sort()[0]
    widest = edges.diff().argmax(1, keepdim=True)
    return -(edges.gather(1, widest) + edges.gather(1, widest + 1))[:, 0] / 2


def by_channel(x: Any) -> Any:
    return x.transpose(0, 1).flatten(1)


def clear_relus(model: Any, inputs: Any, samples: Any) -> dict[str, Any]:
    """Nudges the bias before each ReLU that a gradient crosses, first to last, so that none of the
    ReLU's inputs is within rounding of zero. Returns the nudges by parameter name."""
    names = {parameter: name for name, parameter in model.named_parameters()}
    nudges = {}
    biases: list[Any] = []  # of the layers that have run

    def nudge(bias: Any, values: Any) -> None:
        nudges[names[bias]] = shift_into_gap(values)
        bias.add_(nudges[names[bias]])

    def before_relu(_: Any, arguments: Any) -> None:
        x, bias = arguments[0], biases[-1]
        if bias.requires_grad:
            nudge(bias, by_channel(x))
            x += nudges[names[bias]].view(-1, *[1] * (x.dim() - 2))

    def clear_shared(convs: list[Any], levels: Any) -> None:
        """For convolutions in a row, each with a ReLU, that all levels share."""
        for conv in convs:
            nudge(conv.bias, torch.cat([by_channel(conv(x)) for x in levels], 1))
            levels = [conv(x).relu() for x in levels]

    statistics = [buffer.clone() for buffer in model.buffers()]  # which this pass must not move
    hooks = []
    for name, module in model.named_modules():
        of_masks = "mask_head" in name and hasattr(module, "bias")
        if of_masks or isinstance(module, torch.nn.BatchNorm2d | torch.nn.Linear):
            hooks.append(module.register_forward_hook(lambda m, *_: biases.append(m.bias)))
        elif isinstance(module, torch.nn.ReLU):
            hooks.append(module.register_forward_pre_hook(before_relu))
    with torch.no_grad():
        levels = model.extract_feat(inputs)
        if hasattr(model, "rpn_head"):
            rpn = model.rpn_head
            clear_shared([rpn.rpn_conv], levels)
            metas = [sample.metainfo for sample in samples]
            proposals = rpn.predict_by_feat(
                *rpn(levels), batch_img_metas=metas, cfg=model.train_cfg.rpn_proposal
            )
            model.roi_head.loss(levels, proposals, samples)
        else:
            for tower in model.bbox_head.cls_convs, model.bbox_head.reg_convs:
                clear_shared([layer.conv for layer in tower], levels)
    for hook in hooks:
        hook.remove()
    for buffer, before in zip(model.buffers(), statistics, strict=True):
        buffer.copy_(before)
    return nudges
