"""The models of tests/models, from both of PyTorch's exporters, with dynamic sizes."""

import contextlib
import io
import logging
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.utils import _pytree

import isotrace
import onnx
from onnx_checks.compare import Check, Skipped, as_list, error_of, report, session
from zoo import hugging_face, image_models, layers
from zoo.model import Model

RECIPES = hugging_face.RECIPES | image_models.RECIPES | layers.RECIPES
DIFFERENTIATED = ("albert", "convnextv2", "gru", "llama", "swin", "t5", "unet", "vocoder")


class _Flat(torch.nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.module, self.names, self.options = model.module, list(model.inputs[0]), model.options

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.module(**dict(zip(self.names, inputs, strict=True)), **self.options)
        return tuple(x for x in _pytree.tree_leaves(results) if isinstance(x, torch.Tensor))


def _model(name: str) -> Model:
    """With a second batch size, if its own inputs have only one."""
    torch.manual_seed(0)
    model: Model = RECIPES[name]()
    first, second = model.inputs[:2]
    if all(first[key].shape == second[key].shape for key in first):
        model.inputs[1] = {key: torch.cat([second[key], first[key]]) for key in first}
    return model


def _export(model: Model, path: Path, dynamo: bool, fold: bool = True) -> None:
    first = model.inputs[0]
    varying = {
        key: [
            dim
            for dim in range(x.dim())
            if len({each[key].shape[dim] for each in model.inputs}) > 1
        ]
        for key, x in first.items()
    }
    options: dict[str, Any] = {"input_names": list(first), "dynamo": dynamo}
    if dynamo:
        sizes = tuple(dict.fromkeys(dims, torch.export.Dim.DYNAMIC) for dims in varying.values())
        options |= {"dynamic_shapes": (sizes,), "verbose": False}
    else:
        axes = {key: {dim: f"{key}_{dim}" for dim in dims} for key, dims in varying.items()}
        options |= {"dynamic_axes": axes, "do_constant_folding": fold}
    # The exporter would take a batch of 1 for a constant.
    example = max(model.inputs, key=lambda each: min(len(x) for x in each.values()) > 1)
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(_Flat(model).eval(), tuple(example.values()), path, **options)


def _exported(name: str, dynamo: bool) -> Path:
    """A folder with the model and its inputs. It is kept, as is the exporter's refusal."""
    folder = Path(os.environ["ONNX_CACHE"]) / "zoo" / f"{name}-{'dynamo' if dynamo else 'script'}"
    outcome = folder / "outcome"
    if not outcome.exists():
        folder.mkdir(parents=True, exist_ok=True)
        model = _model(name)
        for i, inputs in enumerate(model.inputs):
            np.savez(folder / f"inputs_{i}.npz", **{key: x.numpy() for key, x in inputs.items()})
        try:
            _export(model, folder / "model.onnx", dynamo)
            outcome.write_text("")
        except Exception as error:
            outcome.write_text(re.sub(r"\x1b\[\d+m", "", f"PyTorch cannot export it: {error}"))
    if refusal := outcome.read_text():
        raise Skipped(refusal)
    return folder


def forward(name: str, dynamo: bool) -> tuple[float, float]:
    folder = _exported(name, dynamo)
    try:
        theirs = session(folder / "model.onnx")
    except Exception as error:
        raise Skipped(f"ONNX Runtime cannot load it: {error}") from error
    pairs = []
    for file in sorted(folder.glob("inputs_*.npz")):
        inputs = {value.name: np.load(file)[value.name] for value in theirs.get_inputs()}
        # An exporter may fix a size that it calls dynamic.
        with contextlib.suppress(Exception):
            pairs.append((inputs, theirs.run(None, inputs)))
    if not pairs:
        raise Skipped("ONNX Runtime cannot run it")
    ours = isotrace.load(folder / "model.onnx")
    return max(error_of(as_list(ours(**inputs)), expected) for inputs, expected in pairs), 1e-4


def gradient(name: str) -> tuple[float, float]:
    """In every weight that keeps its name in the file, and in every floating input."""
    model, path = _model(name), Path(os.environ["ONNX_CACHE"]) / "gradient.onnx"
    _export(model, path, dynamo=False, fold=False)
    flat, inputs = _Flat(model), model.inputs[1]
    # As inputs, the weights are arguments to differentiate in.
    file = onnx.load(path)
    weights = {
        key: x
        for key, x in flat.named_parameters()
        if key in {t.name for t in file.graph.initializer}
    }
    kept = [t for t in file.graph.initializer if t.name not in weights]
    file.graph.ClearField("initializer")
    file.graph.initializer.extend(kept)
    file.graph.input.extend(
        onnx.helper.make_tensor_value_info(key, 1, x.shape) for key, x in weights.items()
    )
    program = isotrace.load(file.SerializeToString()).program

    floating = weights | {
        key: x.requires_grad_() for key, x in inputs.items() if x.is_floating_point()
    }
    others = {key: x for key, x in inputs.items() if key not in floating}

    def loss(results: Any) -> Any:
        return sum(x.sin().sum() for x in results)

    ours = isotrace.jit(isotrace.grad(lambda given, rest: loss(as_list(program(**given, **rest)))))(
        floating, others
    )
    theirs = torch.autograd.grad(
        loss(flat(*inputs.values())), list(floating.values()), materialize_grads=True
    )
    vectors = (
        torch.cat([part.flatten() for part in parts]).numpy() for parts in (ours.values(), theirs)
    )
    return error_of([next(vectors)], [next(vectors)]), 1e-4


def main(wanted: Callable[[str], bool]) -> bool:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.disable(logging.ERROR)
    checks: dict[str, Check] = {
        f"{name} gradient": partial(gradient, name) for name in DIFFERENTIATED
    }
    for exporter in ("script", "dynamo"):
        checks |= {
            f"{name} {exporter}": partial(forward, name, exporter == "dynamo") for name in RECIPES
        }
    return report(checks, wanted)
