"""Runs ONNX models through the wheel.

nodes      the standard's node tests, beside ONNX Runtime
operators  older versions, com.microsoft and quantisers, against ONNX Runtime
published  files from the model hub, against ONNX Runtime
zoo        tests/models from both of PyTorch's exporters, and gradients against PyTorch
"""

import argparse
import importlib
import sys
import warnings


def main() -> int:
    parser = argparse.ArgumentParser(
        "tests/conformance/onnx/run",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("suite", choices=("nodes", "operators", "published", "zoo"))
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="only cases with one in their names"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    suite = importlib.import_module(f"onnx_checks.{arguments.suite}")
    passed = suite.main(lambda name: any(part in name for part in arguments.names or [""]))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
