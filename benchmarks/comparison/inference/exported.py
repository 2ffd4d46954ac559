"""Keeps converted models between runs, since converting takes longer than measuring."""

import copy
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path

from comparison.cache import made_once
from comparison.suite import Task


def converted(task: Task, file_name: str, convert: Callable[[Task, Path], None]) -> Path:
    """The file that `convert` writes for the task. It is made anew if anything it reads changed."""
    settings = {n: value for n, value in task.settings.items() if n not in ("compute", "weights")}
    key = hashlib.sha256(repr((task.model, file_name, settings)).encode())
    for name in sorted(task.tensors):
        key.update(repr(task.tensors[name].shape).encode() + task.tensors[name].tobytes())
    here = Path(__file__).parent
    key.update(inspect.getsource(convert).encode())
    for source in (here / "models.py", here.parent / "torch_models.py"):
        key.update(source.read_bytes())
    return made_once("models", key.hexdigest()[:16], file_name, lambda path: convert(task, path))


def _export(task: Task, path: Path) -> None:
    import torch

    from comparison.inference.models import model_and_inputs

    model, inputs = model_and_inputs(task)
    if dtype := task.settings.get("dtype"):
        model = copy.deepcopy(model).to(getattr(torch, dtype))
    shapes = None
    if task.lengths():
        length = torch.export.Dim("length", max=next(iter(inputs.values())).shape[1])
        shapes = {name: {1: length} for name in inputs}
    torch.export.save(torch.export.export(model, (*inputs.values(),), dynamic_shapes=shapes), path)


def export_onnx(task: Task, path: Path) -> None:
    """With attention spelled out, by the TorchScript exporter, for ONNX Runtime's optimiser."""
    import torch

    from comparison.inference.models import model_and_inputs

    model, inputs = model_and_inputs(task, attention="eager")
    axes = {name: {1: "length"} for name in inputs if task.lengths()}
    arguments = tuple(inputs.values())
    torch.onnx.export(
        model, arguments, path, input_names=list(inputs), dynamic_axes=axes, dynamo=False
    )


def our_onnx(task: Task) -> dict[str, str]:
    return {"archive": str(converted(task, "plain.onnx", export_onnx))}


def our_archive(task: Task) -> dict[str, str]:
    if task.model == "encoder" or "archive" in task.settings:
        return {}
    return {"archive": str(converted(task, "model.pt2", _export))}
