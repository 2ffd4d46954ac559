"""The training rows in PyTorch, eager and under torch.compile."""

import itertools
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from comparison.suite import Prepared, Task
from comparison.torch_models import Mlp, as_torch, linear_like, repeated, with_weights

Loss = Callable[[Tensor, Tensor], Tensor]


class Cnn(nn.Module):
    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.conv1, self.conv2 = (
            nn.Conv2d(shape[1], shape[0], shape[2:], padding=1)
            for shape in (tensors["conv1.weight"].shape, tensors["conv2.weight"].shape)
        )
        self.head = linear_like(tensors, "head")

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(torch.relu(self.conv1(x)), 2)
        x = functional.avg_pool2d(torch.relu(self.conv2(x)), 2)
        return self.head(x.flatten(1))


class Block(nn.Module):
    def __init__(self, tensors: Mapping[str, Tensor], name: str, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.projection, self.up, self.down = (
            linear_like(tensors, f"{name}.{part}") for part in ("qkv", "projection", "up", "down")
        )
        self.attention_norm = nn.LayerNorm(self.qkv.in_features)
        self.mlp_norm = nn.LayerNorm(self.qkv.in_features)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in qkv)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.projection(attended.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.mlp_norm(x))))


class Transformer(nn.Module):
    """The model of examples/models/transformer.h."""

    def __init__(self, tensors: Mapping[str, Tensor], heads: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(*tensors["tokens.weight"].shape)
        self.positions = nn.Embedding(*tensors["positions.weight"].shape)
        self.blocks = nn.ModuleList(
            Block(tensors, name, heads) for name in repeated(tensors, "blocks")
        )
        self.norm = nn.LayerNorm(self.tokens.embedding_dim)
        self.head = linear_like(tensors, "head")

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.positions.weight[: tokens.shape[1]]
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))


class _WithWeights(nn.Module):
    """DistributedDataParallel needs a module."""

    def __init__(self, loss: Loss, model: nn.Module) -> None:
        super().__init__()
        self.forward, self.model = loss, model


def _prepare(task: Task, optimise: Callable[[Loss], Loss]) -> Prepared:
    tensors = as_torch(task.tensors)
    inputs = list(tensors["inputs"])
    model: nn.Module
    match task.model:
        case "mlp":
            model = Mlp(tensors)
        case "cnn":
            # The faster layout for PyTorch's convolution and pooling. The copy is not timed.
            model = Cnn(tensors).to(memory_format=torch.channels_last)
            inputs = [x.contiguous(memory_format=torch.channels_last) for x in inputs]
        case _:
            model = Transformer(tensors, int(task.settings["heads"]))
    optimiser = torch.optim.AdamW(
        with_weights(model, tensors).parameters(),
        lr=float(task.settings["learning_rate"]),
        weight_decay=float(task.settings["weight_decay"]),
        fused=True,
    )
    rank, ranks = (
        int(task.settings.get(name, otherwise)) for name, otherwise in (("rank", 0), ("ranks", 1))
    )
    loss_of: Loss = optimise(
        lambda x, y: functional.cross_entropy(model(x).flatten(0, -2), y.flatten())
    )
    if ranks > 1:
        store = f"file://{task.settings['store']}"
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=ranks)
        loss_of = nn.parallel.DistributedDataParallel(
            _WithWeights(loss_of, model), gradient_as_bucket_view=True, static_graph=True
        )
    batches = itertools.cycle([*zip(inputs, tensors["targets"], strict=True)][rank::ranks])

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of(*next(batches))
        loss.backward()
        optimiser.step()
        return loss.detach()

    losses = torch.stack([step() for _ in range(int(task.settings["steps"]))])
    if ranks > 1:
        torch.distributed.all_reduce(losses.div_(ranks))
    return Prepared(
        losses.numpy(), step, {"first_loss": losses[0].item(), "last_loss": losses[-1].item()}
    )


def eager(task: Task) -> Prepared:
    return _prepare(task, lambda loss: loss)


def compiled(task: Task) -> Prepared:
    torch.compiler.reset()
    return _prepare(
        task, torch.compile(dynamic=False, fullgraph=True, options={"cpp_wrapper": True})
    )
