"""The generation rows in llama.cpp, through its C interface."""

import ctypes
from pathlib import Path

import gguf
import llama_cpp as api
import numpy as np

from comparison.generation.checkpoints import CAPACITY, Checkpoint, Floats, cached
from comparison.generation.engine import prepare_row
from comparison.suite import Array, Prepared, Task


def _interleave(weight: Floats, head_width: int) -> Floats:
    """llama.cpp rotates neighbouring elements, and transformers those half a head apart."""
    halves = weight.reshape(-1, 2, head_width // 2, weight.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weight.shape)


def _convert(path: Path, folder: str) -> None:
    model = Checkpoint(folder)
    architecture = gguf.MODEL_ARCH.GPT2 if model.is_gpt2 else gguf.MODEL_ARCH.LLAMA
    file = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    file.add_tokenizer_model("none")
    file.add_vocab_size(model.config["vocab_size"])
    file.add_context_length(CAPACITY)
    file.add_block_count(model.layers)
    file.add_embedding_length(model.width)
    file.add_feed_forward_length(model.config.get("intermediate_size", 4 * model.width))
    file.add_head_count(model.heads)
    file.add_head_count_kv(model.key_heads)
    if model.is_gpt2:
        file.add_layer_norm_eps(model.epsilon)
    else:
        file.add_layer_norm_rms_eps(model.epsilon)
        file.add_rope_freq_base(model.config["rope_theta"])

    names = gguf.get_tensor_name_map(architecture, model.layers)
    for name, weight in model.weights.items():
        if "q_proj" in name or "k_proj" in name:
            weight = _interleave(weight, model.head_width)
        known = names.get_name(name if model.is_gpt2 else f"model.{name}", (".weight", ".bias"))
        file.add_tensor(known, weight)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def _quantize(path: Path, source: Path, kind: str) -> None:
    """As its own tool does, which keeps more bits in some tensors."""
    options = api.llama_model_quantize_default_params()
    options.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if api.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)):
        raise RuntimeError(f"llama.cpp cannot quantise {source}")


class Context:
    """A model and its cache."""

    def __init__(self, path: Path, threads: int, flash_attention: bool) -> None:
        self._model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx = CAPACITY
        options.n_threads = options.n_threads_batch = threads
        # Flash attention computes from f16, and would convert an f32 cache at every step.
        if not flash_attention:
            options.type_k = options.type_v = gguf.GGMLQuantizationType.F32
        options.flash_attn_type = int(flash_attention)
        self._context = api.llama_init_from_model(self._model, options)
        if not self._context:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self._vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self._model))

    def __del__(self) -> None:
        api.llama_free(self._context)
        api.llama_model_free(self._model)

    def feed(self, ids: Array, start: int) -> Floats:
        tokens = ids.astype(np.int32)
        batch = api.llama_batch_get_one(tokens.ctypes.data_as(api.llama_token_p), len(tokens))
        api.llama_memory_seq_rm(api.llama_get_memory(self._context), 0, start, -1)
        if status := api.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        logits = api.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (self._vocabulary,))

    def loss(self, ids: Array) -> float:
        """The mean over the tokens after the first."""
        count = len(ids) - 1
        batch = api.llama_batch_init(count, 0, 1)
        batch.n_tokens = count
        for i in range(count):
            batch.token[i], batch.pos[i], batch.logits[i] = int(ids[i]), i, True
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
        api.llama_memory_seq_rm(api.llama_get_memory(self._context), 0, 0, -1)
        status = api.llama_decode(self._context, batch)
        api.llama_batch_free(batch)
        if status:
            raise RuntimeError(f"llama_decode gave {status}")
        logits = np.ctypeslib.as_array(
            api.llama_get_logits(self._context), (count, self._vocabulary)
        )
        logits = logits - logits.max(1, keepdims=True)
        return float(np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(count), ids[1:]]))


def prepare(task: Task, flash_attention: bool = False, four_bits: str = "Q4_0") -> Prepared:
    api.llama_backend_init()
    path = cached(_convert, "model.gguf", task.settings["folder"])
    if kind := {"int8": "Q8_0", "int4": four_bits}.get(task.settings["precision"]):
        path = cached(_quantize, "model.gguf", path, kind)
    context = Context(path, task.threads, flash_attention)
    if task.settings["job"] == "perplexity":
        losses = [context.loss(ids) for ids in task.tensors["ids"]]
        return Prepared(np.exp(np.mean(losses, keepdims=True)), lambda: None)
    return prepare_row(task, context.feed, {"system": api.llama_print_system_info().decode()})


def prepare_flash(task: Task) -> Prepared:
    return prepare(task, flash_attention=True)


def prepare_k(task: Task) -> Prepared:
    return prepare(task, four_bits="Q4_K_M")


def prepare_k_flash(task: Task) -> Prepared:
    return prepare(task, flash_attention=True, four_bits="Q4_K_M")
