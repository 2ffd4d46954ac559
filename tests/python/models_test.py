import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import isotrace as it

RANDOM = np.random.default_rng(0)
W, X = RANDOM.normal(size=(2, 4, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("archive") / "model.pt2" for _ in range(2)]
    subprocess.run(["tests/python/write_archives", *paths], check=True)
    return paths


def dense():
    return it.make_fx(lambda x: {"y": (x @ W).relu(), "x": x}, dims={"x": ["n", None]})(X)


def endless():
    def f(x):
        return it.while_loop(lambda v: v.sum() > 0, lambda v: v.abs(), x)

    return it.compile(it.make_fx(f, "fake")(X))


def test_a_saved_program_loads_from_a_path_or_bytes(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9 model")
    it.compile(dense()).save(path)
    for source in (path, str(path), path.read_bytes()):
        result = it.load(source, threads=1)(x=X[:3])
        assert_allclose(result["y"], np.maximum(X[:3] @ W, 0), rtol=1e-5)


def test_results_are_the_callers_own():
    x = X.copy()
    run = it.compile(it.make_fx(lambda x: (x, x + 1, x + 1, it.tensor(W)))(x))
    for result in run(x):
        result[...] = 0
    assert_allclose(x, X)
    assert_allclose(run(x)[3], W)
    first, second = run(x)[1:3]
    assert not np.shares_memory(first, second)


def test_large_arrays_are_not_copied():
    x = np.ones(2**22, np.float32)
    run = it.compile(it.make_fx(lambda x: (x.sum(), x * 2), "fake")(x))
    with it.Limits(memory_bytes=int(1.2 * x.nbytes)):
        assert run(x)[1][-1] == 2
    with it.Limits(memory_bytes=x.nbytes // 2), pytest.raises(it.Error) as caught:
        run(x)
    assert caught.value.code == "RESOURCE_EXHAUSTED"


def test_bad_calls_say_why(tmp_path):
    run = it.compile(dense())
    for call, kind, words in [
        (lambda: run(), TypeError, "'x' is missing"),
        (lambda: run(X, X), TypeError, "2 arguments"),
        (lambda: run(z=X), TypeError, r"takes \(x\), and no 'z'"),
        (lambda: run(X.astype(float)), it.Error, "f64"),
        (lambda: run("x"), TypeError, "not str"),
        (lambda: it.load(tmp_path / "none"), FileNotFoundError, "none"),
        (lambda: it.load(b"\xff not a model"), it.Error, "not a"),
        (lambda: it.compile(len), TypeError, "expected a Program"),
        (lambda: it.compile(dense(), thread=1), TypeError, "no option 'thread'"),
        (lambda: it.compile(dense(), compute="f16"), ValueError, "bf16"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_state_lasts_until_it_is_reset(archives):
    run = it.load(archives[0])
    assert np.ravel(run([1, 2])).tolist() == [22, 44]
    run.profile([5, 5])
    assert np.ravel(run([1, 2])).tolist() == [24, 48]
    assert [value.tolist() for value in run.buffers.values()] == [[12, 24]]
    with pytest.raises(it.Error, match="state"):
        it.make_fx(run)(np.float32([1, 2]))
    run.reset()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [[1, 0]] * 200))
    assert np.ravel(run([0, 0])).tolist() == [420, 40]


def test_a_changed_input_is_written_back(archives):
    run, x = it.load(archives[1]), np.float32([1, 2])
    with pytest.raises(TypeError, match="changes its input x"):
        run(it.tensor(x))
    assert np.ravel(run(x)).tolist() == [22, 44]
    assert x.tolist() == [-1, -2]


def test_profile_and_table():
    run = it.compile(dense())
    profile = run.profile(X)
    assert any("matmul" in step.calls for step in profile)
    assert profile[0].kernel in str(profile)
    assert json.loads(profile.chrome_trace())
    assert "call_function" in str(run)


def test_a_deadline_ends_a_run():
    with it.Limits(seconds=0.05), pytest.raises(it.Error) as caught:
        endless()(np.ones_like(X))
    assert caught.value.code == "DEADLINE_EXCEEDED"


def test_ctrl_c_stops_a_run_while_other_threads_go_on():
    def interrupt():
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    run, before = endless(), signal.signal(signal.SIGINT, signal.default_int_handler)
    # That thread needs the GIL. The limit only turns a hang into a failure.
    with it.Limits(seconds=60), pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt).start()
        run(np.ones_like(X))
    assert run(-np.ones_like(X))[0, 0] == -1
    signal.signal(signal.SIGINT, before)


def test_the_command(tmp_path):
    dense().save(tmp_path / "model")
    command = [sys.executable, "-m", "isotrace"]
    assert "matmul" in subprocess.check_output([*command, "show", tmp_path / "model"], text=True)
    assert subprocess.run([*command, "show", tmp_path], check=False).returncode == 1


def test_only_our_own_copies_of_libraries_are_loaded():
    loaded = set(re.findall(r"/\S*lib(?:absl|dnnl|hwy)\S*", Path("/proc/self/maps").read_text()))
    assert loaded and all("isotrace.libs" in path for path in loaded)
    assert "torch" not in sys.modules


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", Path(page).read_text(), re.DOTALL)
    code = "".join(block for block in blocks if "torch" not in block)
    assert "isotrace" in code
    monkeypatch.chdir(tmp_path)
    exec(code, {})
