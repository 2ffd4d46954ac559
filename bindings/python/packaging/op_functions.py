"""Writes ops.py into the package's folder, with a function for each schema of its module."""

import importlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path

HEADER = '''"""The op functions, generated from the schemas. Names and semantics follow ATen."""

from __future__ import annotations

import builtins as _builtins
from collections.abc import Sequence

from isotrace._core import DType, Tensor
from isotrace._core import call as _call
from isotrace._types import DTypeLike, Operand, Size
'''

TYPES = {
    "Tensor": "Operand",
    "Tensor[]": "Sequence[Operand]",
    "bool": "_builtins.bool",
    "int": "int",
    "int[]": "int | Sequence[int] | None",
    "SymInt": "Size",
    "SymInt[]": "Size | Sequence[Size]",
    "float": "float",
    "Scalar": "float | Size",
    "DType": "DTypeLike",
    "str": "str",
}

# Schemas have no defaults. These are those of the C++ functions: for a parameter's name with its
# type, and then for single ops.
USUAL = {
    "False": "bool accumulate align_corners antialias ceil_mode descending equal_nan is_causal "
    "include_last_offset keepdim log_target replacement right scale_grad_by_freq swap full",
    "True": "bool count_include_pad include_self largest log_input",
    "0": "int blank decimals diagonal dim1 offset start_dim",
    "1": "int dim2 groups step",
    "-1": "int end_dim",
    "-100": "int ignore_index",
    "(0,)": "int[] output_padding padding",
    "(1,)": "int[] dilation stride",
    "()": "int[] dim",
    "1e-5": "float eps rtol",
    "1e-8": "float atol",
    "0.0": "float label_smoothing nan",
    "1.0": "Scalar alpha beta correction",
    "'mean'": "str reduction",
    "'none'": "str approximate",
    "'ij'": "str indexing",
    "'world'": "str group",
    "DType.float32": "DType dtype",
}
OWN = {
    "all_reduce reduce_scatter": "reduce='sum'",
    "arange": "dtype=DType.int64",
    "argmax argmin": "dim=None",
    "argsort diff glu linalg_cross sort topk": "dim=-1",
    "as_strided as_strided_scatter": "storage_offset=0",
    "avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d max_pool1d_with_indices "
    "max_pool2d_with_indices max_pool3d_with_indices": "stride=()",
    "cat chunk split split_with_sizes stack unbind weight_norm": "dim=0",
    "cdist pdist": "p=2.0",
    "celu": "alpha=1.0",
    "constant_pad_nd": "value=0",
    "cosine_similarity": "dim=1 eps=1e-8",
    "diag_embed": "dim1=-2 dim2=-1",
    "diff": "n=1",
    "dropout": "p=0.5",
    "elu": "alpha=1.0 scale=1.0 input_scale=1.0",
    "full": "dtype=None",
    "hardshrink softshrink": "lambd=0.5",
    "hardtanh": "min_val=-1 max_val=1",
    "huber_loss": "delta=1.0",
    "leaky_relu": "negative_slope=0.01",
    "linalg_cholesky linalg_cholesky_ex": "upper=False",
    "linalg_solve linalg_solve_ex": "left=True",
    "linalg_vector_norm": "ord=2.0",
    "pairwise_distance triplet_margin_loss": "p=2.0 eps=1e-6",
    "poisson_nll_loss": "eps=1e-8",
    "rms_norm": "eps=1e-6",
    "roll": "dims=()",
    "smooth_l1_loss": "beta=1.0",
    "softplus": "beta=1.0 threshold=20.0",
    "tril triu": "diagonal=0",
}


@dataclass
class Parameter:
    name: str
    annotation: str
    default: str | None
    keyword: bool

    def __str__(self) -> str:
        default = "" if self.default is None else f" = {self.default}"
        return f"{self.name}: {self.annotation}{default}"


def default_of(op: str, kind: str, name: str) -> str | None:
    for ops, settings in OWN.items():
        own = dict(setting.split("=") for setting in settings.split())
        if op in ops.split() and name in own:
            return own[name]
    if kind.endswith("?") and kind != "Tensor[]?":
        return "None"
    for default, words in USUAL.items():
        if kind == words.split()[0] and name in words.split()[1:]:
            return default
    return None


def parameters_of(op: str, text: str) -> list[Parameter]:
    parameters, keyword = [], False
    for part in filter(None, text.split(", ")):
        if part == "*":
            keyword = True
            continue
        kind, name = part.split()
        default = default_of(op, kind, name)
        annotation = "Sequence[Operand | None]" if kind == "Tensor[]?" else TYPES[kind.rstrip("?")]
        annotation += " | None" if default == "None" else ""
        parameters.append(
            Parameter("input" if name == "self" else name, annotation, default, keyword)
        )
    # Python wants no default before a positional parameter that has none.
    required = False
    for parameter in reversed([p for p in parameters if not p.keyword]):
        required = required or parameter.default is None
        if required:
            parameter.default = None
    return parameters


def function(schema: str, is_composite: bool) -> tuple[str, str]:
    parts = re.fullmatch(r"((?:iso::)?(\w+))\((.*)\)( -> Tensor\[\])?", schema)
    if parts is None:
        raise ValueError(f"cannot read the schema {schema}")
    op, name, text, is_tuple = parts.groups()
    parameters = parameters_of(name, text)
    positional = [str(p) for p in parameters if not p.keyword]
    keywords = [str(p) for p in parameters if p.keyword]
    signature = ", ".join([*positional, *(["*", *keywords] if keywords else [])])
    result = "tuple[Tensor, ...]" if is_tuple else "Size" if name == "item" else "Tensor"
    arguments = ", ".join([repr(op), *(p.name for p in parameters)])
    return name, (
        f"def {name}({signature}) -> {result}:\n"
        f'    """The {"composite" if is_composite else "primitive"} {schema}."""\n'
        f"    return _call({arguments})\n"
    )


def main(package: Path) -> None:
    # The package itself cannot be imported without the file that this writes.
    sys.path.insert(0, str(package))
    schemas = importlib.import_module("_core").schemas()
    # An op that holds a graph takes functions, so it is written by hand or not at all.
    functions = dict(function(*schema) for schema in schemas if "Graph " not in schema[0])
    parts = [HEADER, f"__all__ = {sorted(functions)}\n", *functions.values()]
    (package / "ops.py").write_text("\n\n".join(parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
