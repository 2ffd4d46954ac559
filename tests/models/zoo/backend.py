"""Runs a model through torch.compile(backend="isotrace"), and measures how far it is from eager."""

import logging
import re
from collections.abc import Callable

import torch
from torch.utils import _pytree

from zoo.compare import Mismatch, error_of
from zoo.model import Inputs, Model

# Theirs are compared too. They cover attention, convolution, norms, pooling and lookups.
DIFFERENTIATED = (
    "albert", "bart", "convnextv2", "deberta-v2", "densenet", "llama", "mobilenetv3", "t5",
    "transformer", "unet", "vocoder", "wav2vec2",
)  # fmt: skip
PRODUCT = re.compile(r"mm|matmul|linear\b|conv(?!ert)|attention|mv\b|dot\b|rnn|lstm|gru")

# Otherwise Dynamo refuses recurrent layers.
torch._dynamo.config.allow_rnn = True


class _Fallbacks(logging.Handler):
    """Collects the ops that the back end leaves to PyTorch."""

    def __init__(self) -> None:
        super().__init__()
        self.ops: set[str] = set()
        self.graphs = 0

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "in_pytorch"):
            self.graphs += 1
            self.ops.update(record.in_pytorch)


def _two_batch_sizes(model: Model) -> list[Inputs]:
    # A module that came from an export takes no other sizes.
    if isinstance(model.module, torch.fx.GraphModule):
        return model.inputs
    if len({len(next(iter(inputs.values()))) for inputs in model.inputs}) > 1:
        return model.inputs
    first, second = model.inputs[:2]
    return [first, {name: torch.cat([second[name], first[name]]) for name in first}]


def _results(model: Model, call: Callable[..., object], inputs: Inputs) -> list[torch.Tensor]:
    return [x for x in _pytree.tree_leaves(call(**inputs, **model.options)) if torch.is_tensor(x)]


def _gradient(model: Model, call: Callable[..., object], inputs: Inputs) -> list[torch.Tensor]:
    """As one vector. Some parts are zero but for rounding, and so have no scale of their own."""
    results = [x for x in _results(model, call, inputs) if x.requires_grad]
    torch.manual_seed(1)
    cotangents = [torch.randn(x.shape) for x in results]
    parameters = list(model.module.parameters())
    parts = torch.autograd.grad(
        results, parameters, cotangents, allow_unused=True, materialize_grads=True
    )
    return [torch.cat([part.flatten() for part in parts])]


def is_one_graph(model: Model) -> bool:
    """Whether Dynamo can trace it whole, with no back end at all."""
    torch.compiler.reset()
    try:
        with torch.no_grad():
            _results(
                model, torch.compile(model.module, backend="eager", fullgraph=True), model.inputs[0]
            )
    except torch._dynamo.exc.TorchDynamoException:
        return False
    return True


def backend_errors(name: str, model: Model, fullgraph: bool) -> dict[str, float]:
    """The worst in the outputs, and for some models the gradients, at two batch sizes or more."""
    torch.compiler.reset()
    fallbacks, log = _Fallbacks(), logging.getLogger("isotrace")
    log.setLevel(logging.INFO)
    log.handlers = [fallbacks]
    compiled = torch.compile(model.module, backend="isotrace", fullgraph=fullgraph)

    def worst(measure: Callable[..., list[torch.Tensor]]) -> float:
        return max(
            error_of(f"result {i}", ours, theirs)
            for inputs in _two_batch_sizes(model)
            for i, (ours, theirs) in enumerate(
                zip(
                    measure(model, compiled, inputs),
                    measure(model, model.module, inputs),
                    strict=True,
                )
            )
        )

    with torch.no_grad():
        errors = {"outputs": worst(_results)}
    if name in DIFFERENTIATED:
        errors["gradients"] = worst(_gradient)
    if fallbacks.graphs == 0:
        raise Mismatch("no graph reached the back end")
    if products := sorted(filter(PRODUCT.search, fallbacks.ops)):
        raise Mismatch(f"PyTorch ran {', '.join(products)}")
    return errors
