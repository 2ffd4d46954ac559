"""Models of graphs, tables, point sets and sequences."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def mlp(*widths: int) -> nn.Module:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*[m for a, b in pairs for m in (nn.Linear(a, b), nn.ReLU())][:-1])


def aggregate(messages: Tensor, targets: Tensor, nodes: int) -> Tensor:
    """The sum of each node's messages, as graph libraries spell it."""
    index = targets.view(-1, *[1] * (messages.dim() - 1)).expand_as(messages)
    return messages.new_zeros(nodes, *messages.shape[1:]).scatter_add(0, index, messages)


class Gcn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in ((128, 64), (64, 64), (64, 40)))

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        sources, targets, nodes = edges[0], edges[1], x.shape[0]
        scale = (aggregate(torch.ones_like(targets).float(), targets, nodes) + 1).rsqrt()
        weights = (scale[sources] * scale[targets])[:, None]
        for layer in self.layers:
            x = aggregate(layer(x.relu()).index_select(0, sources) * weights, targets, nodes)
        return x.log_softmax(1)


class Gat(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, 64) for width in (128, 64))
        self.probes = nn.Parameter(torch.randn(2, 2, 4, 16) / 4)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        sources, targets, nodes = edges[0], edges[1], x.shape[0]
        for i, layer in enumerate(self.layers):
            heads = layer(x).view(-1, 4, 16)
            sent, received = ((heads * self.probes[i, j]).sum(-1) for j in range(2))
            scores = F.leaky_relu(sent[sources] + received[targets], 0.2).exp()
            shares = scores / aggregate(scores, targets, nodes)[targets]
            x = F.elu(aggregate(heads[sources] * shares[..., None], targets, nodes).flatten(1))
        return x


class Dlrm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(20_000, 32) for _ in range(12))
        self.bottom, self.top = mlp(13, 256, 32), mlp(32 + 78, 256, 64, 1)
        self.register_buffer("pairs", torch.tril_indices(13, 13, -1))

    def forward(self, dense: Tensor, ids: Tensor) -> Tensor:
        x = self.bottom(dense)
        bags = [table(ids[:, i]).mean(1) for i, table in enumerate(self.tables)]
        features = torch.stack([x, *bags], 1)
        rows, columns = self.get_buffer("pairs").unbind()
        return self.top(
            torch.cat([x, (features @ features.transpose(-1, -2))[:, rows, columns]], 1)
        ).sigmoid()


class DeepFm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.factors, self.weights = nn.Embedding(200_000, 16), nn.Embedding(200_000, 1)
        self.deep = mlp(39 * 16, 128, 64, 1)

    def forward(self, ids: Tensor) -> Tensor:
        factors = self.factors(ids) / 8
        pairs = (factors.sum(1).square() - factors.square().sum(1)).sum(1, keepdim=True) / 2
        return (self.weights(ids).mean(1) + pairs + self.deep(factors.flatten(1))).sigmoid()


class FeatureTransformer(nn.Module):
    """Each column of a table is a token."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.randn(12, 64))
        self.categories = nn.Embedding(1000, 64)
        self.norms = nn.ModuleList(nn.LayerNorm(64) for _ in range(4))
        self.qkv, self.out, self.up, self.down = (
            nn.ModuleList(nn.Linear(a, b) for _ in range(2))
            for a, b in ((64, 192), (64, 64), (64, 256), (128, 64))
        )

    def forward(self, numbers: Tensor, ids: Tensor) -> Tensor:
        x = torch.cat([numbers[..., None] * self.scale, self.categories(ids)], 1)
        for i in range(2):
            qkv = self.qkv[i](self.norms[2 * i](x)).chunk(3, -1)
            q, k, v = (part.unflatten(-1, (8, -1)).transpose(1, 2) for part in qkv)
            x = x + self.out[i](F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
            value, gate = self.up[i](self.norms[2 * i + 1](x)).chunk(2, -1)
            x = x + self.down[i](value * gate.relu())
        return x[:, 0]


class EdgeConv(nn.Module):
    """Classifies a point set by each point's nearest neighbours in feature space."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(2 * a, b) for a, b in ((3, 64), (64, 64)))
        self.lift, self.head = nn.Linear(64, 512), mlp(512, 256, 40)

    def forward(self, x: Tensor) -> Tensor:
        nearest = (2 * x @ x.T - x.square().sum(1)).topk(16).indices
        for layer in self.layers:
            centres = x[:, None].expand(-1, 16, -1)
            x = layer(torch.cat([x[nearest] - centres, centres], 2)).relu().amax(1)
        return self.head(self.lift(x).amax(0, keepdim=True))


class Recurrent(nn.Module):
    def __init__(self, layers: nn.RNNBase) -> None:
        super().__init__()
        self.tokens, self.layers = nn.Embedding(10_000, layers.input_size), layers
        self.head = nn.Linear(layers.hidden_size * (1 + layers.bidirectional), 32)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.layers(self.tokens(ids))[0])


class WaveNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1, 32, 1), nn.Conv1d(32, 1, 1)
        self.gates = nn.ModuleList(nn.Conv1d(32, 64, 2, dilation=2**i) for i in range(8))
        self.mixes = nn.ModuleList(nn.Conv1d(32, 32, 1) for _ in range(8))

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for i, (gate, mix) in enumerate(zip(self.gates, self.mixes, strict=True)):
            signal, opening = gate(F.pad(x, (2**i, 0))).chunk(2, 1)
            x = x + mix(signal.tanh() * opening.sigmoid())
        return self.last(x.relu())
