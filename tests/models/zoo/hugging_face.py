"""Models of the transformers library: a few with their real weights, and many tiny seeded ones."""

from functools import partial
from typing import Any

import torch
import transformers

from zoo.model import DYNAMIC, STATIC, Inputs, Model, Recipe, normal, seeded, tokens

Sizes = list[tuple[int, int]]
Settings = dict[str, Any]

# A configuration maps these names to its own where it has others.
TINY: Settings = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
}
TEXT: Settings = {"vocab_size": 100, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER: Settings = {"decoder_layers": 1, "decoder_attention_heads": 4, "decoder_ffn_dim": 48}


def _loaded(name: str, head: str, **settings: object) -> torch.nn.Module:
    module = getattr(transformers, head).from_pretrained(name, **settings).eval()
    module.config.use_cache = False
    return module


def pretrained_text(
    name: str, head: str, sizes: Sizes, decomposes: bool = True, **settings: object
) -> Model:
    module = _loaded(name, head, **settings)
    inputs = [tokens(*size, module.config.vocab_size) for size in sizes]
    return Model(module, inputs, decomposes=decomposes)


def pretrained_vision(name: str) -> Model:
    module = _loaded(name, "AutoModelForImageClassification")
    return Model(module, normal("pixel_values", (1, 3, 224, 224)))


def _built(kind: str, head: str, settings: Settings) -> torch.nn.Module:
    given = {name: value for name, value in settings.items() if value is not None}
    config = transformers.AutoConfig.for_model(kind, **given)
    config.use_cache = False
    return getattr(transformers, head).from_config(config)


def text(kind: str, head: str = "AutoModel", sizes: Sizes = DYNAMIC, **settings: object) -> Model:
    module = _built(kind, head, TINY | TEXT | settings)
    inputs = [tokens(*size) for size in sizes]
    if module.config.is_encoder_decoder:
        for given, (batch, length) in zip(inputs, sizes, strict=True):
            given["decoder_input_ids"] = tokens(batch, length - 3)["input_ids"]
    return seeded(module, inputs)


def unmasked_text(kind: str) -> Model:
    inputs = [{"input_ids": tokens(*size)["input_ids"]} for size in DYNAMIC]
    return seeded(_built(kind, "AutoModel", TINY | TEXT), inputs)


class _Step(torch.nn.Module):
    """One step of decoding, which takes and gives the keys and values of all layers."""

    def __init__(self, decoder: torch.nn.Module) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, input_ids: torch.Tensor, past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(past):
            cache.update(keys, values, index)
        logits = self.decoder(input_ids, past_key_values=cache, use_cache=True).logits
        return logits, torch.stack([torch.stack([each.keys, each.values]) for each in cache.layers])


def decoding_step(kind: str) -> Model:
    decoder = _built(kind, "AutoModelForCausalLM", TINY | TEXT | {"num_key_value_heads": 2})
    inputs = [
        {
            "input_ids": torch.randint(100, (batch, 1)),
            "past": torch.randn(2, 2, batch, 2, length, 8),
        }
        for batch, length in DYNAMIC
    ]
    return seeded(_Step(decoder), inputs)


def signal(
    kind: str,
    shape: tuple[int, ...],
    head: str = "AutoModel",
    name: str = "pixel_values",
    with_tokens: str | None = None,
    **settings: object,
) -> Model:
    """A model of images or sound. `with_tokens` names a second input, of text."""
    inputs: list[Inputs] = normal(name, shape)
    if with_tokens:
        for given in inputs:
            given[with_tokens] = tokens(shape[0], 6)["input_ids"]
    return seeded(_built(kind, head, settings), inputs)


def _causal(kind: str, **settings: object) -> Recipe:
    arguments: Settings = settings
    return partial(text, kind, "AutoModelForCausalLM", **arguments)


def _grouped(kind: str, **settings: object) -> Recipe:
    return _causal(kind, num_key_value_heads=2, **settings)


IMAGE = (2, 3, 64, 64)
PATCHES: Settings = TINY | {"image_size": 64, "patch_size": 16}
RESNET: Settings = {
    "model_type": "resnet",
    "embedding_size": 8,
    "hidden_sizes": [16, 16, 32, 32],
    "depths": [1, 1, 1, 1],
    "out_indices": [2, 3, 4],
}
DETECTOR: Settings = DECODER | {
    "backbone_config": RESNET,
    "d_model": 32,
    "encoder_layers": 1,
    "encoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "num_queries": 5,
}
WAVEFORM: Settings = TINY | {
    "name": "input_values",
    "conv_dim": (16, 16, 16),
    "conv_stride": (5, 2, 2),
    "conv_kernel": (10, 3, 3),
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}

REAL_SIZES = [*DYNAMIC, (1, 128)]
REAL_TEXT = {
    "all-MiniLM-L6-v2": ("sentence-transformers/all-MiniLM-L6-v2", "AutoModel"),
    "bert-base-uncased": ("google-bert/bert-base-uncased", "AutoModel"),
    "gpt2": ("openai-community/gpt2", "AutoModelForCausalLM"),
}

RECIPES: dict[str, Recipe] = {
    **{name: partial(pretrained_text, *how, [(1, 128)] * 2) for name, how in REAL_TEXT.items()},
    **{
        f"{name}-dynamic": partial(pretrained_text, *how, REAL_SIZES)
        for name, how in REAL_TEXT.items()
        if name != "gpt2"
    },
    # With dynamic sizes, PyTorch cannot decompose GPT-2's default attention: it fails on a view.
    "gpt2-dynamic": partial(pretrained_text, *REAL_TEXT["gpt2"], REAL_SIZES, decomposes=False),
    "gpt2-dynamic-eager": partial(
        pretrained_text, *REAL_TEXT["gpt2"], REAL_SIZES, attn_implementation="eager"
    ),
    "resnet-50": partial(pretrained_vision, "microsoft/resnet-50"),
    "vit-base-patch16-224": partial(pretrained_vision, "google/vit-base-patch16-224"),
    "mobilenet_v2": partial(
        signal, "mobilenet_v2", (1, 3, 224, 224), "AutoModelForImageClassification", num_labels=1000
    ),
    # Text encoders.
    "albert": partial(text, "albert", embedding_size=16),
    "convbert": partial(text, "convbert", embedding_size=32),
    "deberta-v2": partial(
        text, "deberta-v2", relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"]
    ),
    "distilbert": partial(text, "distilbert", hidden_dim=48),
    "funnel": partial(
        text,
        "funnel",
        sizes=STATIC,
        num_hidden_layers=None,
        block_sizes=[1, 1],
        d_head=8,
        d_inner=48,
        architectures=["FunnelModel"],
    ),
    "fnet": partial(unmasked_text, "fnet"),
    "layoutlm": partial(text, "layoutlm"),
    "modernbert": partial(text, "modernbert", local_attention=4, cls_token_id=1, sep_token_id=2),
    "nystromformer": partial(
        text,
        "nystromformer",
        sizes=STATIC,
        num_landmarks=12,
        segment_means_seq_len=12,
        conv_kernel_size=3,
    ),
    "mpnet": partial(text, "mpnet"),
    "roberta": partial(text, "roberta", "AutoModelForSequenceClassification"),
    "xlnet": partial(text, "xlnet", sizes=STATIC, d_head=8, d_inner=48, use_mems_eval=False),
    # Text to text.
    "bart": partial(text, "bart", "AutoModelForSeq2SeqLM", encoder_ffn_dim=48, **DECODER),
    "longt5": partial(
        text,
        "longt5",
        sizes=STATIC,
        d_kv=8,
        d_ff=48,
        num_decoder_layers=1,
        local_radius=3,
        global_block_size=4,
        encoder_attention_type="transient-global",
    ),
    "m2m_100": partial(text, "m2m_100", encoder_ffn_dim=48, **DECODER),
    "t5": partial(text, "t5", "AutoModelForSeq2SeqLM", d_kv=8, d_ff=48, num_decoder_layers=1),
    # Text decoders.
    "bloom": _causal("bloom"),
    "llama4": _grouped(
        "llama4_text",
        head_dim=8,
        intermediate_size_mlp=48,
        num_local_experts=2,
        attention_chunk_size=8,
    ),
    "deepseek_v3": _causal(
        "deepseek_v3",
        num_key_value_heads=4,
        first_k_dense_replace=1,
        n_routed_experts=4,
        num_experts_per_tok=2,
        n_group=2,
        topk_group=1,
        moe_intermediate_size=16,
        q_lora_rank=8,
        kv_lora_rank=8,
        qk_rope_head_dim=4,
        qk_nope_head_dim=4,
        v_head_dim=8,
    ),
    "falcon": _causal("falcon"),
    "gemma2": _grouped("gemma2", head_dim=8, sliding_window=4),
    "gpt_neox": _causal("gpt_neox"),
    "gpt_oss": _grouped("gpt_oss", head_dim=8, num_local_experts=4, sliding_window=4),
    "gptj": _causal("gptj", rotary_dim=4),
    "llama": _grouped("llama"),
    "mamba": _causal("mamba", sizes=STATIC, state_size=4),
    "mamba2": _causal(
        "mamba2", sizes=STATIC, num_heads=4, head_dim=16, n_groups=2, state_size=4, chunk_size=8
    ),
    "mixtral": _grouped("mixtral", num_local_experts=4, sliding_window=6),
    "opt": _causal("opt", ffn_dim=48, word_embed_proj_dim=16),
    "phi3": _grouped("phi3"),
    "qwen2-step": partial(decoding_step, "qwen2"),
    "qwen3": _grouped("qwen3", head_dim=8),
    "qwen3_next": _grouped(
        "qwen3_next",
        sizes=STATIC,
        head_dim=8,
        layer_types=["linear_attention", "full_attention"],
        linear_key_head_dim=4,
        linear_value_head_dim=4,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        mlp_only_layers=[0, 1],
    ),
    "recurrent_gemma": _grouped(
        "recurrent_gemma", sizes=STATIC, block_types=["recurrent", "attention"], lru_width=32
    ),
    "rwkv": _causal("rwkv", sizes=STATIC),
    # Sound.
    "wav2vec2": partial(signal, "wav2vec2", (2, 800), "AutoModelForCTC", **WAVEFORM),
    "wav2vec2-conformer": partial(signal, "wav2vec2-conformer", (2, 800), **WAVEFORM),
    "wavlm": partial(signal, "wavlm", (2, 800), **WAVEFORM),
    "whisper": partial(
        signal,
        "whisper",
        (2, 16, 60),
        name="input_features",
        with_tokens="decoder_input_ids",
        num_mel_bins=16,
        max_source_positions=30,
        encoder_ffn_dim=48,
        **TINY | TEXT | DECODER,
    ),
    # Images and video.
    "beit": partial(signal, "beit", IMAGE, use_relative_position_bias=True, **PATCHES),
    "clip": partial(
        signal,
        "clip",
        IMAGE,
        with_tokens="input_ids",
        text_config=TINY | TEXT,
        vision_config=PATCHES,
    ),
    "deformable_detr": partial(signal, "deformable_detr", (2, 3, 128, 128), **DETECTOR),
    "detr": partial(signal, "detr", IMAGE, "AutoModelForObjectDetection", **DETECTOR),
    "dinov2": partial(signal, "dinov2", (2, 3, 96, 80), **PATCHES),
    "dpt": partial(
        signal,
        "dpt",
        IMAGE,
        "AutoModelForDepthEstimation",
        **PATCHES | {"num_hidden_layers": 4},
        backbone_out_indices=[0, 1, 2, 3],
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
    ),
    "mobilevit": partial(
        signal,
        "mobilevit",
        (2, 3, 96, 96),
        hidden_sizes=[16, 16, 16],
        neck_hidden_sizes=[8, 8, 8, 16, 16, 16, 32],
    ),
    "rt_detr": partial(
        signal,
        "rt_detr",
        (2, 3, 128, 128),
        "AutoModelForObjectDetection",
        **DETECTOR,
        encoder_in_channels=[16, 32, 32],
        encoder_hidden_dim=32,
        decoder_in_channels=[32] * 3,
    ),
    "sam": partial(
        signal,
        "sam_vision_model",
        IMAGE,
        window_size=3,
        global_attn_indexes=[1],
        mlp_dim=48,
        output_channels=8,
        **PATCHES,
    ),
    "segformer": partial(
        signal, "segformer", IMAGE, "AutoModelForSemanticSegmentation", depths=[1] * 4
    ),
    "swin": partial(
        signal, "swin", IMAGE, embed_dim=16, depths=[2, 2], num_heads=[2, 4], window_size=5
    ),
    "swinv2": partial(
        signal, "swinv2", IMAGE, embed_dim=16, depths=[2], num_heads=[2], window_size=4
    ),
    "upernet": partial(
        signal,
        "upernet",
        (2, 3, 128, 128),
        "AutoModelForSemanticSegmentation",
        backbone_config=RESNET,
        hidden_size=16,
        use_auxiliary_head=False,
    ),
    "videomae": partial(signal, "videomae", (2, 4, 3, 64, 64), num_frames=4, **PATCHES),
}
