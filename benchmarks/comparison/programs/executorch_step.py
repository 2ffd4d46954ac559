"""A decoding row in ExecuTorch: the same export, lowered to XNNPACK in f32."""

from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib

from comparison.generation.checkpoints import cached
from comparison.programs.archives import with_static_cache
from comparison.suite import Prepared, Task


def _lower(path: Path, folder: str) -> None:
    with torch.no_grad():
        edge = to_edge_transform_and_lower(
            with_static_cache(folder), partitioner=[XnnpackPartitioner()]
        )
    # Without this pass, each step copies every cache.
    path.write_bytes(edge.to_executorch(ExecutorchBackendConfig(run_reinplace_pass=True)).buffer)


def prepare(task: Task) -> Prepared:
    portable_lib._unsafe_reset_threadpool(task.threads)
    model = portable_lib._load_for_executorch(
        str(cached(_lower, "model.pte", task.settings["folder"]))
    )

    def feed(token: int, position: int) -> int:
        return int(model.forward((torch.tensor([[token]]), torch.tensor([position])))[0].argmax())

    prompt = task.tensors["prompt"].tolist()
    tokens = [feed(token, position) for position, token in enumerate(prompt)][-1:]
    while len(tokens) < int(task.settings["tokens"]):
        tokens.append(feed(tokens[-1], len(prompt) + len(tokens) - 1))
    return Prepared(np.array(tokens), lambda: feed(tokens[-1], len(prompt) + len(tokens) - 1))
