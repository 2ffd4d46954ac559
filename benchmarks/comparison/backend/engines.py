"""The engines of the backend suite. Each imports only what it runs."""

import os
import tempfile
import time
from typing import Any

import numpy as np

from comparison.suite import Prepared, Task


def _is_call(task: Task) -> bool:
    return task.model == "call"


def _compiled(task: Task, **options: Any) -> Prepared:
    if "cold" in task.settings:
        # Inductor keeps its precompiled headers under the one, and all else under the other.
        tempfile.tempdir = os.environ["TMPDIR"] = task.settings["cold"]
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.tempdir
    import torch

    from comparison.inference.pytorch import tuned

    model, arguments = tuned(task)
    torch.compiler.reset()
    start = time.perf_counter()
    compiled = torch.compile(model, fullgraph=True, **options)
    result = compiled(*arguments).numpy()
    facts: dict[str, object] = {"first_seconds": time.perf_counter() - start}
    return Prepared(result, lambda: compiled(*arguments), facts)


def eager(task: Task) -> Prepared:
    from comparison.inference import pytorch

    x = task.tensors.get("x")
    return (
        Prepared(np.maximum(x, 0), lambda: None)
        if _is_call(task) and x is not None
        else pytorch.eager(task)
    )


def inductor(task: Task) -> Prepared:
    # The settings that make its calls quickest make its first one slower.
    fastest = {"freezing": True, "cpp_wrapper": True}
    return _compiled(task, options={} if "cold" in task.settings else fastest)


def ours(task: Task) -> Prepared:
    if not _is_call(task):
        return _compiled(task, backend="isotrace")
    import isotrace

    x = task.tensors["x"]
    run = isotrace.compile(isotrace.make_fx(isotrace.ops.relu)(x), threads=task.threads)
    return Prepared(run(x), lambda: run(x))


def onnx_runtime(task: Task) -> Prepared:
    from comparison.inference.onnx_runtime import one_op

    session, inputs = one_op("Relu", task.tensors["x"], task.threads), {"x": task.tensors["x"]}
    return Prepared(session.run(["y"], inputs)[0], lambda: session.run(["y"], inputs))


def onnx_runtime_bound(task: Task) -> Prepared:
    """With the input and the output bound beforehand, so that a call passes no array at all."""
    from comparison.inference.onnx_runtime import bound, one_op

    session, inputs = one_op("Relu", task.tensors["x"], task.threads), {"x": task.tensors["x"]}
    return Prepared(session.run(["y"], inputs)[0], bound(session, inputs))
