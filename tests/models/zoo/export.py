"""Exports a model, and keeps its archives, inputs and PyTorch's outputs in the cache."""

import fcntl
import hashlib
import inspect
import os
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.utils import _pytree

from zoo.model import Inputs, Model, Recipe


def exported(name: str, recipe: Recipe, fresh: bool) -> Path:
    """The folder with inputs_N.safetensors, outputs_N.safetensors and the archives.

    plain.pt2 is as torch.export.export leaves it, and core.pt2 is after run_decompositions().
    """
    folder = Path(os.environ["MODELS_CACHE"]) / name
    stamp, version = folder / "version", _version(recipe)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Another run may be exporting the same model.
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if fresh or not stamp.exists() or stamp.read_text() != version:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            torch.manual_seed(0)
            _write(recipe(), folder)
            stamp.write_text(version)
    return folder


def _version(recipe: Recipe) -> str:
    """Covers the recipe's own text and arguments. After changing a helper, pass --fresh."""
    parts = [recipe.func, *recipe.args, recipe.keywords]
    text = [inspect.getsource(part) if callable(part) else repr(part) for part in parts]
    return hashlib.sha256("\n".join(text).encode()).hexdigest()


def _dynamic_shapes(model: Model) -> dict[str, object]:
    def varying(name: str) -> dict[int, object]:
        sizes = zip(*(inputs[name].shape for inputs in model.inputs), strict=True)
        return {dim: torch.export.Dim.DYNAMIC for dim, s in enumerate(sizes) if len(set(s)) > 1}

    return {name: varying(name) for name in model.inputs[0]} | dict.fromkeys(model.options)


def _outputs(model: Model, inputs: Inputs) -> Inputs:
    with torch.no_grad():
        leaves = _pytree.tree_leaves(model.module(**inputs, **model.options))
    return {f"output_{i}": leaf.contiguous().clone() for i, leaf in enumerate(leaves)}


def _differs(a: torch.Tensor, b: torch.Tensor) -> bool:
    """By far more than the tolerance, so that a comparison cannot pass by accident."""
    if not a.is_floating_point() or not a.isfinite().all():
        return False
    return a.shape != b.shape or bool((a - b).abs().max() > 0.005 * a.abs().max())


def _write(model: Model, folder: Path) -> None:
    example = _outputs(model, model.inputs[0])
    for index, inputs in enumerate(model.inputs[1:]):
        outputs = _outputs(model, inputs)
        if not any(_differs(outputs[name], example[name]) for name in outputs):
            raise ValueError("no output is finite and depends on the input")
        save_file(inputs, folder / f"inputs_{index}.safetensors")
        save_file(outputs, folder / f"outputs_{index}.safetensors")
    program = torch.export.export(
        model.module, (), model.inputs[0] | model.options, dynamic_shapes=_dynamic_shapes(model)
    )
    torch.export.save(program, folder / "plain.pt2")
    if model.decomposes:
        torch.export.save(program.run_decompositions(), folder / "core.pt2")
