"""Models that several suites use, in PyTorch."""

import functools
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from comparison.suite import Array


def as_torch(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    """Copies, since PyTorch's kernels are faster on its own aligned memory."""
    return {name: torch.tensor(array) for name, array in arrays.items()}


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
