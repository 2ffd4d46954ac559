import ast
import dataclasses
import inspect
from collections import OrderedDict, defaultdict, namedtuple
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isotrace as it

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "array",
    [
        X,
        X.T,
        X[:, ::-1, ::2],
        X.astype(">f4"),
        np.broadcast_to(X[0, 0], (3, 4)),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1),
        np.rec.fromarrays([X.astype("u1"), X])["f1"],
        X > 3,
        X.astype(np.complex64) * 1j,
        X.astype(np.uint16),
        np.zeros((0, 3)),
        np.array(2.5),
    ],
)
def test_arrays_of_any_layout_round_trip(array):
    result = it.tensor(array).numpy()
    assert_array_equal(result, array)
    assert result.dtype.name == array.dtype.name


def test_a_tensor_never_changes():
    array = X.copy()
    made = [it.tensor(array), it.reshape(array, -1)]
    array[...] = 0
    for tensor in made:
        assert tensor.sum().item() == X.sum()
        assert not np.asarray(tensor).flags.writeable


def test_from_dlpack_shares():
    assert np.shares_memory(it.from_dlpack(X).numpy(), X)


def test_python_numbers_get_pytorchs_dtypes():
    assert it.tensor([1.5]).dtype is it.float32
    assert it.tensor([[1]]).dtype is it.int64
    assert it.tensor(0.1, "float64").item() == 0.1
    assert it.tensor([1.5], it.bfloat16).tolist() == [1.5]
    assert (it.tensor(X) * np.float64(2)).dtype is it.float32
    with pytest.raises(TypeError, match="str"):
        it.tensor(np.array(["a"]))


@pytest.mark.parametrize(
    "key",
    [
        1,
        -1,
        np.int64(1),
        (0, 2, -3),
        np.s_[:, 1:],
        np.s_[..., ::2],
        np.s_[::-1, 2:0:-1, -2::-2],
        np.s_[None, 1, ..., None],
        np.s_[:, [2, 0]],
        np.s_[[0, 1], :, [3, 1]],
        X > 7,
        np.s_[:, X[0] > 5],
        np.s_[:, 5:],
    ],
)
def test_indexing_is_numpys(key):
    assert_array_equal(it.tensor(X)[key].numpy(), X[key], strict=True)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (2 - x) * x / 3 + 1,
        lambda x: X + x,
        lambda x: -(x**2) % 5 // 2,
        lambda x: (x > 3) & ~(x == 7) | (x <= 1),
        lambda x: x @ X[0, 0],
        lambda x: x[0].T @ x[1],
        lambda x: x.sum(),
        lambda x: x.mean((0, -1)),
        lambda x: x.argmax(),
        lambda x: x.reshape(4, -1).cumsum(1),
        lambda x: x[:1, :, :1].squeeze(),
    ],
)
def test_operators_and_methods_are_numpys(f):
    result = f(it.tensor(X))
    assert isinstance(result, it.Tensor)
    assert_allclose(result, f(X), rtol=1e-6)


def test_op_functions_have_defaults_and_keywords():
    image, weight = it.ones((1, 2, 5, 5)), it.ones((3, 2, 3, 3))
    assert it.conv2d(image, weight).shape == (1, 3, 3, 3)
    assert it.conv2d(image, weight, stride=2, padding=1).shape == (1, 3, 3, 3)
    assert it.max_pool2d(image, 2).shape == (1, 2, 2, 2)
    assert it.topk([3.0, 9, 4], 2)[1].tolist() == [1, 2]
    assert it.full((2,), 7).dtype is it.int64
    assert it.einsum("ij,j->i", [X[0], X[0, 0]]).tolist() == (X[0] @ X[0, 0]).tolist()
    assert_allclose(it.layer_norm(X, 4).numpy().std(-1), 1, rtol=1e-4)
    assert_allclose(it.linalg_solve(2 * np.eye(2), np.ones((2, 1))), 0.5)
    assert all(getattr(it, name).__doc__ for name in it.ops.__all__)


def test_errors_name_their_cause():
    with pytest.raises(it.Error, match=r"matmul.*f32\[2, 3, 4\]") as caught:
        it.matmul(X, X)
    assert caught.value.code == "INVALID_ARGUMENT"
    assert ".cc:" not in str(caught.value)
    with pytest.raises(TypeError, match="softmax, argument 'dim'"):
        it.softmax(X, "last")
    with pytest.raises(TypeError, match="cannot be None"):
        it.sin(None)


Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass
class Layer:
    weight: object
    scale: float


@pytest.mark.parametrize(
    "make",
    [
        lambda x: [x, (x, None, "text", 3)],
        lambda x: {"b": x, "a": {2: x, 1: x}},
        lambda x: Pair(x, [x]),
        lambda x: Layer(x, 0.5),
        lambda x: OrderedDict(z=x),
        lambda x: defaultdict(list, z=x),
        lambda x: (x, {}, [], OrderedDict()),
    ],
)
def test_containers_keep_their_types(make):
    tree = make(np.ones(1, np.float32))
    assert repr(it.jit(lambda tree: tree)(tree)) == repr(tree)


def test_a_tree_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(it.Error, match="nested"):
        it.jit(len)(loop)


def test_the_stubs_name_what_there_is():
    stubs = ast.parse((Path(it.__file__).parent / "_core.pyi").read_text())
    declared = {n.name: n for n in stubs.body if isinstance(n, ast.ClassDef | ast.FunctionDef)}
    assert declared.keys() == {name for name in dir(it._core) if not name.startswith("_")}
    for name, node in declared.items():
        if inspect.isclass(made := getattr(it._core, name)) and name not in ("DType", "Step"):
            members = {member.name for member in node.body}
            assert {m for m in vars(made) if not m.startswith("_")} <= members <= {*dir(made)}
