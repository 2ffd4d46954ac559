"""The results that transformers gives in f32, which the other engines are checked against."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from comparison.generation.checkpoints import cached
from comparison.suite import Array, Prepared, Task


@functools.lru_cache(1)
def _load(folder: str) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model.eval().requires_grad_(False)


def _compute(path: Path, folder: str, job: str, ids: list[list[int]], count: int) -> None:
    import torch

    model, tokens = _load(folder), torch.tensor(ids)
    output = model(tokens, labels=tokens)
    if job == "greedy":
        chosen = [output.logits[:, -1:].argmax(-1)]
        while len(chosen) < count:
            output = model(chosen[-1], past_key_values=output.past_key_values)
            chosen.append(output.logits.argmax(-1))
        result = torch.cat(chosen).flatten()
    elif job == "perplexity":
        result = output.loss.exp().reshape(1)
    else:
        result = output.logits[0, -1] - output.logits[0, -1].mean()
    np.save(path, result.numpy())


def expected(folder: str, job: str, ids: Array, count: int = 0) -> Array:
    """`count` "greedy" tokens after `ids`, their "perplexity", or the centred "logits"."""
    result: Array = np.load(
        cached(_compute, "result.npy", folder, job, np.atleast_2d(ids).tolist(), count)
    )
    return result


def prepare(task: Task) -> Prepared:
    """No row times it."""
    ids = np.concatenate([task.tensors["context"], task.tensors["ids"]])
    return Prepared(expected(task.settings["folder"], "logits", ids), lambda: None)
