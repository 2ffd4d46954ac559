"""Talks to runner.cc, and starts it again when it dies."""

import json
import select
import shutil
import struct
import subprocess
from pathlib import Path

from opinfo.cache import Array, Sample

# No sample takes a second, but the machine may be busy.
TIMEOUT_SECONDS = 120

_CODES = {
    "bool": "BOOL",
    "uint8": "U8",
    "int8": "I8",
    "int16": "I16",
    "int32": "I32",
    "int64": "I64",
    "float16": "F16",
    "bfloat16": "BF16",
    "float32": "F32",
    "float64": "F64",
    "uint64": "U64",
}
DTYPES = (*(name for name in _CODES if name != "uint64"), "complex64", "complex128")


def _write_safetensors(path: Path, arrays: list[Array], metadata: dict[str, str]) -> None:
    header: dict[str, object] = {"__metadata__": metadata}
    end = 0
    for i, array in enumerate(arrays):
        offsets = [end, end := end + len(array.data)]
        header[str(i)] = {
            "dtype": _CODES[array.dtype],
            "shape": array.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    path.write_bytes(b"".join([struct.pack("<Q", len(text)), text, *(a.data for a in arrays)]))


def _read_safetensors(path: Path) -> list[Array]:
    content = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header, data = json.loads(content[8:start]), content[start:]
    dtypes = {code: name for name, code in _CODES.items()}
    return [
        Array(dtypes[entry["dtype"]], tuple(entry["shape"]), data[slice(*entry["data_offsets"])])
        for _, entry in sorted(
            (int(name), entry) for name, entry in header.items() if name.isdigit()
        )
    ]


class Runner:
    """Exchanges files with the runner through `folder`."""

    def __init__(self, program: Path, folder: Path) -> None:
        self._program = program
        self._folder = folder
        self._process: subprocess.Popen[str] | None = None

    def close(self) -> None:
        """Ends the process, if there is one."""
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None

    def ask(self, request: str) -> tuple[str, str]:
        """Gives "ok", "unsupported", "error" or "crash", and the reason."""
        self._process = process = self._process or subprocess.Popen(
            [self._program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert process.stdin and process.stdout
        print(request, file=process.stdin, flush=True)
        answered = select.select([process.stdout], [], [], TIMEOUT_SECONDS)[0]
        if answered and (reply := process.stdout.readline().strip()):
            kind, _, reason = reply.partition(" ")
            return kind, reason.replace(f"{self._folder}/model.pt2: ", "")
        reason = f"exit status {process.wait()}" if answered else "it hangs"
        self.close()
        return "crash", reason

    def prepare(self, archive: bytes, sample: Sample) -> None:
        """Sets what `run` runs."""
        model, tensors = self._folder / "model.pt2", self._folder / "inputs.safetensors"
        model.write_bytes(archive)
        metadata = {f"differentiate {i}": str(sample.results) for i in sample.differentiated}
        _write_safetensors(tensors, [array.as_real() for array in sample.inputs], metadata)

    def run(self, path: str) -> tuple[str, str]:
        """Runs on the "compiled" or the "reference" path, and replies as `ask` does."""
        return self.ask(f"{path} {self._folder}")

    def outputs(self) -> list[Array]:
        """The results of the last run."""
        return _read_safetensors(self._folder / "outputs.safetensors")

    def copy_to(self, folder: Path) -> None:
        """Keeps the files of the last run."""
        shutil.copytree(self._folder, folder, dirs_exist_ok=True)
