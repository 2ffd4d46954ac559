"""Exports the models, with transformers' own wrappers where it has them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from comparison.generation.checkpoints import cached
from comparison.inference import exported
from comparison.suite import Task

MODELS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "whisper": "openai/whisper-tiny",
    "t5": "google-t5/t5-small",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
CAPACITY = 1024
CLASSES = 4


def load(model: str, folder: str) -> Any:
    """In f32 and with no dropout. A classifier gets a seeded head."""
    import torch
    import transformers

    torch.manual_seed(0)
    kind = {
        "smollm2": transformers.AutoModelForCausalLM,
        "whisper": transformers.WhisperForConditionalGeneration,
        "t5": transformers.T5ForConditionalGeneration,
        "minilm": transformers.AutoModelForSequenceClassification,
    }[model]
    options = {"num_labels": CLASSES} if model == "minilm" else {}
    return kind.from_pretrained(folder, dtype=torch.float32, **options).eval()


def with_static_cache(folder: str) -> Any:
    """The exported step of a language model."""
    from transformers import GenerationConfig
    from transformers.integrations.executorch import convert_and_export_with_cache

    model = load("smollm2", folder)
    cache = {"batch_size": 1, "max_cache_len": CAPACITY}
    model.generation_config = GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=cache
    )
    return convert_and_export_with_cache(model)


def _language_model(path: Path, folder: str, form: str) -> None:
    import torch

    program = with_static_cache(folder)
    torch.export.save(program.run_decompositions() if form == "decomposed" else program, path)


def _encoder_and_decoder(path: Path, name: str, folder: str, shape: tuple[int, ...]) -> None:
    import torch
    from torch.export.pt2_archive._package import package_pt2
    from transformers.integrations.executorch import Seq2SeqLMDecoderExportableModuleWithStaticCache

    from comparison.torch_models import Call

    model = load(name, folder)
    model.lm_head = model.get_output_embeddings()
    source = torch.ones(shape, dtype=torch.long if name == "t5" else torch.float32)
    encoder = model.get_encoder()
    # Whisper takes sound of one length.
    length = {1: torch.export.Dim.AUTO} if name == "t5" else None
    step = Seq2SeqLMDecoderExportableModuleWithStaticCache(model, 448, 1)
    with torch.no_grad():
        arguments = (torch.tensor([[0]]), encoder(source)[0], torch.tensor([0]))
        programs = {
            "encoder": torch.export.export(
                Call(lambda x: encoder(x)[0], encoder), (source,), dynamic_shapes=(length,)
            ),
            "decoder": torch.export.export(
                step, arguments, dynamic_shapes=(None, length, None), strict=True
            ),
        }
    package_pt2(path, exported_programs=programs)


def _classifier(path: Path, folder: str, shape: tuple[int, ...]) -> None:
    import torch

    inputs = {name: torch.ones(shape, dtype=torch.long) for name in ("input_ids", "attention_mask")}
    torch.export.save(torch.export.export(load("minilm", folder), (), inputs), path)


def our_archive(task: Task) -> dict[str, str]:
    folder = task.settings.get("folder", "")
    match task.model:
        case "smollm2":
            path = cached(_language_model, "model.pt2", folder, task.settings["form"])
        case "whisper" | "t5":
            path = cached(
                _encoder_and_decoder, "model.pt2", task.model, folder, task.tensors["source"].shape
            )
        case "minilm":
            path = cached(_classifier, "model.pt2", folder, task.tensors["input_ids"].shape[1:])
        case "bert":
            return exported.our_archive(replace(task, settings={"folder": folder}))
        case _:
            return {}
    return {"archive": str(path)}
