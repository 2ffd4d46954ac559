"""What `pip install` calls for a checkout. It has tools/bazel build the wheel."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
Settings = dict[str, object] | None


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        # tools/bazel takes this for the installer, if the machine has no other.
        installer = Path(scratch) / "conda"
        installer.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, __file__])} "$@"\n')
        installer.chmod(0o755)
        environment = os.environ | {"PATH": f"{os.environ.get('PATH', os.defpath)}:{scratch}"}

        def bazel(*arguments: str) -> None:
            subprocess.run(
                [ROOT / "tools/bazel", *arguments], cwd=ROOT, env=environment, check=True
            )

        try:
            bazel("build", f"--symlink_prefix={scratch}/", "//bindings/python:wheel")
            wheel = max(Path(scratch).glob("bin/bindings/python/*.whl"), key=os.path.getmtime)
            shutil.copyfile(wheel, Path(wheel_directory) / wheel.name)
        finally:
            # pip deletes its clone, and nothing would ever delete the outputs that belong to that.
            is_clone = ROOT.is_relative_to(tempfile.gettempdir()) and "pip-" in str(ROOT)
            bazel(*(["clean", "--expunge"] if is_clone else ["shutdown"]))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    version = (ROOT / "tools/version.bzl").read_text().split('VERSION = "')[1].split('"')[0]
    name = f"isotrace-{version}"
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    with tarfile.open(Path(sdist_directory) / f"{name}.tar.gz", "w:gz") as archive:
        for file in filter(None, files.split("\0")):
            archive.add(ROOT / file, f"{name}/{file}")
        with tempfile.NamedTemporaryFile("w", buffering=1) as info:
            info.write(f"Metadata-Version: 2.1\nName: isotrace\nVersion: {version}\n")
            archive.add(info.name, f"{name}/PKG-INFO")
    return f"{name}.tar.gz"


async def _create(arguments: list[str]) -> None:
    """Answers the one command of tools/conda_env.sh: create --prefix P ... --channel C SPEC..."""
    import rattler

    prefix = arguments[arguments.index("--prefix") + 1]
    channel, *specs = arguments[arguments.index("--channel") + 1 :]
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False, execute_link_scripts=True)


if __name__ == "__main__":
    asyncio.run(_create(sys.argv[1:]))
