"""The models of the generation rows, and the files that are made from them."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from comparison import data
from comparison.cache import made_once

MODELS = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
# Of every engine's cache.
CAPACITY = 1024
TEXT = (Path(__file__).parent / "text.txt").read_text()

Floats = NDArray[np.float32]


def cached(make: Callable[..., None], file_name: str, *arguments: object) -> Path:
    """The file that `make(path, *arguments)` writes, anew if its source or the arguments change."""
    key = hashlib.sha256(repr((file_name, arguments)).encode())
    key.update(Path(make.__code__.co_filename).read_bytes())
    return made_once("generation", key.hexdigest()[:16], file_name, lambda p: make(p, *arguments))


def token_ids(model: str, text: str) -> NDArray[np.int64]:
    from comparison.tokens import load_tokenizer

    return np.array(load_tokenizer(MODELS[model]).encode(text).ids, np.int64)


def _widen(path: Path, source: Path) -> None:
    from safetensors import torch as files

    weights = files.load_file(source / "model.safetensors")
    files.save_file({n: weight.float() for n, weight in weights.items()}, path, {"format": "pt"})
    shutil.copy(source / "config.json", path.parent)


def folder_of(model: str, precision: str) -> str:
    """We keep 16-bit weights narrow, so f32 and the integers start from a widened copy of them."""
    folder = Path(data.pretrained(MODELS[model])["folder"])
    stored = json.loads((folder / "config.json").read_text()).get("torch_dtype", "float32")
    if precision not in ("f32", "int8", "int4") or stored == "float32":
        return str(folder)
    return str(cached(_widen, "model.safetensors", folder).parent)


class Checkpoint:
    """A tied f32 model, with every matrix as [out, in]."""

    def __init__(self, folder: str) -> None:
        self.config: dict[str, Any] = json.loads((Path(folder) / "config.json").read_text())
        self.is_gpt2 = self.config["model_type"] == "gpt2"

        def size(gpt2: str, llama: str) -> int:
            return int(self.config[gpt2 if self.is_gpt2 else llama])

        self.layers = size("n_layer", "num_hidden_layers")
        self.heads = size("n_head", "num_attention_heads")
        self.key_heads = size("n_head", "num_key_value_heads")
        self.width = size("n_embd", "hidden_size")
        self.head_width = self.width // self.heads
        self.epsilon: float = self.config["layer_norm_epsilon" if self.is_gpt2 else "rms_norm_eps"]
        self.weights: dict[str, Floats] = {
            name.removeprefix("model."): np.ascontiguousarray(weight.T if ".c_" in name else weight)
            for name, weight in load_file(Path(folder) / "model.safetensors").items()
            # GPT-2 stores its causal mask.
            if weight.ndim in (1, 2) and not name.endswith("masked_bias")
        }
