"""Loading and compiling models."""

import copy
import dataclasses
import io
import os
import sys
from typing import Any, Unpack

from isotrace import _core, _interop
from isotrace._core import Executable, Program
from isotrace._types import Options, Path


def load(
    source: Path | bytes | bytearray | memoryview, *, program: str = "", **options: Unpack[Options]
) -> Executable:
    """Compiles a model from its file or its bytes: any that the isotrace command reads.

    A file is mapped, so it may be deleted or replaced but not changed in place. `program` chooses
    among those of a .pt2 archive.
    """
    checked = _interop.options(options)
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.compile(_core.load_bytes(source, program), checked, None)
    # For Python's own errors, such as FileNotFoundError.
    os.stat(source)  # noqa: PTH116
    return _core.compile(_core.load_file(source, program), checked, None)


def compile(model: Any, **options: Unpack[Options]) -> Executable:
    """Compiles a Program, or what torch.export.export gives with its weights as they are now."""
    checked = _interop.options(options)
    if isinstance(model, Program):
        return _core.compile(model, checked, None)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.export.ExportedProgram):
        raise TypeError(
            f"expected a Program or an ExportedProgram, not a {type(model).__name__}; for a module "
            "pass torch.export.export(module, inputs), and for a path use isotrace.load"
        )
    archive = io.BytesIO()
    torch.export.save(_with_flat_results(model), archive)
    program = _core.load_bytes(archive.getbuffer(), "")
    return _core.compile(program, checked, model.call_spec.out_spec.unflatten)


def _with_flat_results(exported: Any) -> Any:
    """An archive cannot hold every class of result, and we would read each as a tuple or a dict."""
    from torch.utils._pytree import tree_structure

    root, *others = exported.module_call_graph
    flat = tree_structure((0,) * root.signature.out_spec.num_leaves)
    signature = dataclasses.replace(root.signature, out_spec=flat)
    result = copy.copy(exported)
    result._module_call_graph = [dataclasses.replace(root, signature=signature), *others]
    result.example_inputs = None
    return result
