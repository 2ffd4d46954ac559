"""Models that several suites use, in PyTorch."""

import functools
from collections.abc import Callable, Mapping, Sequence

import ml_dtypes
import numpy as np
import torch
from torch import Tensor, nn

from comparison.suite import Array, Arrays


def _tensor(array: Array) -> Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.tensor(array)


def as_torch(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    """Copies, since PyTorch's kernels are faster on its own aligned memory."""
    return {name: _tensor(array) for name, array in arrays.items()}


def as_numpy(tensor: Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        return as_numpy(tensor.view(torch.int16)).view(ml_dtypes.bfloat16)
    array: Array = tensor.contiguous().numpy()
    return array


def named(inputs: Sequence[Tensor]) -> Arrays:
    """As the parameters of a Call."""
    return dict(zip("xyz", map(as_numpy, inputs), strict=False))


class Call(nn.Module):
    """A function of up to three tensors, and the module whose weights it uses."""

    def __init__(self, function: Callable[..., object], module: nn.Module | None = None) -> None:
        super().__init__()
        self.function, self.module = function, module

    def forward(self, x: Tensor, y: Tensor | None = None, z: Tensor | None = None) -> object:
        return self.function(*(given for given in (x, y, z) if given is not None))


def with_weights(module: nn.Module, tensors: Mapping[str, Tensor]) -> nn.Module:
    module.load_state_dict({name: tensors[name] for name in module.state_dict()})
    return module


def linear_like(tensors: Mapping[str, Tensor], name: str) -> nn.Module:
    outputs, inputs = tensors[f"{name}.weight"].shape
    return nn.Linear(inputs, outputs)


def repeated(tensors: Mapping[str, Tensor], stem: str) -> list[str]:
    """The modules `stem.0`, `stem.1` and so on that have tensors."""
    numbers = {name.split(".")[1] for name in tensors if name.startswith(f"{stem}.")}
    return [f"{stem}.{i}" for i in range(len(numbers))]


class Mlp(nn.Module):
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(linear_like(tensors, n) for n in repeated(tensors, "layers"))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = torch.relu(layer(x))
        return last(x)


class Encoder(nn.Module):
    """The hidden states of a BERT from transformers."""

    def __init__(self, folder: str, attention: str) -> None:
        super().__init__()
        # Importing it takes seconds, which other rows need not wait for.
        from transformers import BertModel

        self.bert = BertModel.from_pretrained(
            folder, add_pooling_layer=False, attn_implementation=attention, dtype=torch.float32
        )

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.bert(input_ids=ids, attention_mask=mask).last_hidden_state


@functools.cache
def load_encoder(folder: str, attention: str = "sdpa") -> nn.Module:
    return Encoder(folder, attention).eval().requires_grad_(False)
