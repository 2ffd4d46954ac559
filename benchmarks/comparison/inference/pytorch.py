"""The inference rows in PyTorch, eager and under torch.compile."""

import torch
from torch import Tensor, nn

from comparison.inference.models import model_and_inputs
from comparison.suite import Prepared, Task


def tuned(task: Task) -> tuple[nn.Module, tuple[Tensor, ...]]:
    torch.set_grad_enabled(False)
    model, inputs = model_and_inputs(task)
    arguments = tuple(inputs.values())
    if arguments[0].dim() == 4:
        # Its convolutions are faster so, even though the call has to convert the image.
        model = model.to(memory_format=torch.channels_last)
    return model, arguments


def _prepared(task: Task, model: nn.Module, arguments: tuple[Tensor, ...]) -> Prepared:
    result = model(*arguments).numpy()
    if lengths := task.lengths():

        def call() -> object:
            length = next(lengths)
            return model(*(argument[:, :length].clone() for argument in arguments))

        return Prepared(result, call)
    return Prepared(result, lambda: model(*arguments))


def eager(task: Task) -> Prepared:
    return _prepared(task, *tuned(task))


def inductor(task: Task) -> Prepared:
    model, arguments = tuned(task)
    # Otherwise each call would first test the guards of the rows before it.
    torch.compiler.reset()
    options = {"freezing": True, "cpp_wrapper": True}
    dynamic = task.lengths() is not None
    compiled = torch.compile(model, dynamic=dynamic, fullgraph=True, options=options)
    return _prepared(task, compiled, arguments)
