"""Convolutional networks, with the blocks and widths of well-known small models."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
    dilation: int = 1,
    activation: type[nn.Module] = nn.ReLU,
) -> nn.Module:
    padding = kernel // 2 * dilation
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


def classifier(width: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


class DenseLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.BatchNorm2d(width), nn.ReLU(), conv(width, 128), nn.Conv2d(128, 32, 3, padding=1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.body(x)], 1)


def densenet() -> nn.Module:
    layers, width = [conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for count in (6, 8, 12):
        layers += [DenseLayer(width + 32 * i) for i in range(count)]
        width = (width + 32 * count) // 2
        layers += [conv(2 * width, width), nn.AvgPool2d(2)]
    return nn.Sequential(*layers, classifier(width))


class ShuffleUnit(nn.Module):
    def __init__(self, inputs: int, half: int, stride: int) -> None:
        super().__init__()
        self.left = None
        if stride > 1:
            spatial = conv(inputs, inputs, 3, stride, inputs, activation=nn.Identity)
            self.left = nn.Sequential(spatial, conv(inputs, half))
        spatial = conv(half, half, 3, stride, half, activation=nn.Identity)
        self.right = nn.Sequential(conv(inputs, half), spatial, conv(half, half))

    def forward(self, x: Tensor) -> Tensor:
        left, right = x.chunk(2, 1) if self.left is None else (self.left(x), x)
        y = torch.cat([left, self.right(right)], 1)
        return y.unflatten(1, (2, -1)).transpose(1, 2).reshape(y.shape)


def shufflenet() -> nn.Module:
    layers, width = [conv(3, 24, 3, 2), nn.MaxPool2d(3, 2, 1)], 24
    for half, count in ((58, 3), (116, 7), (232, 3)):
        layers += [ShuffleUnit(width, half, 2), *(ShuffleUnit(half, half, 1) for _ in range(count))]
        width = 2 * half
    return nn.Sequential(*layers, conv(width, 1024), classifier(1024))


def swish(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return conv(inputs, outputs, kernel, stride, activation=nn.SiLU)


class CrossStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, count: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = swish(inputs, outputs), swish((2 + count) * half, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(swish(half, half, 3), swish(half, half, 3)) for _ in range(count)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """A one-stage detector: pyramid pooling, a feature pyramid, and boxes as distributions."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(swish(3, 16, 3, 2), swish(16, 32, 3, 2), CrossStage(32, 32))
        self.down = nn.ModuleList(
            nn.Sequential(swish(w // 2, w, 3, 2), CrossStage(w, w, 2)) for w in (64, 128, 256)
        )
        self.squeeze, self.mix = swish(256, 128), swish(512, 256)
        self.up = nn.ModuleList(CrossStage(3 * w, w) for w in (128, 64))
        self.heads = nn.ModuleList(
            nn.Sequential(swish(w, 64, 3), swish(64, 64, 3), nn.Conv2d(64, 144, 1))
            for w in (256, 128, 64)
        )

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        pools = [self.squeeze(levels.pop())]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], 5, 1, 2))
        pyramid = [self.mix(torch.cat(pools, 1))]
        for stage in self.up:
            coarse = F.interpolate(pyramid[-1], scale_factor=2)
            pyramid.append(stage(torch.cat([coarse, levels.pop()], 1)))
        raw = torch.cat([h(p).flatten(2) for h, p in zip(self.heads, pyramid, strict=True)], 2)
        bins = raw[:, :64].unflatten(1, (4, 16)).softmax(2)
        return torch.cat([(bins * torch.arange(16.0)[:, None]).sum(2), raw[:, 64:].sigmoid()], 1)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = (16, 32, 64, 128)
        self.down = nn.ModuleList(
            nn.Sequential(conv(a, b, 3), conv(b, b, 3))
            for a, b in zip((3, *widths), widths, strict=False)
        )
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.up = nn.ModuleList(
            nn.Sequential(conv(2 * w, w, 3), conv(w, w, 3)) for w in widths[-2::-1]
        )
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for stage in self.down:
            skips.append(stage(F.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for grow, stage in zip(self.grow, self.up, strict=True):
            x = stage(torch.cat([skips.pop(), grow(x)], 1))
        return self.head(x).softmax(1)


class DeepLab(nn.Module):
    """Separable convolutions, a pyramid of dilated ones, and bilinear upsampling."""

    def __init__(self) -> None:
        super().__init__()
        steps = ((32, 64, 2), (64, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2))
        self.body = nn.Sequential(
            conv(3, 32, 3, 2), *(m for a, b, s in steps for m in (conv(a, a, 3, s, a), conv(a, b)))
        )
        self.rates = nn.ModuleList(conv(256, 128, 3, dilation=rate) for rate in (1, 6, 12))
        self.pooled = nn.Conv2d(256, 128, 1)
        self.head = nn.Sequential(conv(512, 128), nn.Conv2d(128, 21, 1))

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        context = self.pooled(y.mean((2, 3), keepdim=True)).expand(-1, -1, *y.shape[2:])
        scores = self.head(torch.cat([*(rate(y) for rate in self.rates), context], 1))
        return F.interpolate(scores, x.shape[2:], mode="bilinear")


class DenoisingBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, attends: bool = False) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.GroupNorm(32, w), nn.SiLU(), nn.Conv2d(w, outputs, 3, padding=1))
            for w in (inputs, outputs)
        )
        self.time, self.skip = nn.Linear(128, outputs), nn.Conv2d(inputs, outputs, 1)
        self.norm = nn.GroupNorm(32, outputs)
        self.qkv = nn.Linear(outputs, 3 * outputs) if attends else None

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = self.skip(x) + self.second(self.first(x) + self.time(time)[..., None, None])
        if self.qkv is None:
            return x
        qkv = self.qkv(self.norm(x).flatten(2).transpose(-1, -2)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (4, -1)).transpose(1, 2) for part in qkv)
        return x + F.scaled_dot_product_attention(q, k, v).transpose(-1, -2).reshape(x.shape)


