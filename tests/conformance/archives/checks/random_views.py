"""Seeded random programs of views, copies and in-place ops."""

import random
from collections.abc import Callable

import torch
from torch import Tensor

from .harness import Case, values

STEPS = 24
Step = Callable[[Tensor], Tensor]


def _derive(rng: random.Random, x: Tensor) -> Step:
    """A view or a copy, which may turn out to be invalid for `x`."""
    rank = max(x.dim(), 1)
    dim, other = rng.randrange(-rank, rank), rng.randrange(rank)
    order = rng.sample(range(x.dim()), x.dim())
    small, index = rng.randint(1, 3), rng.randint(-2, 1)
    choices: list[Step] = [
        lambda t: t.permute(order),
        lambda t: t.transpose(dim, other),
        lambda t: t.movedim(dim, other),
        lambda t: t.select(dim, index),
        lambda t: t.narrow(dim, index, small),
        lambda t: t[..., index::small],
        lambda t: t.split(small, dim)[index],
        lambda t: t.chunk(small, dim)[index],
        lambda t: t.tensor_split(small, dim)[index],
        lambda t: t.unbind(dim)[index],
        lambda t: t.diagonal(index, dim, other),
        lambda t: t.unfold(dim, 2, small),
        lambda t: t.unsqueeze(dim),
        lambda t: t.squeeze(),
        lambda t: t.expand(2, *t.shape),
        lambda t: t.view(small, -1),
        lambda t: t.reshape(-1, small),
        lambda t: t.flatten(other),
        lambda t: t.unflatten(dim, (2, -1)),
        lambda t: t.contiguous(),
        lambda t: t.clone(),
        lambda t: t.detach(),
        lambda t: t.float(),
    ]
    return rng.choice(choices)


def _change(rng: random.Random) -> Step:
    """An in-place op, whose operands never overlap its target."""
    number = rng.randint(1, 9)
    choices: list[Step] = [
        lambda t: t.add_(number),
        lambda t: t.neg_(),
        lambda t: t.fill_(number),
        lambda t: t.copy_(torch.arange(t.numel()).view(t.shape)),
        lambda t: t.masked_fill_(t > 0, -number),
        lambda t: t.sub_(t.amax()),
    ]
    return rng.choice(choices)


def _repeats_elements(x: Tensor) -> bool:
    places = torch.arange(x.untyped_storage().nbytes()).as_strided(x.shape, x.stride())
    return bool(places.unique().numel() < x.numel())


def case(seed: int) -> Case:
    """A program that returns every tensor that it made, and may change its input."""
    rng = random.Random(seed)
    example = values(4, 6, 2) if seed % 2 else values(6, 4).T
    tensors = [example.clone()]
    steps: list[tuple[int, Step]] = []
    while len(steps) < STEPS:
        source = max(rng.randrange(len(tensors)), rng.randrange(len(tensors)))
        x = tensors[source]
        writes = rng.random() < 0.35 and not _repeats_elements(x)
        step = _change(rng) if writes else _derive(rng, x)
        try:
            result = step(x)
        except (RuntimeError, IndexError):
            continue
        if result.numel() > 0:
            tensors.append(result)
            steps.append((source, step))

    def program(x: Tensor) -> list[Tensor]:
        made = [x]
        for source, step in steps:
            made.append(step(made[source]))
        return made

    return Case(f"random_{seed}", program, (example,))
