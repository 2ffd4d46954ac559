"""Models made of torch.nn's layers, with seeded weights."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.model import DYNAMIC, Model, Recipe, normal, seeded, tokens


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.SiLU()
        )
        self.down = nn.Sequential(
            nn.MaxPool2d(2, ceil_mode=True), nn.Conv2d(8, 16, 4, padding="same"), nn.ELU()
        )
        self.up = nn.ConvTranspose2d(16, 8, 3, stride=2, padding=1, output_padding=1)
        self.last = nn.Conv2d(16, 2, 3, padding=2, dilation=2)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.first(x)
        up = F.interpolate(self.up(self.down(skip)), size=skip.shape[2:], mode="bilinear")
        return self.last(torch.cat([skip, up], 1))


class SegNet(nn.Module):
    """A spatial transformer, and then pooling that is undone by its indices."""

    def __init__(self) -> None:
        super().__init__()
        self.locate = nn.Sequential(nn.AdaptiveMaxPool2d(3), nn.Flatten(), nn.Linear(27, 6))
        self.encode = nn.Conv2d(3, 8, 3, padding=1, padding_mode="circular")
        self.decode = nn.Conv2d(8, 4, 3, padding=1, padding_mode="replicate")

    def forward(self, x: Tensor) -> Tensor:
        theta = torch.eye(2, 3) + 0.1 * self.locate(x).view(-1, 2, 3)
        x = F.grid_sample(x, F.affine_grid(theta, x.shape, False), align_corners=False)
        pooled, indices = F.max_pool2d(self.encode(x), 2, return_indices=True)
        return self.decode(F.max_unpool2d(pooled, indices, 2)).log_softmax(1)


class Recommender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(50, 8, mode=m) for m in ("sum", "mean", "max"))
        self.mix = nn.Bilinear(24, 4, 6)

    def forward(self, ids: Tensor, offsets: Tensor, dense: Tensor) -> tuple[Tensor, Tensor]:
        bags = [bag(ids, offsets) for bag in self.bags]
        return self.mix(torch.cat(bags, 1), dense).sigmoid(), F.cosine_similarity(bags[0], bags[2])


class CellDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.gru, self.rnn = nn.LSTMCell(8, 8), nn.GRUCell(8, 8), nn.RNNCell(8, 8)
        self.attend = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        state, hidden, outputs = None, None, []
        for step in x.unbind(1):
            state = self.lstm(step, state)
            hidden = self.gru(state[0], hidden)
            outputs.append(self.rnn(step, hidden))
        attended, weights = self.attend(torch.stack(outputs, 1), x, x)
        return attended, weights


class SpectralNet(nn.Module):
    """A spectrogram, and a Fourier layer that mixes its lowest frequencies with complex weights."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.zeros(9, 5, 4, dtype=torch.complex64))

    def forward(self, x: Tensor) -> Tensor:
        power = torch.stft(x, 16, 4, window=torch.hann_window(16), return_complex=True).abs() ** 2
        spectrum = torch.fft.rfft(power.log1p())
        mixed = torch.zeros(x.shape[0], 5, spectrum.shape[-1], dtype=spectrum.dtype)
        mixed[..., :4] = torch.einsum("bif,iof->bof", spectrum[..., :4], self.mix)
        return torch.fft.irfft(mixed, power.shape[-1])


def text_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv1d(8, 12, 3, padding="same"), nn.BatchNorm1d(12), nn.Hardswish()),
        *(
            nn.AdaptiveMaxPool1d(1),
            nn.Flatten(),
            nn.RMSNorm(12),
            nn.Linear(12, 5),
            nn.LogSoftmax(1),
        ),
    )


def video_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv3d(3, 8, 3, padding=1), nn.BatchNorm3d(8), nn.Mish(), nn.MaxPool3d((1, 2, 2))),
        *(nn.ConvTranspose3d(8, 8, 2, stride=2, groups=2), nn.AvgPool3d(3, 2, 1, ceil_mode=True)),
        *(nn.Upsample(scale_factor=1.5, mode="trilinear"), nn.AdaptiveAvgPool3d((2, 3, 3))),
    )


