"""The inference rows' models, which every engine starts from."""

import functools
import pkgutil

import torch
from torch import Tensor, nn

from comparison.suite import Task
from comparison.torch_models import Mlp, as_torch, load_encoder, with_weights


class Pointwise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = torch.tanh(0.5 * x + 1) * torch.sigmoid(x)
        y = y * torch.rsqrt((y * y).mean(-1, keepdim=True) + 1e-6)
        return torch.softmax(y + x, -1)


class Decoder(nn.Module):
    """GPT-2 without its head."""

    def __init__(self, folder: str, attention: str) -> None:
        super().__init__()
        from transformers import GPT2Model

        self.body = GPT2Model.from_pretrained(folder, attn_implementation=attention)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.body(input_ids=ids, attention_mask=mask, use_cache=False).last_hidden_state


class Classifier(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Tensor) -> Tensor:
        return self.body(pixel_values=x).logits


def _mobilenet() -> nn.Module:
    """With seeded weights, and the statistics of noise so that no layer's output dies away."""
    from transformers import MobileNetV2Config, MobileNetV2ForImageClassification

    torch.manual_seed(0)
    model = Classifier(MobileNetV2ForImageClassification(MobileNetV2Config(num_labels=1000)))
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.train()(torch.randn(2, 3, 224, 224))
    return model


@functools.lru_cache(1)
def _load(name: str, folder: str, attention: str) -> nn.Module:
    match name:
        case "gpt2":
            return Decoder(folder, attention)
        case "resnet50":
            from transformers import ResNetForImageClassification

            return Classifier(ResNetForImageClassification.from_pretrained(folder))
        case "mobilenetv2":
            return _mobilenet()
        case "pointwise":
            return Pointwise()
        case _:
            return load_encoder(folder, attention)


def model_and_inputs(task: Task, attention: str = "sdpa") -> tuple[nn.Module, dict[str, Tensor]]:
    tensors = as_torch(task.tensors)
    if builder := task.settings.get("builder"):
        model = pkgutil.resolve_name(f"comparison.{builder}")(task, attention)
    elif task.model == "mlp":
        model = with_weights(Mlp(tensors), tensors)
    else:
        model = _load(task.model, task.settings.get("folder", ""), attention)
    names = ("x", "y", "z", "ids", "mask")
    return model.eval().requires_grad_(False), {n: tensors[n] for n in names if n in tensors}
