"""What a model under test is, and the seeded weights and inputs that models share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

Inputs = dict[str, torch.Tensor]


@dataclass
class Model:
    module: nn.Module
    # Keyword arguments. The first set is the exporter's example, and the others are compared.
    inputs: list[Inputs]
    # Keyword arguments that are not tensors.
    options: dict[str, Any] = field(default_factory=dict)
    # False where PyTorch's own run_decompositions() fails.
    decomposes: bool = True


# A call whose text identifies the model, so that the cache can tell when it changes.
Recipe = partial[Model]

# Batch sizes and lengths. A size that differs between a model's inputs is exported as dynamic.
STATIC = [(2, 12), (2, 12)]
DYNAMIC = [(2, 12), (1, 7), (3, 33)]


def tokens(batch: int, length: int, vocabulary: int = 100) -> Inputs:
    """Each row has more padding than the one before it."""
    kept = length - 2 * torch.arange(batch) - 1
    return {
        "input_ids": torch.randint(4, vocabulary, (batch, length)),
        "attention_mask": (torch.arange(length) < kept[:, None]).long(),
    }


def normal(name: str, *shapes: tuple[int, ...]) -> list[Inputs]:
    """One input of each shape, or two if there is one shape."""
    return [{name: torch.randn(shape)} for shape in (shapes * 2 if len(shapes) == 1 else shapes)]


def seeded(module: nn.Module, inputs: list[Inputs], **options: object) -> Model:
    """Gives `module` weights under which each layer affects the output.

    The usual initial values would hide faults: biases and residual scales are zero, attention is
    nearly uniform, and batch norm is the identity.
    """
    module.eval()
    for parameter in (p.detach() for p in module.parameters()):
        if parameter.squeeze().dim() > 1:
            parameter.normal_(std=max(parameter[0].numel(), 4) ** -0.5)
        else:
            parameter.add_(0.1 * torch.randn_like(parameter))
    with torch.no_grad():
        _calibrate(module, lambda: module(**_larger_batch(inputs[0]), **options))
    return Model(module, inputs, options)


def _larger_batch(inputs: Inputs) -> Inputs:
    batch = {name: torch.cat([value] * 4) for name, value in inputs.items()}
    return {name: torch.randn_like(x) if x.is_floating_point() else x for name, x in batch.items()}


def _calibrate(module: nn.Module, run: Callable[[], object]) -> None:
    """Sets each batch norm's statistics from its input, so that signals neither die nor explode."""

    def measure(norm: nn.Module, arguments: tuple[torch.Tensor, ...]) -> None:
        channels = arguments[0].transpose(0, 1).flatten(1)
        # With exact statistics a deep network is chaotic: PyTorch's own rounding errors then grow
        # to near the tolerance.
        centre = 0.2 * channels.mean(1)
        spread = (channels - centre[:, None]).square().mean(1)
        norm.running_mean.copy_(centre)
        norm.running_var.copy_(spread + 0.1 * spread.mean())

    norms = [m for m in module.modules() if getattr(m, "running_mean", None) is not None]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    if hooks:
        run()
    for hook in hooks:
        hook.remove()
