"""The rows in transformers, with its own caches, and in torch.optim."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from comparison.programs.archives import load
from comparison.suite import Prepared, Task
from comparison.torch_models import as_torch

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def _decoding(task: Task) -> Prepared:
    model, tensors = load(task.model, task.settings["folder"]), as_torch(task.tensors)
    with torch.inference_mode():
        fixed = (
            {"encoder_outputs": model.get_encoder()(tensors["source"])}
            if "source" in tensors
            else {}
        )
    name, cache = "decoder_input_ids" if fixed else "input_ids", None

    def feed(ids: Tensor) -> Tensor:
        nonlocal cache
        with torch.inference_mode():
            output = model(
                **fixed, **{name: ids.view(1, -1)}, past_key_values=cache, use_cache=True
            )
        cache = output.past_key_values
        token: Tensor = output.logits[0, -1].argmax()
        return token

    tokens = [feed(tensors["prompt"])]
    while len(tokens) < int(task.settings["tokens"]):
        tokens.append(feed(tokens[-1]))

    def step() -> None:
        feed(tokens[-1])
        assert cache is not None
        cache.crop(-1)

    return Prepared(np.array([int(token) for token in tokens]), step)


def _training(task: Task, optimise: Callable[[Loss], Loss]) -> Prepared:
    model, tensors = load(task.model, task.settings["folder"]), as_torch(task.tensors)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name.startswith(task.settings["prefix"]))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, lr=float(task.settings["learning_rate"]), fused=True)
    loss_of = optimise(
        lambda ids, mask, labels: functional.cross_entropy(model(ids, mask).logits, labels)
    )
    batches = itertools.cycle(
        zip(tensors["input_ids"], tensors["attention_mask"], tensors["labels"], strict=True)
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of(*next(batches))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
        optimiser.step()
        return loss.detach()

    return Prepared(torch.stack([step() for _ in tensors["labels"]]).numpy(), step)


def eager(task: Task) -> Prepared:
    return _training(task, lambda loss: loss) if task.model == "minilm" else _decoding(task)


def compiled(task: Task) -> Prepared:
    torch.compiler.reset()
    return _training(task, torch.compile(dynamic=False, fullgraph=True))
