"""torchvision's ops and detection models, where it is installed."""

import importlib.util
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from .harness import Case, values

if importlib.util.find_spec("torchvision"):
    from torchvision import ops
    from torchvision.models import detection


def _batched_nms(boxes: Tensor, scores: Tensor, classes: Tensor, threshold: float) -> Tensor:
    """Each class is moved clear of the others."""
    span = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).max() + 1
    kept: Tensor = ops.nms(boxes + (classes * span)[:, None], scores, threshold)
    return kept


def _length(x: Any) -> int:
    return x.shape[0] if isinstance(x, Tensor) else len(x)


class Detector(nn.Module):
    """A whole model with seeded weights, from an image to its boxes, scores and labels."""

    def __init__(self, make: Callable[..., nn.Module], **settings: object) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.model = make(weights=None, weights_backbone=None, num_classes=4, **settings)
        # The usual initial values give scores that differ only by rounding.
        for weight in (p.detach() for p in self.parameters() if p.dim() > 1):
            weight.normal_(std=weight[0].numel() ** -0.5)
        norms = [m for m in self.eval().modules() if isinstance(m, nn.BatchNorm2d)]
        hooks = [norm.register_forward_pre_hook(self._calibrate) for norm in norms]
        with torch.no_grad():
            self(_image(0))
        for hook in hooks:
            hook.remove()

    @staticmethod
    def _calibrate(norm: Any, arguments: tuple[Tensor, ...]) -> None:
        norm.running_var.fill_(arguments[0].square().mean())

    def forward(self, image: Tensor) -> object:
        """The exporter stops at two places where torchvision branches on a count from data."""
        with (
            mock.patch.object(ops.boxes, "batched_nms", _batched_nms),
            mock.patch.object(ops.poolers, "len", _length, create=True),
        ):
            (found,) = self.model([image])
        return found


def _image(seed: int) -> Tensor:
    coarse = torch.rand(1, 3, 12, 15, generator=torch.Generator().manual_seed(seed))
    return nn.functional.interpolate(coarse, (120, 150), mode="bilinear")[0]


def _regions(x: Tensor, corners: Tensor) -> object:
    boxes = torch.cat(
        [corners[:, :2] * 4 + 4, corners[:, :2] * 4 + 5 + corners[:, 2:].abs() * 6], 1
    )
    regions = torch.cat([(corners[:, :1] > 0).float(), boxes], 1)
    pooled = [ops.roi_align(x, regions, (3, 2), 0.5, n, a) for n in (-1, 2) for a in (False, True)]
    return ops.nms(boxes, corners[:, 0], 0.2), pooled


def _deformed(x: Tensor, shifts: Tensor, weight: Tensor) -> object:
    offset, mask = shifts[:, :24], shifts[:, 24:].sigmoid()
    convolve = ops.deform_conv2d
    return [
        convolve(x, offset, weight, weight[:, 0, 0, 0], (2, 1), (1, 0), mask=m)
        for m in (mask, None)
    ]


def cases() -> Iterator[Case]:
    """All of this file's cases."""
    if not importlib.util.find_spec("torchvision"):
        return
    x = values(2, 4, 9, 7)
    free = (None, {0: torch.export.Dim.DYNAMIC})
    yield Case("regions", _regions, (x, values(20, 4)), [(x, values(55, 4))], dynamic=free)
    yield Case("deform_conv2d", _deformed, (x, values(2, 36, 5, 6), values(6, 2, 3, 2)))
    sizes = {"min_size": 128, "max_size": 160}
    models = {
        "ssdlite": Detector(detection.ssdlite320_mobilenet_v3_large, detections_per_img=20),
        "retinanet": Detector(
            detection.retinanet_resnet50_fpn, detections_per_img=20, score_thresh=0.01, **sizes
        ),
        "faster_rcnn": Detector(
            detection.fasterrcnn_resnet50_fpn,
            box_detections_per_img=20,
            rpn_post_nms_top_n_test=50,
            **sizes,
        ),
    }
    for name, model in models.items():
        assert len(model(_image(2))["boxes"]) == 20, f"{name} finds too little to compare"
        yield Case(name, model, (_image(1),), [(_image(2),)], tolerance=1e-3)