class Denoiser(nn.Module):
    """The U-Net of a diffusion model."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv2d(4, 64, 3, padding=1), nn.Conv2d(64, 4, 3, padding=1)
        self.down = nn.ModuleList(
            [DenoisingBlock(64, 64), DenoisingBlock(64, 128, True), DenoisingBlock(128, 256, True)]
        )
        self.up = nn.ModuleList([DenoisingBlock(384, 128, True), DenoisingBlock(192, 64)])

    def forward(self, x: Tensor, step: Tensor) -> Tensor:
        angles = step[:, None] * torch.exp(torch.arange(64.0) / -8)
        time = torch.cat([angles.sin(), angles.cos()], 1)
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(F.avg_pool2d(skips[-1], 2) if skips else self.first(x), time))
        x = skips.pop()
        for block in self.up:
            x = block(torch.cat([F.interpolate(x, scale_factor=2), skips.pop()], 1), time)
        return self.last(x)


def stylizer() -> nn.Module:
    """Reflection padding, instance norms and sub-pixel upsampling."""

    def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        mix = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")
        return nn.Sequential(mix, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    return nn.Sequential(
        *(layer(3, 32, 7), layer(32, 64, 3, 2), layer(64, 64, 3), layer(64, 128, 3)),
        *(nn.PixelShuffle(2), nn.Conv2d(32, 3, 7, padding=3), nn.Tanh()),
    )


def generator() -> nn.Module:
    layers: list[nn.Module] = [nn.ConvTranspose2d(100, 256, 4)]
    for a, b in ((256, 128), (128, 64), (64, 32), (32, 3)):
        layers += [nn.BatchNorm2d(a), nn.ReLU(), nn.ConvTranspose2d(a, b, 4, 2, 1)]
    return nn.Sequential(*layers, nn.Tanh())
