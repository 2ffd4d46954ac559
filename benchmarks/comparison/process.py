"""The driver's handle on one engine's process."""

import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from comparison.suite import ROOT, Facts


class ComparisonError(Exception):
    """A failure whose message says all that the user needs."""


def installed(name: str, *lists: Path) -> Path:
    """An environment's prefix, from a list of conda-forge's packages and perhaps of PyPI's."""
    # The second can name the files beside it by ${LISTS}.
    script = 'source "$0" && LISTS=${2%/*} conda_env "$@"'
    command: list[str | Path] = ["bash", "-c", script, ROOT / "tools/conda_env.sh", name, *lists]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise ComparisonError(f"the environment {name} did not install")
    return Path(done.stdout.strip())


class Process:
    """Runs only while it answers a request, so its spinning threads never slow another engine."""

    def __init__(self, name: str, command: Sequence[str], threads: int, log: Path) -> None:
        self.name = name
        self._log = log
        with log.open("w") as errors:
            # In a group of its own, a stopped process is hung up if the driver dies.
            self._child = subprocess.Popen(
                [*command, str(threads)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)},
                text=True,
                process_group=0,
            )

    def ask(self, **request: object) -> Facts:
        assert self._child.stdin and self._child.stdout
        self._signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._child.stdin, flush=True)
        line = self._child.stdout.readline()
        if not line:
            status = self._child.wait()
            last_lines = "\n".join(self._log.read_text(errors="replace").splitlines()[-25:])
            raise ComparisonError(f"{self.name} ended with status {status}:\n{last_lines}")
        self._signal(signal.SIGSTOP)
        reply: Facts = json.loads(line)
        return reply

    def seconds(self, calls: int, what: str = "call") -> list[float]:
        seconds = self.ask(time=what, calls=calls)["seconds"]
        assert isinstance(seconds, list)
        return seconds

    def anonymous_mib(self) -> float:
        """Its resident memory, mapped files aside."""
        return self._mib("RssAnon")

    def resident_mib(self) -> float:
        return self._mib("VmRSS")

    def _mib(self, field: str) -> float:
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        match = re.search(rf"{field}:\s*(\d+) kB", status)
        return int(match[1]) / 1024 if match else 0.0

    def close(self) -> None:
        if self._child.returncode is not None:
            return
        self._signal(signal.SIGKILL)
        with contextlib.suppress(BrokenPipeError):
            self._child.communicate()

    def _signal(self, number: signal.Signals) -> None:
        if self._child.poll() is None:
            os.killpg(self._child.pid, number)
