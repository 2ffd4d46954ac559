"""Models that torchao and PT2E have quantised.

Only inputs are rounded as they run. Further on, a difference in the last bit could move a value by
a whole step.
"""

from functools import partial

import torch
from torch import nn

from zoo.model import Model, Recipe, normal, seeded


class Branches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(32, 48, 3, stride=2, padding=1)
        self.dense = nn.Linear(64, 40)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.convolution(x).relu(), self.dense(x)


def with_torchao(name: str, group: int | None = None) -> Model:
    from torchao import quantization, utils

    options: dict[str, object] = {}
    if group:
        prefix = "weight_" if "Activation" in name else ""
        options = {"weight_dtype": torch.int4, f"{prefix}granularity": quantization.PerGroup(group)}
    model = seeded(Branches(), normal("x", (2, 32, 5, 64)))
    quantization.quantize_(model.module, getattr(quantization, name)(**options))
    utils.unwrap_tensor_subclass(model.module)
    return model


def with_pt2e(is_dynamic: bool) -> Model:
    from torchao.quantization.pt2e import quantize_pt2e
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    model = seeded(Branches(), normal("x", (2, 32, 5, 64)))
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    graph = torch.export.export(model.module, (), model.inputs[0]).module()
    observed = quantize_pt2e.prepare_pt2e(graph, x86.X86InductorQuantizer().set_global(config))
    observed(**model.inputs[0])
    return Model(quantize_pt2e.convert_pt2e(observed), model.inputs)


RECIPES: dict[str, Recipe] = {
    "pt2e_dynamic": partial(with_pt2e, True),
    "pt2e_static": partial(with_pt2e, False),
    "torchao_int4_dynamic": partial(with_torchao, "Int8DynamicActivationIntxWeightConfig", 32),
    "torchao_int4_weights": partial(with_torchao, "IntxWeightOnlyConfig", 32),
    "torchao_int8_dynamic": partial(with_torchao, "Int8DynamicActivationInt8WeightConfig"),
    "torchao_int8_weights": partial(with_torchao, "Int8WeightOnlyConfig"),
}
