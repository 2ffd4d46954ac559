"""The inference rows in PyTorch, eager and under torch.compile."""

import torch
from torch import Tensor, nn

from comparison.suite import Prepared, Task
from comparison.torch_models import Mlp, as_torch, load_encoder, with_weights


class Pointwise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.tanh(0.5 * x + 1) * torch.sigmoid(x)
        y = y * torch.rsqrt((y * y).mean(-1, keepdim=True) + 1e-6)
        return torch.softmax(y + x, -1)


def model_and_inputs(task: Task, attention: str = "sdpa") -> tuple[nn.Module, dict[str, Tensor]]:
    tensors = as_torch(task.tensors)
    match task.model:
        case "mlp":
            return with_weights(Mlp(tensors), tensors).eval(), {"x": tensors["x"]}
        case "pointwise":
            return Pointwise().eval(), tensors
        case _:
            inputs = {name: tensors[name] for name in ("ids", "mask")}
            return load_encoder(task.settings["folder"], attention), inputs


def _prepared(model: nn.Module, inputs: dict[str, Tensor]) -> Prepared:
    torch.set_grad_enabled(False)
    arguments = tuple(inputs.values())
    return Prepared(model(*arguments).numpy(), lambda: model(*arguments))


def eager(task: Task) -> Prepared:
    return _prepared(*model_and_inputs(task))


def inductor(task: Task) -> Prepared:
    model, inputs = model_and_inputs(task)
    # Otherwise each call would first test the guards of the rows before it.
    torch.compiler.reset()
    options = {"freezing": True, "cpp_wrapper": True}
    return _prepared(torch.compile(model, dynamic=False, fullgraph=True, options=options), inputs)
