"""What AOTAutograd opens for us: the ops that we lack and that it can write as others."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, decomposition_table

from isotrace import _core

aten = torch.ops.aten


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    # PyTorch's others lead to its prims, and such an op is better left to its own kernel.
    table = {op: rule for op, rule in decomposition_table.items() if "backward" in str(op)}
    table |= dict(core_aten_decompositions().items())
    table[aten._scaled_dot_product_flash_attention_for_cpu_backward.default] = _attention_backward
    return {
        op: rule
        for op, rule in table.items()
        if str(op).startswith("aten.") and not _core.has_overload(str(op).removeprefix("aten."))
    }


def _attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    """It computes the weights again. The CPU's kernel has no dropout."""
    given = (query, key, value)
    wide = torch.promote_types(query.dtype, torch.float32)
    grad, query, key, value, out = (x.to(wide) for x in (grad, *given, out))
    group = query.shape[1] // key.shape[1]
    if group > 1:
        key, value = (x.repeat_interleave(group, 1) for x in (key, value))
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    scores = query @ key.mT * scale
    if is_causal:
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        scores = scores.masked_fill(~seen, -math.inf)
    weights = aten._safe_softmax(scores if attn_mask is None else scores + attn_mask, -1)
    grad_scores = weights * (grad @ value.mT - (grad * out).sum(-1, keepdim=True)) * scale
    shared = [grad_scores.mT @ query, weights.mT @ grad]
    if group > 1:
        shared = [x.unflatten(1, (-1, group)).sum(2) for x in shared]
    # In the layout of the kernel's own results, which the views that follow rely on.
    return tuple(
        x.to(like.dtype).transpose(1, 2).contiguous().transpose(1, 2)
        for x, like in zip((grad_scores @ key, *shared), given, strict=True)
    )