def super_resolution() -> nn.Module:
    return nn.Sequential(
        *(nn.ReflectionPad2d(2), nn.Conv2d(3, 16, 5), nn.InstanceNorm2d(16, affine=True)),
        *(nn.PReLU(16), nn.PixelShuffle(2), nn.LocalResponseNorm(3), nn.ChannelShuffle(2)),
        *(nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=1.5, mode="bicubic")),
    )


def vocoder() -> nn.Module:
    normed = nn.utils.parametrizations.weight_norm
    return nn.Sequential(
        *(normed(nn.Conv1d(8, 16, 7, padding=3)), nn.LeakyReLU(0.1), nn.Dropout1d()),
        *(normed(nn.ConvTranspose1d(16, 16, 8, stride=4, padding=2)), nn.GLU(1)),
        *(nn.Conv1d(8, 4, 3, dilation=3), nn.Softplus(), nn.AvgPool1d(4, 2, 2), nn.MaxPool1d(2)),
    )


def layered(make: Callable[[], nn.Module], name: str, *shapes: tuple[int, ...]) -> Model:
    return seeded(make(), normal(name, *shapes))


def recurrent(kind: str, **settings: object) -> Model:
    module = getattr(nn, kind)(8, 16, num_layers=2, batch_first=True, **settings)
    # PyTorch unrolls the loop as it exports, which fixes the length.
    return seeded(module, normal("input", *[(batch, 6, 8) for batch, _ in DYNAMIC]))


def _padding(batch: int, length: int) -> Tensor:
    return tokens(batch, length)["attention_mask"] == 0


def encoder_layer() -> Model:
    module = nn.TransformerEncoderLayer(
        16, 4, 24, activation="gelu", batch_first=True, norm_first=True
    )
    inputs = [
        {"src": torch.randn(*size, 16), "src_key_padding_mask": _padding(*size)} for size in DYNAMIC
    ]
    return seeded(module, inputs)


def transformer() -> Model:
    inputs = [
        {
            "src": torch.randn(batch, length, 16),
            "tgt": torch.randn(batch, 5, 16),
            "tgt_mask": nn.Transformer.generate_square_subsequent_mask(5),
            "src_key_padding_mask": _padding(batch, length),
            "memory_key_padding_mask": _padding(batch, length),
        }
        for batch, length in DYNAMIC
    ]
    return seeded(nn.Transformer(16, 4, 2, 1, 24, batch_first=True), inputs, tgt_is_causal=True)


def recommender() -> Model:
    inputs = [
        {
            "ids": torch.randint(50, (count,)),
            "offsets": torch.tensor(offsets),
            "dense": torch.randn(len(offsets), 4),
        }
        for count, offsets in [(9, [0, 2, 5]), (12, [0, 4, 4, 11]), (3, [0])]
    ]
    return seeded(Recommender(), inputs)


RECIPES: dict[str, Recipe] = {
    "cell_decoder": partial(layered, CellDecoder, "x", (2, 4, 8)),
    "encoder_layer": partial(encoder_layer),
    "gru": partial(recurrent, "GRU", bidirectional=True),
    "lstm": partial(recurrent, "LSTM", bidirectional=True, proj_size=4),
    "rnn": partial(recurrent, "RNN", nonlinearity="relu", bias=False),
    "recommender": partial(recommender),
    "segnet": partial(layered, SegNet, "x", (2, 3, 16, 20)),
    "spectral": partial(layered, SpectralNet, "x", (2, 64)),
    "super_resolution": partial(layered, super_resolution, "input", (2, 3, 12, 14)),
    "text_cnn": partial(layered, text_cnn, "input", (2, 8, 12), (1, 8, 3), (3, 8, 33)),
    "transformer": partial(transformer),
    "unet": partial(layered, UNet, "x", (2, 3, 21, 26), (1, 3, 33, 18), (3, 3, 16, 16)),
    "video_cnn": partial(layered, video_cnn, "input", (2, 3, 4, 12, 12)),
    "vocoder": partial(layered, vocoder, "input", (2, 8, 20), (1, 8, 20)),
}
