"""The `psigan` and `psigan-report` commands."""

import signal
import sys

from . import _native


def _run(name: str, report: bool) -> int:
    # Ctrl-C ends the process, as it ends the Rust binary.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main([name, *sys.argv[1:]], report)


def main() -> int:
    return _run("psigan", report=False)


def report() -> int:
    return _run("psigan-report", report=True)


if __name__ == "__main__":
    sys.exit(main())
