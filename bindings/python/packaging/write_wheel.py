"""Adds the metadata to a folder and zips it: write_wheel.py FOLDER README WHEEL."""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

ENTRY_POINTS = """\
[console_scripts]
isotrace = isotrace.__main__:main

[torch_dynamo_backends]
isotrace = isotrace._torch.backend:backend
"""


def write(root: Path, readme: Path, wheel: Path) -> None:
    name, version, tag = wheel.stem.split("-", 2)
    info = root / f"{name}-{version}.dist-info"
    (info / "METADATA").write_bytes(
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        "Summary: Tracing, transforms and a graph compiler for tensor programs on the CPU\n"
        "Requires-Python: >=3.12\nRequires-Dist: numpy>=2.1\n"
        "Description-Content-Type: text/markdown\n\n".encode()
        + readme.read_bytes()
    )
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: isotrace\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    (info / "entry_points.txt").write_text(ENTRY_POINTS)

    with zipfile.ZipFile(wheel, "w") as archive:

        def add(path: str, content: bytes) -> None:
            # With its default date, so that the same build gives the same bytes.
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)

        record = ""
        for file in sorted(root.rglob("*"), key=lambda path: (path.is_relative_to(info), path)):
            if file.is_file():
                path, content = str(file.relative_to(root)), file.read_bytes()
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
                record += f"{path},sha256={digest.decode()},{len(content)}\n"
                add(path, content)
        add(f"{info.name}/RECORD", f"{record}{info.name}/RECORD,,\n".encode())


if __name__ == "__main__":
    write(*map(Path, sys.argv[1:]))
