"""Whole models of many families, against ONNX Runtime and OpenVINO. A row is `family.model`."""

import hashlib
import inspect
from functools import partial

import numpy as np
import torch
from torch import nn

from comparison.inference.exported import our_archive
from comparison.suite import Arrays, Row, Suite, Task
from comparison.torch_models import as_torch, named
from comparison.zoo import images, models, structured


def build(task: Task, attention: str) -> nn.Module:
    """Batch norms get the statistics of the input, so that no layer's output dies away."""
    torch.manual_seed(0)
    model = models.MODELS[task.model].build(attention).eval()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 0.9
        nn.init.ones_(norm.weight)
    if norms:
        with torch.no_grad():
            model(*(tensor for _, tensor in sorted(as_torch(task.tensors).items())))
    return model


def _inputs(model: models.Model, _: np.random.Generator) -> Arrays:
    torch.manual_seed(1)
    return named(model.inputs())


def _settings(model: models.Model) -> dict[str, str]:
    sources = "".join(inspect.getsource(part) for part in (build, images, models, structured))
    return {
        "builder": "zoo:build",
        "source": hashlib.sha256(sources.encode()).hexdigest(),
        "transformer": model.transformer,
    }


SUITE = Suite(
    rows=[
        Row(name, partial(_inputs, model), partial(_settings, model), relative=True, headline=True)
        for name, model in models.MODELS.items()
    ],
    rivals={
        "eager": "inference.pytorch:eager",
        "onnxruntime": "inference.onnx_runtime:prepare",
        "openvino": "inference.open_vino:prepare",
    },
    tolerance=1e-3,
    our_settings=our_archive,
    program="inference",
    survey=True,
)
