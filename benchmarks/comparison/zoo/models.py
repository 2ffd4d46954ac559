"""The zoo: how each model is built, and its inputs. All weights are seeded."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from comparison.torch_models import Call
from comparison.zoo import images, structured


@dataclass(frozen=True)
class Model:
    # Takes the spelling of attention that suits the engine.
    build: Callable[[str], nn.Module]
    inputs: Callable[[], tuple[Tensor, ...]]
    # Its kind, for ONNX Runtime's transformer optimiser.
    transformer: str = ""


def _library(
    name: str, output: str = "last_hidden_state", part: str = "", **settings: object
) -> Callable[[str], nn.Module]:
    """A class of transformers, or a part of one."""

    def build(attention: str) -> nn.Module:
        import transformers

        kind = getattr(transformers, name)
        chosen = {"": attention if kind._supports_sdpa else "eager", "backbone_config": "eager"}
        module = kind(kind.config_class(**settings, attn_implementation=chosen))
        module.config.use_cache = False
        module = module.get_submodule(part)
        return Call(lambda x: getattr(module(x), output) if output else module(x), module)

    return build


def _own(make: Callable[[], nn.Module]) -> Callable[[str], nn.Module]:
    def build(_: str) -> nn.Module:
        module = make()
        return Call(module.__call__, module)

    return build


def _normal(*shape: int) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: (torch.randn(shape),)


def _ids(*shape: int, below: int = 1000) -> Callable[[], tuple[Tensor, ...]]:
    return lambda: (torch.randint(5, below, shape),)


def _graph() -> tuple[Tensor, ...]:
    return torch.randn(10_000, 128), torch.randint(10_000, (2, 100_000))


def _sized(width: int, layers: int, **others: object) -> dict[str, object]:
    return others | {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": width // 64,
        "num_hidden_layers": layers,
    }


def _encoder(name: str, width: int, layers: int, **others: object) -> Callable[[str], nn.Module]:
    return _library(name, "last_hidden_state", "", **_sized(width, layers, **others))


IMAGE = _normal(1, 3, 224, 224)
SPEECH = {"conv_dim": (128,) * 7}
RESNET18 = {
    "model_type": "resnet",
    "layer_type": "basic",
    "depths": [2, 2, 2, 2],
    "hidden_sizes": [64, 128, 256, 512],
    "out_indices": [4],
}

MODELS = {
    "vision.vit": Model(_encoder("ViTModel", 384, 6), IMAGE, "vit"),
    "vision.swin": Model(_library("SwinModel", depths=[2, 2, 2, 2]), IMAGE, "swin"),
    "vision.convnext": Model(_library("ConvNextModel", "pooler_output", depths=[2] * 4), IMAGE),
    "vision.efficientnet": Model(
        _library(
            "EfficientNetModel", width_coefficient=1.0, depth_coefficient=1.0, hidden_dim=1280
        ),
        IMAGE,
    ),
    "vision.regnet": Model(
        _library(
            "RegNetModel", hidden_sizes=[48, 104, 208, 440], depths=[1, 3, 6, 6], groups_width=8
        ),
        IMAGE,
    ),
    "vision.mobilevit": Model(_library("MobileViTModel"), _normal(1, 3, 256, 256)),
    "vision.densenet": Model(_own(images.densenet), IMAGE),
    "vision.shufflenet": Model(_own(images.shufflenet), IMAGE),
    "speech.whisper": Model(_library("WhisperModel", part="encoder"), _normal(1, 80, 3000), "bart"),
    "speech.wav2vec2": Model(
        _encoder("Wav2Vec2Model", 384, 4, **SPEECH), _normal(1, 64_000), "bart"
    ),
    "speech.conformer": Model(
        _encoder("Wav2Vec2ConformerModel", 256, 3, **SPEECH), _normal(1, 64_000)
    ),
    "detection.yolo": Model(_own(images.Yolo), _normal(1, 3, 384, 384)),
    "detection.detr": Model(
        _library(
            "DetrForObjectDetection",
            "pred_boxes",
            backbone_config=RESNET18,
            encoder_layers=2,
            decoder_layers=2,
        ),
        _normal(1, 3, 320, 320),
    ),
    "segmentation.unet": Model(_own(images.UNet), _normal(1, 3, 256, 256)),
    "segmentation.deeplab": Model(_own(images.DeepLab), _normal(1, 3, 384, 384)),
    "segmentation.segformer": Model(
        _library("SegformerForSemanticSegmentation", "logits"), _normal(1, 3, 256, 256)
    ),
    "diffusion.unet": Model(
        _own(images.Denoiser), lambda: (torch.randn(1, 4, 48, 48), torch.tensor([500.0]))
    ),
    "synthesis.stylizer": Model(_own(images.stylizer), _normal(1, 3, 160, 160)),
    "synthesis.generator": Model(_own(images.generator), _normal(8, 100, 1, 1)),
    "audio.hifigan": Model(
        _library("SpeechT5HifiGan", "", upsample_initial_channel=128, initializer_range=0.05),
        _normal(1, 64, 80),
    ),
    "audio.wavenet": Model(_own(structured.WaveNet), _normal(1, 1, 16_000)),
    "recurrent.lstm": Model(_own(lambda: structured.Recurrent(nn.LSTM(256, 256, 2))), _ids(100, 1)),
    "recurrent.gru": Model(
        _own(lambda: structured.Recurrent(nn.GRU(128, 128, bidirectional=True))), _ids(64, 16)
    ),
    "text.t5": Model(_library("T5EncoderModel", vocab_size=1000), _ids(1, 128), "t5"),
    "text.deberta": Model(
        _encoder(
            "DebertaV2Model",
            384,
            4,
            vocab_size=1000,
            relative_attention=True,
            position_buckets=256,
            pos_att_type=["p2c", "c2p"],
        ),
        _ids(1, 256),
    ),
    "graph.gcn": Model(_own(structured.Gcn), _graph),
    "graph.gat": Model(_own(structured.Gat), _graph),
    "graph.edgeconv": Model(_own(structured.EdgeConv), _normal(1024, 3)),
    "recommender.dlrm": Model(
        _own(structured.Dlrm), lambda: (torch.randn(256, 13), torch.randint(20_000, (256, 12, 10)))
    ),
    "recommender.deepfm": Model(_own(structured.DeepFm), _ids(512, 39, below=200_000)),
    "tabular.transformer": Model(
        _own(structured.FeatureTransformer), lambda: (torch.randn(128, 12), *_ids(128, 8)())
    ),
}
