"""Tracing, transforms and a graph compiler for tensor programs on the CPU.

`load` and `compile` give a model as a fast callable. `make_fx`, `grad`, `vmap` and `jit` work on
functions of `Tensor`s, which the op functions of `isotrace.ops` compute with. Those are here too.
"""

# ruff: noqa: F401, F403

from isotrace import _drawing, _tensor
from isotrace import ops as ops
from isotrace._core import DType as DType
from isotrace._core import Executable as Executable
from isotrace._core import OpCall as OpCall
from isotrace._core import Program as Program
from isotrace._core import SymInt as SymInt
from isotrace._core import Tensor as Tensor
from isotrace._core import __version__ as __version__
from isotrace._core import manual_seed as manual_seed
from isotrace._interop import Error as Error
from isotrace._models import compile as compile
from isotrace._models import load as load
from isotrace._scopes import DispatchMode as DispatchMode
from isotrace._scopes import FunctionMode as FunctionMode
from isotrace._scopes import Limits as Limits
from isotrace._tensor import fake as fake
from isotrace._tensor import from_dlpack as from_dlpack
from isotrace._tensor import tensor as tensor
from isotrace._tracing import cond as cond
from isotrace._tracing import jit as jit
from isotrace._tracing import make_fx as make_fx
from isotrace._tracing import scan as scan
from isotrace._tracing import trace_call as trace_call
from isotrace._tracing import while_loop as while_loop
from isotrace._transforms import grad as grad
from isotrace._transforms import jvp as jvp
from isotrace._transforms import value_and_grad as value_and_grad
from isotrace._transforms import vjp as vjp
from isotrace._transforms import vmap as vmap
from isotrace.ops import *

bool = DType.bool
uint8 = DType.uint8
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64
float8_e4m3fn = DType.float8_e4m3fn
float8_e5m2 = DType.float8_e5m2
float8_e4m3fnuz = DType.float8_e4m3fnuz
float8_e5m2fnuz = DType.float8_e5m2fnuz
float8_e8m0fnu = DType.float8_e8m0fnu
complex32 = DType.complex32
complex64 = DType.complex64
complex128 = DType.complex128
uint16 = DType.uint16
uint32 = DType.uint32
uint64 = DType.uint64
