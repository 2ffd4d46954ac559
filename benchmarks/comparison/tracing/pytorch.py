"""The tracing rows under PyTorch's make_fx."""

from functools import partial

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from comparison.suite import Prepared, Task
from comparison.torch_models import as_torch, load_encoder


def _chain(ops: int, x: Tensor, y: Tensor) -> Tensor:
    for _ in range(ops // 4):
        x = torch.tanh(torch.sin(x + y) * 0.5)
    return x


def _prepare(task: Task, pre_dispatch: bool) -> Prepared:
    torch.set_grad_enabled(False)
    tensors = as_torch(task.tensors)
    if task.model == "chain":
        function, inputs = partial(_chain, int(task.settings["ops"])), ("x", "y")
    else:
        function, inputs = load_encoder(task.settings["folder"]), ("ids", "mask")
    arguments = [tensors[name] for name in inputs]

    def trace() -> torch.fx.GraphModule:
        return make_fx(
            lambda a, b: function(a, b),
            tracing_mode=task.settings["mode"],
            pre_dispatch=pre_dispatch,
            # The weights are captured, as they are on our side.
            _allow_non_fake_inputs=True,
        )(*arguments)

    traced = trace()
    return Prepared(traced(*arguments).numpy(), trace, {"nodes": len(traced.graph.nodes)})


def plain(task: Task) -> Prepared:
    return _prepare(task, pre_dispatch=False)


def pre_dispatch(task: Task) -> Prepared:
    """Keeps composite ops such as `linear` whole, as our traces do."""
    return _prepare(task, pre_dispatch=True)
