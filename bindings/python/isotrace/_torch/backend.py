"""The entry point that torch.compile(backend="isotrace") finds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext

from isotrace import _interop
from isotrace._torch.decompositions import decompositions
from isotrace._torch.partition import partition


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of isotrace.compile. Inductor's modes make no difference here."""
    checked = _interop.options({"threads": torch.get_num_threads(), **(options or {})})

    def compiler(weights: Callable[[], set[int]]) -> Callable[..., Any]:
        return lambda graph, _: make_boxed_func(partition(graph, weights(), checked))

    def weights(in_training: bool) -> set[int]:
        """The positions of the parameters and buffers that nothing changes or trains."""
        facts = TracingContext.get().fw_metadata
        if facts is None or any(type(x) not in _PLAIN for x in example_inputs) or facts.tokens:
            # The positions below are then not those of the graph's placeholders.
            return set()

        def changes(info: Any) -> bool:
            return bool(info.mutates_data or (in_training and info.requires_grad))

        return {i for i in facts.static_input_indices if not changes(facts.input_info[i])}

    compiled: Callable[..., Any] = aot_autograd(
        inference_compiler=compiler(lambda: weights(in_training=False)),
        fw_compiler=compiler(lambda: weights(in_training=True)),
        bw_compiler=compiler(set),
        decompositions=decompositions(),
    )(module, example_inputs)
    return compiled


_PLAIN = (torch.Tensor, torch.nn.Parameter, torch.SymInt, int)
