"""The isotrace command."""

import os
import signal
import sys

from isotrace import _core


def main() -> int:
    # As in the command's own program: Python would only note the one, and ignore the other.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    return _core.main([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
