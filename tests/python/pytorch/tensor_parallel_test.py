"""A transformer block, exported in a part for each rank, and run under mpirun."""

import copy
import os
import subprocess
import sys

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
from torch import nn
from torch.testing._internal.distributed.fake_pg import FakeStore

WIDTH, HEAD, RANKS = 64, 16, 2
BY_COLUMNS, BY_ROWS = ("query", "key", "value", "up"), ("out", "down")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        normed = self.first_norm(x)
        heads = (
            layer(normed).unflatten(-1, (-1, HEAD)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(nn.functional.gelu(self.up(self.second_norm(x))))


class SummedLinear(nn.Module):
    def __init__(self, weight, bias):
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), bias

    def forward(self, x):
        return collectives.all_reduce(x @ self.weight.T, "sum", dist.group.WORLD) + self.bias


def cut(block, rank):
    for layer in (getattr(block, name) for name in BY_COLUMNS):
        layer.weight, layer.bias = (
            nn.Parameter(whole.chunk(RANKS)[rank].clone()) for whole in (layer.weight, layer.bias)
        )
    for name in BY_ROWS:
        layer = getattr(block, name)
        setattr(block, name, SummedLinear(layer.weight.chunk(RANKS, 1)[rank].clone(), layer.bias))
    return block


def test_the_parts_agree_with_the_whole(tmp_path):
    torch.manual_seed(0)
    whole, x = Block().eval(), torch.randn(2, 12, WIDTH)
    for rank in range(RANKS):
        dist.init_process_group("fake", rank=rank, world_size=RANKS, store=FakeStore())
        try:
            program = torch.export.export(cut(copy.deepcopy(whole), rank), (torch.zeros_like(x),))
            torch.export.save(program, tmp_path / f"{rank}.pt2")
        finally:
            dist.destroy_process_group()
    np.save(tmp_path / "x.npy", x.numpy())
    command = [sys.executable, "-m", "isotrace", "run", "{rank}.pt2", "--input", "x=x.npy"]
    subprocess.run(
        [os.environ["MPIRUN"], "-n", str(RANKS), *command, "--output", "{rank}.npy"],
        cwd=tmp_path,
        check=True,
        timeout=120,
    )
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in range(RANKS))
    assert first.tobytes() == second.tobytes()
    np.testing.assert_allclose(first, whole(x).detach().numpy(), atol=1e-5)
