"""Files that take long to make, and so are kept between runs."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def made_once(kind: str, key: str, file_name: str, make: Callable[[Path], None]) -> Path:
    """The file that `make` writes, with any others beside it, in a folder of `key`'s own.

    Of the workers that ask at once, one makes it and the others wait.
    """
    folder = Path(os.environ["COMPARE_CACHE"]) / kind / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".partial")
            # A worker that failed or was killed has left its own.
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft / file_name)
            draft.rename(folder)
    return folder / file_name
